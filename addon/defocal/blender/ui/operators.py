"""Adding the node, giving it a file's lens, and removing it."""

from typing import ClassVar

import bpy
from bpy.types import Context, Operator

from ...errors import DefocalError
from ..node import wiring
from ..node.graph import Feed
from ..results import file_lens
from ..state import STATE
from .editors import current_node, show_viewer


class AddNode(Operator):
    """Wire a Defocal node and a Viewer into the compositor, and turn on the Z pass"""

    bl_idname = "defocal.add_node"
    bl_label = "Add Defocal Node"
    bl_options: ClassVar = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return is_between_renders(cls)

    def execute(self, context: Context) -> set[str]:
        selected = getattr(context, "active_node", None)
        node = wiring.add(
            context.scene,
            context.view_layer.name,
            selected if selected and selected.select else None,
        )
        if not node.inputs["Image"].is_linked:
            self.report({"INFO"}, "Every source has a Defocal node already, so this is unlinked")
        try:
            if taken := file_lens.take(context.scene, node, others_only=True):
                self.report({"INFO"}, taken)
        except DefocalError as error:
            self.report({"WARNING"}, str(error))
        for screen in bpy.data.screens:
            if any(area.ui_type == "CompositorNodeTree" for area in screen.areas):
                show_viewer(screen)
        wiring.prepare_all()
        STATE.edits.note()
        return {"FINISHED"}


class LensFromFile(Operator):
    """Override the lens with the one that the Image node's files record, frame by frame"""

    bl_idname = "defocal.lens_from_file"
    bl_label = "Lens from File"
    bl_options: ClassVar = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        node = current_node(context)
        if node is None or Feed(context.scene, node).picture_file is None:
            cls.poll_message_set("The node's picture does not come from a file")
            return False
        return is_between_renders(cls)

    def execute(self, context: Context) -> set[str]:
        try:
            taken = file_lens.take(context.scene, current_node(context))
        except DefocalError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.report({"INFO" if taken else "ERROR"}, taken or "The file records no lens")
        return {"FINISHED" if taken else "CANCELLED"}


class RemoveNode(Operator):
    """Remove the Defocal node, and join the links around it"""

    bl_idname = "defocal.remove_node"
    bl_label = "Remove Defocal Node"
    bl_options: ClassVar = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return is_between_renders(cls) and current_node(context) is not None

    def execute(self, context: Context) -> set[str]:
        wiring.remove(current_node(context))
        STATE.edits.note()
        return {"FINISHED"}


def is_between_renders(operator: type[Operator]) -> bool:
    """For a `poll`."""
    if bpy.app.is_job_running("RENDER"):
        operator.poll_message_set("Wait for the render to end")
        return False
    return True
