"""The visible node: a plain group that shows either its input or a finished picture from disk.

Being plain, it passes the sharp image through where the extension is missing. Each node has a group
of its own, which also carries its settings.
"""

from pathlib import Path

import bpy
from bpy.types import Node, NodeSocket, NodeTree

from ...errors import DefocalError
from ...worker.specs import SHARP_RADIUS

FORMAT = 3  # format 2 had no look; format 1 also had no lens inputs, and only the Image output
INPUTS = ("Image", "Depth", "Mask")
LENS_INPUTS = {"Focus": "focus_distance", "F-Stop": "f_stop"}  # and the setting that each shows

_FORMAT_KEY = "defocal_format"
_RESULT_KEY = "defocal_result"
_IMAGE_NODES = ("Result", "Radius")

# The result is shown while the input's width is within a tolerance of some value.
_CLOSED = (-1.0, 0.0)
_OPEN = (0.0, 1e9)


def new() -> NodeTree:
    group = bpy.data.node_groups.new("Defocal", "CompositorNodeTree")
    group[_FORMAT_KEY] = FORMAT
    group.description = "Neural depth of field. More settings are in the sidebar's Defocal tab"
    group.color_tag = "FILTER"
    add = group.interface.new_socket
    add("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    add("Image", socket_type="NodeSocketColor", description="The sharp picture")
    add("Depth", socket_type="NodeSocketFloat", description="The Z pass")
    add("Mask", socket_type="NodeSocketFloat", description="Scales the blur: 0 is sharp, 1 is full")
    for socket in group.interface.items_tree:
        socket.hide_value = True

    given = _add(group, "Input", "NodeGroupInput").outputs["Image"]
    size = _add(group, "Size", "CompositorNodeImageInfo", given).outputs["Resolution"]
    width = _add(group, "Width", "ShaderNodeSeparateXYZ", size).outputs["X"]
    gate = _math(group, "Gate", "COMPARE", width, *_CLOSED)
    result = _add(group, "Result", "CompositorNodeImage").outputs[0]
    _add(group, "Output", "NodeGroupOutput", _switch(group, "Switch", gate, result, given))
    _add_lens_and_maps(group)
    return group


def upgrade(group: NodeTree) -> bool:
    """Bring an older group up to date in place. Says whether it was of format 1."""
    was_first = _upgrade_first(group)
    if group[_FORMAT_KEY] == 2 and not group.library:
        if group.defocal.aperture_image:  # whose colour did not count then
            group.defocal.aperture_colour = 0
        group[_FORMAT_KEY] = FORMAT
        hide(group)
    return was_first


def _upgrade_first(group: NodeTree) -> bool:
    nodes, needed = group.nodes, ("Input", "Output", "Result", "Scale", "Gate", "Switch")
    if group[_FORMAT_KEY] != 1 or group.library or not all(name in nodes for name in needed):
        return False
    for target in [link.to_socket for link in nodes["Scale"].outputs[0].links]:
        group.links.new(nodes["Result"].outputs[0], target)
    nodes.remove(nodes["Scale"])  # it enlarged previews
    _add_lens_and_maps(group)
    group[_FORMAT_KEY] = 2
    return True


def is_group(tree: NodeTree | None) -> bool:
    return tree is not None and _FORMAT_KEY in tree


def is_node(node: Node | None) -> bool:
    return node is not None and node.type == "GROUP" and is_group(node.node_tree)


def is_intact(group: NodeTree) -> bool:
    ours = group[_FORMAT_KEY] == FORMAT and group.library is None
    sockets = {item.name for item in group.interface.items_tree}
    inside = all(name in group.nodes for name in (*_IMAGE_NODES, "Gate", "Switch"))
    return ours and inside and sockets >= {*INPUTS, *LENS_INPUTS}


def check(group: NodeTree) -> None:
    if group[_FORMAT_KEY] > FORMAT:
        raise DefocalError(
            f"the node has format {group[_FORMAT_KEY]}, and this Defocal reads {FORMAT}: upgrade it"
        )
    if group.library is not None:
        raise DefocalError("the node is linked from another file: append it, or make it local")
    if not is_intact(group):
        raise DefocalError("the inside of the node was edited: remove it and add a new one")


def show(group: NodeTree, picture: Path, radius: Path) -> None:
    """Output these two EXR files."""
    if not is_intact(group):
        return
    for name, path in zip(_IMAGE_NODES, (picture, radius), strict=True):
        node = group.nodes[name]
        if node.image is None:
            image = bpy.data.images.new(f".Defocal {name}", 1, 1)
            image[_RESULT_KEY] = True
            image.source, image.alpha_mode = "FILE", "PREMUL"
            image.filepath = str(path)
            image.colorspace_settings.is_data = True  # it is in the working space already
            node.image = image
        else:
            node.image.filepath = str(path)
    _set_gate(group, *_OPEN)  # even when unchanged: that makes an open compositor run again


def show_only_for(group: NodeTree, width: int) -> None:
    """The 3D Viewport's compositor has another width, so it goes on showing the live view."""
    if is_intact(group) and _gate(group) != (width, 0.5):
        _set_gate(group, width, 0.5)


def hide(group: NodeTree) -> None:
    """Pass the input through."""
    if not is_intact(group):
        return
    if _gate(group) != _CLOSED or shown(group):
        _set_gate(group, *_CLOSED)
        for name in _IMAGE_NODES:
            group.nodes[name].image = None
    for image in [i for i in bpy.data.images if i.users == 0 and _RESULT_KEY in i]:
        bpy.data.images.remove(image)


def hide_all() -> None:
    for tree in filter(is_group, bpy.data.node_groups):
        hide(tree)


def shown(group: NodeTree) -> Path | None:
    image = group.nodes["Result"].image if is_intact(group) else None
    return image and Path(image.filepath)


def separate_copy(group: NodeTree) -> NodeTree:
    """A group for a duplicated node: the same settings and keyframes, free to differ from now."""
    copy = group.copy()
    animation = copy.animation_data
    if animation and animation.action and animation.action == group.animation_data.action:
        animation.action = animation.action.copy()
    hide(copy)
    return copy


def _add_lens_and_maps(group: NodeTree) -> None:
    """All that format 2 added."""

    def add(name: str, in_out: str, description: str) -> bpy.types.NodeTreeInterfaceSocket:
        return group.interface.new_socket(
            name, in_out=in_out, socket_type="NodeSocketFloat", description=description
        )

    add("Blur Radius", "OUTPUT", "In pixels: negative in front of the focus plane")
    add("In Focus", "OUTPUT", "1 where the blur radius is under a pixel, falling to 0 at two")
    add("Focus", "INPUT", "The distance in focus. Changing it turns on Override Focus")
    add("F-Stop", "INPUT", "Lower blurs more. Changing it turns on Override Aperture")
    group.interface.items_tree["Focus"].subtype = "DISTANCE"
    for name, setting in LENS_INPUTS.items():
        socket, like = group.interface.items_tree[name], group.defocal.bl_rna.properties[setting]
        socket.default_value, socket.min_value = like.default, like.hard_min

    gate, given = group.nodes["Gate"].outputs[0], group.nodes["Input"].outputs
    stored = _add(group, "Radius", "CompositorNodeImage").outputs[0]
    radius = _switch(group, "Radius Switch", gate, stored)
    size = _math(group, "Radius Size", "ABSOLUTE", radius)
    matte = _math(group, "Matte", "SUBTRACT", 2 * SHARP_RADIUS, size)
    matte.node.use_clamp = True

    # Blender greys out an input that leads nowhere, so these lead to a switch that is never on.
    read = given["Depth"]
    for name in ("Mask", *LENS_INPUTS):
        read = _math(group, f"Read {name}", "ADD", read, given[name])
    never = _math(group, "Never", "LESS_THAN", gate, 0)
    outputs = group.nodes["Output"].inputs
    group.links.new(radius, outputs["Blur Radius"])
    group.links.new(_switch(group, "Read", never, read, matte), outputs["In Focus"])


def _add(group: NodeTree, name: str, kind: str, *inputs: NodeSocket | float) -> Node:
    node = group.nodes.new(kind)
    row, column = divmod(len(group.nodes) - 1, 7)
    node.name, node.location = name, (220 * column, -300 * row)
    for socket, value in zip(node.inputs, inputs, strict=False):
        if isinstance(value, NodeSocket):
            group.links.new(value, socket)
        else:
            socket.default_value = value
    return node


def _math(group: NodeTree, name: str, operation: str, *inputs: NodeSocket | float) -> NodeSocket:
    node = _add(group, name, "ShaderNodeMath", *inputs)
    node.operation = operation
    return node.outputs[0]


def _switch(
    group: NodeTree, name: str, test: NodeSocket, on: NodeSocket, off: NodeSocket | None = None
) -> NodeSocket:
    node = _add(group, name, "CompositorNodeSwitch")
    node.inputs["Off"].default_value = (0, 0, 0, 1)
    for socket, source in (("Switch", test), ("On", on), ("Off", off)):
        if source is not None:
            group.links.new(source, node.inputs[socket])
    return node.outputs[0]


def _gate(group: NodeTree) -> tuple[float, ...]:
    return tuple(socket.default_value for socket in group.nodes["Gate"].inputs[1:])


def _set_gate(group: NodeTree, width: float, tolerance: float) -> None:
    inputs = group.nodes["Gate"].inputs
    inputs[1].default_value, inputs[2].default_value = width, tolerance
