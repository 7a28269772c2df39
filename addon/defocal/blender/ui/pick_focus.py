# mypy: disable-error-code="valid-type"
"""Focusing by a click or a drag on the picture, in any window."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import bpy
import numpy as np
from bpy.props import BoolProperty, FloatVectorProperty
from bpy.types import Context, Event, Operator

from ...errors import DefocalError
from ...look.focus import focused_on
from ...optics.depth import inverse_depth
from ..results import status
from ..state import STATE
from .editors import current_camera, current_group, current_picture, placement

INFINITELY_FAR = 1e6  # scene units: the focus distance for the sky
TICK = 0.1  # seconds, after which the other windows notice that the picking has ended


@dataclass
class Picking:
    """Blender gives an operator the events of one window, so each window runs its own."""

    before: list[Any]  # the settings, for Esc to put back
    is_dragging: bool = False


class PickFocus(Operator):
    bl_idname = "defocal.pick_focus"
    bl_label = "Pick Focus"
    bl_options: ClassVar = {"UNDO"}

    position: FloatVectorProperty(
        size=2, description="From (0, 0) at the picture's bottom left to (1, 1) at its top right"
    )
    camera: BoolProperty(
        description="Set the camera's own focus distance, in place of the node's override",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        whose = "the camera's own focus" if properties.camera else "the node's focus"
        return f"Click or drag on the picture, in any window, to set {whose}"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Render first")
        return current_picture(context) is not None

    def invoke(self, context: Context, event: Event) -> set[str]:
        if self.camera and current_camera(context) is None:
            return self.execute(context)
        manager, is_first = context.window_manager, STATE.file.picking is None
        if STATE.file.picking is None:
            STATE.file.picking = Picking([getattr(*each) for each in self._settings(context)])
        self._picking, self._window = STATE.file.picking, context.window
        self._timer = manager.event_timer_add(TICK, window=context.window)
        context.window.cursor_modal_set("EYEDROPPER")
        manager.modal_handler_add(self)
        for window in manager.windows if is_first else ():
            if window != self._window and window.scene == context.scene:
                with context.temp_override(window=window):
                    bpy.ops.defocal.pick_focus("INVOKE_DEFAULT", True, camera=self.camera)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        picking = self._picking
        if picking is not STATE.file.picking or current_picture(context) is None:
            self.cancel(context)
            return {"CANCELLED", "PASS_THROUGH"}
        if event.type in ("ESC", "RIGHTMOUSE") and event.value == "PRESS":
            for (owner, name), value in zip(self._settings(context), picking.before, strict=True):
                setattr(owner, name, value)
            self.cancel(context)
            return {"CANCELLED"}
        if event.type == "LEFTMOUSE" and event.value == "PRESS":
            picking.is_dragging = self._focus_under(context, event)
            if not picking.is_dragging:
                self.cancel(context)
                return {"CANCELLED"}
        elif event.type == "MOUSEMOVE" and picking.is_dragging:
            self._focus_under(context, event)
        elif event.type == "LEFTMOUSE" and picking.is_dragging:
            self.cancel(context)
            return {"FINISHED"}
        else:
            return {"PASS_THROUGH"}  # so that the view can be moved and zoomed
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        if STATE.file.picking is self._picking:
            STATE.file.picking = None
        context.window_manager.event_timer_remove(self._timer)
        self._window.cursor_modal_restore()

    def execute(self, context: Context) -> set[str]:
        if self.camera and current_camera(context) is None:
            self.report({"ERROR"}, "The scene has no camera")
        elif self._focus_at(context, *self.position):
            return {"FINISHED"}
        else:
            self.report({"WARNING"}, "That is outside the picture")
        return {"CANCELLED"}

    def _settings(self, context: Context) -> list[tuple[Any, str]]:
        chosen, data = current_group(context).defocal, current_camera(context)
        own = [(data.dof, "focus_distance"), (data.dof, "focus_object")] if data else []
        return [*(own if self.camera else [(chosen, "focus_distance")]), (chosen, "override_focus")]

    def _focus_under(self, context: Context, event: Event) -> bool:
        picture = current_picture(context)
        for area in context.window.screen.areas if picture else ():
            region = next(region for region in area.regions if region.type == "WINDOW")
            x, y = event.mouse_x - region.x, event.mouse_y - region.y
            if picture and 0 <= x < region.width and 0 <= y < region.height:
                at = placement(context, area, region, picture.size)
                return at is not None and self._focus_at(
                    context, (x - at.x) / at.width, (y - at.y) / at.height
                )
        return False

    def _focus_at(self, context: Context, u: float, v: float) -> bool:
        picture = current_picture(context)
        if picture is None or not (0 <= u < 1 and 0 <= v < 1):
            return False
        depth = np.load(picture.depth_path, mmap_mode="r")
        height, width = depth.shape
        x, y = math.floor(u * width), height - 1 - math.floor(v * height)
        distance = 1 / max(float(inverse_depth(np.array([depth[y, x]]))[0]), 1 / INFINITELY_FAR)
        if spec := status.of(current_group(context)).spec:  # the focus plane may be tilted
            try:
                lens = focused_on(
                    picture.lens, spec.optics.look, picture.frame_field, (x, y), distance
                )
            except DefocalError as error:
                self.report({"WARNING"}, str(error))
                return True
            distance = min(lens.focus_distance, INFINITELY_FAR)
        values = (distance, None, False) if self.camera else (distance, True)
        for (owner, name), value in zip(self._settings(context), values, strict=True):
            if getattr(owner, name) != value or name == "focus_distance":
                setattr(owner, name, value)
        return True
