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

# The result is shown while the input's width is within a tolerance of some value.
_CLOSED = (-1.0, 0.0)
_OPEN = (0.0, 1e9)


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
        "Size": "CompositorNodeImageInfo",
        "Width": "ShaderNodeSeparateXYZ",
        "Gate": "ShaderNodeMath",
        "Switch": "CompositorNodeSwitch",
        "Output": "NodeGroupOutput",
    }
    for column, (name, kind) in enumerate(kinds.items()):
        node = group.nodes.new(kind)
        node.name, node.location = name, (220 * column, 300 * (column < 2))
    result, scale, given, size, width, gate, switch, output = (group.nodes[name] for name in kinds)
    gate.operation = "COMPARE"
    _set_gate(group, *_CLOSED)
    group.links.new(given.outputs["Image"], size.inputs[0])
    group.links.new(size.outputs["Resolution"], width.inputs[0])
    group.links.new(width.outputs["X"], gate.inputs[0])
    group.links.new(gate.outputs[0], switch.inputs["Switch"])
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
    if group.library is not None:
        raise DefocalError("the node is linked from another file: append it, or make it local")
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
    _set_gate(group, *_OPEN)


def show_only_for(group: NodeTree, width: int) -> None:
    """The 3D Viewport's compositor has another width, so it goes on showing the live view."""
    if _is_intact(group) and _gate(group) != (width, 0.5):
        _set_gate(group, width, 0.5)


def hide(group: NodeTree) -> None:
    """Pass the input through."""
    if not _is_intact(group):
        return
    result = group.nodes["Result"]
    if _gate(group) != _CLOSED or result.image is not None:
        _set_gate(group, *_CLOSED)
        result.image = None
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


def _gate(group: NodeTree) -> tuple[float, ...]:
    return tuple(socket.default_value for socket in group.nodes["Gate"].inputs[1:])


def _set_gate(group: NodeTree, width: float, tolerance: float) -> None:
    inputs = group.nodes["Gate"].inputs
    inputs[1].default_value, inputs[2].default_value = width, tolerance


def _is_intact(group: NodeTree) -> bool:
    names = ("Result", "Scale", "Gate", "Switch")
    ours = group[_FORMAT_KEY] <= FORMAT and group.library is None
    return ours and all(name in group.nodes for name in names)
