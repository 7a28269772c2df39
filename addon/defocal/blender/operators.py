# mypy: disable-error-code="valid-type"
"""Adding and removing the node, and picking its focus."""

from typing import ClassVar

from bpy.props import FloatVectorProperty
from bpy.types import Area, Context, Event, Node, NodeTree, Operator, Region

from ..lens import inverse_depth
from . import edits, graph, group, status, wiring
from .shot import Passes

INFINITELY_FAR = 1e6  # scene units: the focus distance for the sky


def current_node(context: Context) -> Node | None:
    """The scene's active Defocal node, or else its first."""
    nodes = graph.defocal_nodes(context.scene)
    return next((n for n in nodes if n == n.id_data.nodes.active), next(iter(nodes), None))


def current_group(context: Context) -> NodeTree:
    """For code whose `poll` has found a node."""
    node = current_node(context)
    assert node is not None
    return node.node_tree


def current_passes(context: Context) -> Passes | None:
    node = current_node(context)
    return None if node is None else status.of(node.node_tree).passes


class AddNode(Operator):
    """Wire a Defocal node into the compositor, and turn on the Z pass"""

    bl_idname = "defocal.add_node"
    bl_label = "Add Defocal Node"
    bl_options: ClassVar = {"REGISTER", "UNDO"}

    def execute(self, context: Context) -> set[str]:
        selected = getattr(context, "active_node", None)
        node = wiring.add(
            context.scene,
            context.view_layer.name,
            selected if selected and selected.select else None,
        )
        # So that switching an override on starts from the picture as it is.
        camera = context.scene.camera
        if camera is not None and camera.type == "CAMERA":
            chosen, dof = node.node_tree.defocal, camera.data.dof
            chosen.focus_distance, chosen.f_stop = dof.focus_distance, dof.aperture_fstop
            chosen.focal_length = camera.data.lens
        if not node.inputs["Image"].is_linked:
            self.report({"INFO"}, "Every source has a Defocal node already, so this is unlinked")
        edits.note()
        return {"FINISHED"}


class RemoveNode(Operator):
    """Remove the Defocal node, and join the links around it"""

    bl_idname = "defocal.remove_node"
    bl_label = "Remove Defocal Node"
    bl_options: ClassVar = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return group.is_node(current_node(context))

    def execute(self, context: Context) -> set[str]:
        wiring.remove(current_node(context))
        edits.note()
        return {"FINISHED"}


class PickFocus(Operator):
    """Click on the picture, in an Image Editor or the compositor's backdrop, to focus there"""

    bl_idname = "defocal.pick_focus"
    bl_label = "Pick Focus"
    bl_options: ClassVar = {"UNDO"}

    position: FloatVectorProperty(
        size=2, description="From (0, 0) at the picture's bottom left to (1, 1) at its top right"
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Render first")
        return current_passes(context) is not None

    def invoke(self, context: Context, event: Event) -> set[str]:
        context.window.cursor_modal_set("EYEDROPPER")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        passes = current_passes(context)
        if event.type in ("ESC", "RIGHTMOUSE") or passes is None:
            context.window.cursor_modal_restore()
            return {"CANCELLED"}
        if (event.type, event.value) != ("LEFTMOUSE", "PRESS"):
            return {"PASS_THROUGH"}
        context.window.cursor_modal_restore()
        size = passes.display_window[2:]
        for area in context.window.screen.areas:
            region = next(region for region in area.regions if region.type == "WINDOW")
            x, y = event.mouse_x - region.x, event.mouse_y - region.y
            if 0 <= x < region.width and 0 <= y < region.height:
                self.position = picture_position(area, region, (x, y), size)
                return self.execute(context)
        return {"CANCELLED"}

    def execute(self, context: Context) -> set[str]:
        tree, passes = current_group(context), current_passes(context)
        depth = passes.depth_at(*self.position) if passes else None
        if depth is None:
            self.report({"WARNING"}, "That is outside the picture")
            return {"CANCELLED"}
        inverse = float(inverse_depth(depth)[0, 0])
        tree.defocal.focus_distance = 1 / max(inverse, 1 / INFINITELY_FAR)
        tree.defocal.override_focus = True
        return {"FINISHED"}


def picture_position(
    area: Area, region: Region, mouse: tuple[float, float], size: tuple[int, int]
) -> tuple[float, float]:
    """Where a region's pixel lies on the picture shown there; (-1, -1) if it shows none."""
    space = area.spaces.active
    if area.type == "IMAGE_EDITOR":
        return region.view2d.region_to_view(*mouse)
    if area.type != "NODE_EDITOR" or not space.show_backdrop:
        return -1, -1
    # The backdrop is centred in the region, then offset in screen pixels.
    u, v = (
        0.5 + (at - extent / 2 - offset) / (space.backdrop_zoom * pixels)
        for at, extent, offset, pixels in zip(
            mouse, (region.width, region.height), space.backdrop_offset, size, strict=True
        )
    )
    return u, v
