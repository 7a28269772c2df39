"""The visible node: a plain group that shows either its input or a finished picture from disk.

Being plain, it passes the sharp image through where the extension is missing. Each node has a group
of its own, which also carries its settings.
"""

from pathlib import Path

import bpy
from bpy.types import Node, NodeTree

from ..errors import DefocalError

FORMAT = 1
INPUTS = ("Image", "Depth", "Mask")

_FORMAT_KEY = "defocal_format"
_RESULT_KEY = "defocal_result"


def new() -> NodeTree:
    group = bpy.data.node_groups.new("Defocal", "CompositorNodeTree")
    group[_FORMAT_KEY] = FORMAT
    group.description = "Neural depth of field. Its settings are in the sidebar's Defocal tab"
    group.color_tag = "FILTER"
    add = group.interface.new_socket
    add("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    add("Image", socket_type="NodeSocketColor", description="The sharp picture")
    add("Depth", socket_type="NodeSocketFloat", description="The Z pass")
    add("Mask", socket_type="NodeSocketFloat", description="Scales the blur: 0 is sharp, 1 is full")
    for socket in group.interface.items_tree:
        socket.hide_value = True

    kinds = {
        "Result": "CompositorNodeImage",
        "Scale": "CompositorNodeScale",
        "Input": "NodeGroupInput",
        "Switch": "CompositorNodeSwitch",
        "Output": "NodeGroupOutput",
    }
    for column, (name, kind) in enumerate(kinds.items()):
        node = group.nodes.new(kind)
        node.name, node.location = name, (250 * column, -150 * (name == "Input"))
    result, scale, given, switch, output = (group.nodes[name] for name in kinds)
    group.links.new(result.outputs[0], scale.inputs[0])
    group.links.new(scale.outputs[0], switch.inputs["On"])
    group.links.new(given.outputs["Image"], switch.inputs["Off"])
    group.links.new(switch.outputs[0], output.inputs[0])
    return group


def is_group(tree: NodeTree | None) -> bool:
    return tree is not None and _FORMAT_KEY in tree


def is_node(node: Node | None) -> bool:
    return node is not None and node.type == "GROUP" and is_group(node.node_tree)


def check(group: NodeTree) -> None:
    if group[_FORMAT_KEY] > FORMAT:
        raise DefocalError(
            f"the node has format {group[_FORMAT_KEY]}, and this Defocal reads {FORMAT}: upgrade it"
        )
    if not _is_intact(group):
        raise DefocalError("the inside of the node was edited: remove it and add a new one")


def show(group: NodeTree, path: Path, scale: tuple[float, float] = (1.0, 1.0)) -> None:
    """Output the EXR at `path`. A reduced preview is enlarged by `scale`."""
    if not _is_intact(group):
        return
    result = group.nodes["Result"]
    if result.image is None:
        image = bpy.data.images.new(".Defocal Result", 1, 1)
        image[_RESULT_KEY] = True
        image.source, image.alpha_mode = "FILE", "PREMUL"
        image.filepath = str(path)
        image.colorspace_settings.is_data = True  # it is in the working space already
        result.image = image
    else:
        result.image.filepath = str(path)
    # Assigned even when unchanged: that is what makes an open compositor run again.
    inputs = group.nodes["Scale"].inputs
    inputs["X"].default_value, inputs["Y"].default_value = scale
    group.nodes["Switch"].inputs["Switch"].default_value = True


def hide(group: NodeTree) -> None:
    """Pass the input through."""
    if not _is_intact(group):
        return
    switch, result = group.nodes["Switch"].inputs["Switch"], group.nodes["Result"]
    if switch.default_value or result.image is not None:
        switch.default_value, result.image = False, None
    for image in [i for i in bpy.data.images if i.users == 0 and _RESULT_KEY in i]:
        bpy.data.images.remove(image)


def hide_all() -> None:
    for tree in filter(is_group, bpy.data.node_groups):
        hide(tree)


def shown(group: NodeTree) -> Path | None:
    image = group.nodes["Result"].image if _is_intact(group) else None
    return image and Path(image.filepath)


def separate_copy(group: NodeTree) -> NodeTree:
    """A group for a duplicated node: the same settings and keyframes, free to differ from now."""
    copy = group.copy()
    animation = copy.animation_data
    if animation and animation.action and animation.action == group.animation_data.action:
        animation.action = animation.action.copy()
    hide(copy)
    return copy


def _is_intact(group: NodeTree) -> bool:
    names = ("Result", "Scale", "Switch")
    return group[_FORMAT_KEY] <= FORMAT and all(name in group.nodes for name in names)
