"""The sidebar's Defocal tab, in the compositor, the Image Editor and the 3D Viewport."""

import math
import textwrap
from typing import Any, ClassVar

import bpy
from bpy.types import Context, Menu, Node, Panel, UILayout

from . import graph, status
from .operators import current_group, current_node

_EDITORS = ("NODE_EDITOR", "IMAGE_EDITOR", "VIEW_3D")


class Section:
    """A panel, apart from the editor that it is in."""

    bl_region_type = "UI"
    bl_category = "Defocal"
    layout: UILayout

    @classmethod
    def poll(cls, context: Context) -> bool:
        return getattr(context.space_data, "tree_type", None) in (None, "CompositorNodeTree")

    def columns(self, animated: bool = True) -> UILayout:
        self.layout.use_property_split, self.layout.use_property_decorate = True, animated
        return self.layout


class NodeSection(Section):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and current_node(context) is not None


class Main(Section):
    bl_label = "Defocal"

    def draw(self, context: Context) -> None:
        layout, node = self.layout, current_node(context)
        row = layout.row(align=True)
        row.operator("defocal.add_node", icon="ADD")
        if node is None:
            return
        row.operator("defocal.remove_node", text="", icon="X")
        if len(graph.defocal_nodes(context.scene)) > 1:
            layout.label(text=node.name, icon="NODE")
        now = status.of(node.node_tree)
        if now.error:
            paragraph(layout, context, now.error, alert=True)
        elif now.hint:
            paragraph(layout, context, now.hint)
        if context.scene.render.use_single_layer:
            paragraph(layout, context, "With Render Single Layer on, Blender skips this node")
        if picture := now.picture:
            near, far = (_distance(context, value) for value in picture.sharp_range)
            column = layout.column(align=True)
            column.label(text=f"Sharp from {near} to {far}")
            column.label(text=f"Largest blur radius {picture.largest_radius:.1f} px")
            size = " (preview)" if now.is_preview else ""
            column.label(text=f"{picture.seconds:.2f} s on {picture.device.upper()}{size}")


class LensSection(NodeSection):
    bl_label = "Lens"

    def draw(self, context: Context) -> None:
        chosen, layout = current_group(context).defocal, self.columns()
        camera = _camera_data(context, current_node(context))
        row = layout.row(align=True)
        row.use_property_split = False
        row.operator("defocal.pick_focus", icon="EYEDROPPER")
        row.prop(chosen, "focus_view", toggle=1)

        layout.prop(chosen, "override_focus")
        if chosen.override_focus:
            layout.prop(chosen, "focus_distance")
        elif camera:
            layout.prop(camera.dof, "focus_object")
            if camera.dof.focus_object is None:
                layout.prop(camera.dof, "focus_distance")

        layout.prop(chosen, "override_aperture")
        if chosen.override_aperture:
            _props(layout, chosen, "f_stop", "blades", "rotation", "ratio")
        elif camera:
            names = ("fstop", "blades", "rotation", "ratio")
            _props(layout, camera.dof, *(f"aperture_{name}" for name in names))

        layout.prop(chosen, "override_view")
        if chosen.override_view:
            _props(layout, chosen, "focal_length", "sensor_width")


class Look(NodeSection):
    bl_label = "Look"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        chosen, layout = current_group(context).defocal, self.columns()
        _props(layout, chosen, "near_strength", "far_strength")
        layout.template_ID(chosen, "aperture_image", open="image.open", text="Aperture")
        layout.prop(chosen, "model")


def in_every_editor(*sections: type[Section]) -> list[type[Panel]]:
    return [
        type(f"DEFOCAL_PT_{section.__name__}_{editor}", (section, Panel), {"bl_space_type": editor})
        for editor in _EDITORS
        for section in sections
    ]


def add_menu_entry(menu: Menu, context: Context) -> None:
    if getattr(context.space_data, "tree_type", None) == "CompositorNodeTree":
        menu.layout.operator("defocal.add_node", text="Defocal", icon="CAMERA_DATA")


def paragraph(layout: UILayout, context: Context, text: str, alert: bool = False) -> None:
    """Labels do not wrap by themselves."""
    pixels = context.region.width if context.region else 280
    letters = pixels / (7.5 * (context.preferences.system.ui_scale or 1)) - 5
    column = layout.box().column(align=True)
    column.alert = alert
    for line in textwrap.wrap(text[:1].upper() + text[1:], max(int(letters), 16)):
        column.label(text=line, translate=False)


def _props(layout: UILayout, owner: Any, *names: str) -> None:
    column = layout.column(align=True)
    for name in names:
        column.prop(owner, name)


def _camera_data(context: Context, node: Node) -> bpy.types.Camera | None:
    camera = graph.Feed(context.scene, node).camera_scene.camera
    return camera.data if camera and camera.type == "CAMERA" else None


def _distance(context: Context, value: float) -> str:
    units = context.scene.unit_settings
    if math.isinf(value):
        return "infinity"
    if units.system == "NONE":
        return f"{value:.3g}"
    return bpy.utils.units.to_string(
        units.system, "LENGTH", value * units.scale_length, precision=3
    )
