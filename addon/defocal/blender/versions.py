"""Everything that differs between Blender 4.5, 5.2 and 5.3. It imports bpy alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID, Node, NodeSocket, NodeTree, Scene

EMBEDDED_TREE = bpy.app.version < (5, 0)
EFFECT_STACK = bpy.app.version >= (5, 3)

OUTPUT_NODE = "CompositorNodeComposite" if EMBEDDED_TREE else "NodeGroupOutput"
EEVEE = "BLENDER_EEVEE_NEXT" if EMBEDDED_TREE else "BLENDER_EEVEE"


def compositor_trees(scene: Scene) -> list[NodeTree]:
    """The trees that a render of `scene` runs, in order, if compositing is on."""
    if EMBEDDED_TREE:
        trees = [scene.node_tree] if scene.use_nodes else []
    elif EFFECT_STACK:
        trees = [e.node_group for e in scene.compositor_effects if e.enable_for_render]
    else:
        trees = [scene.compositing_node_group]
    return [tree for tree in trees if tree is not None]


def ensure_compositor(scene: Scene) -> NodeTree:
    """The scene's first tree; a new one links the render to the output."""
    if EMBEDDED_TREE:
        scene.use_nodes = True
    elif not compositor_trees(scene):
        tree = bpy.data.node_groups.new("Compositor Nodes", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        _attach(scene, tree)
        render, output = new_render_layers(tree, scene), tree.nodes.new(OUTPUT_NODE)
        output.location.x = 400
        tree.links.new(render.outputs["Image"], output.inputs[0])
    return compositor_trees(scene)[0]


def new_render_layers(tree: NodeTree, scene: Scene) -> Node:
    # Blender 5 counts the node as a user of the context's scene, and never takes that back.
    stand_in = bpy.data.scenes.new(".Defocal")
    with bpy.context.temp_override(scene=stand_in):
        node = tree.nodes.new("CompositorNodeRLayers")
    node.scene = scene
    bpy.data.scenes.remove(stand_in)
    synchronise_layers()
    return node


def copy_compositor(scene: Scene, tree: NodeTree) -> tuple[Scene, NodeTree]:
    """A copy of `scene` whose only compositor tree is a copy of `tree`."""
    copy = scene.copy()
    if EMBEDDED_TREE:
        return copy, copy.node_tree
    if EFFECT_STACK:
        copy.compositor_effects.clear()
    tree = tree.copy()
    _attach(copy, tree)
    return copy, tree


def copy_without_compositor(scene: Scene) -> Scene:
    copy = scene.copy()
    if EFFECT_STACK:
        copy.compositor_effects.clear()
    elif not EMBEDDED_TREE:
        copy.compositing_node_group = None
    elif copy.node_tree:
        copy.node_tree.animation_data_clear()  # a node takes its keyframes along when it goes
        copy.node_tree.nodes.clear()
    return copy


def action_players(owner: ID) -> list[Any]:
    """Its animation data and its NLA strips, as far as they have an action."""
    data = owner.animation_data
    strips = (strip for track in data.nla_tracks for strip in track.strips) if data else ()
    return [each for each in (data, *strips) if each and each.action]


def is_animated(owner: ID, path: str) -> bool:
    """Whether keyframes or a driver set that property."""
    data = owner.animation_data
    if data is None:
        return False
    bags = (
        strip.channelbag(each.action_slot)
        for each in action_players(owner)
        if each.action_slot
        for layer in each.action.layers
        for strip in layer.strips
    )
    curves = (*data.drivers, *(curve for bag in bags if bag for curve in bag.fcurves))
    return any(curve.data_path == path and not curve.mute for curve in curves)


def multilayer_output(tree: NodeTree, path: Path, layers: Mapping[str, NodeSocket]) -> None:
    """Add a File Output node that saves `layers` unchanged. Blender may add a frame number."""
    node = tree.nodes.new("CompositorNodeOutputFile")
    use_multilayer(node.format)
    node.format.color_depth, node.format.exr_codec = "32", "NONE"
    if EMBEDDED_TREE:
        node.base_path = str(path)
        node.layer_slots.clear()
    else:
        node.directory, node.file_name = str(path.parent), path.name
    for name, socket in layers.items():
        if EMBEDDED_TREE:
            node.layer_slots.new(name)
        else:
            node.file_output_items.new("RGBA" if socket.type == "RGBA" else "FLOAT", name)
        tree.links.new(socket, node.inputs[name])


def use_multilayer(image_format: Any) -> None:
    if not EMBEDDED_TREE:
        image_format.media_type = "MULTI_LAYER_IMAGE"
    image_format.file_format = "OPEN_EXR_MULTILAYER"


def format_settings(file_format: str) -> dict[str, str]:
    """The image settings that choose a format for single pictures, in the order to set them."""
    return ({} if EMBEDDED_TREE else {"media_type": "IMAGE"}) | {"file_format": file_format}


def cache_folder() -> str:
    return getattr(bpy.app, "cachedir", "") or bpy.utils.user_resource("DATAFILES")


def synchronise_layers() -> None:
    """Blender 5 crashes if it evaluates a scene whose view layers lag behind its collections.

    Any edit to a collection makes every scene's lag, and only those in a window catch up alone.
    """
    for scene in bpy.data.scenes:
        for layer in scene.view_layers:
            _ = layer.active_layer_collection


def strip_frames(strip: Any) -> range:
    if hasattr(strip, "left_handle"):
        return range(strip.left_handle, strip.right_handle)
    return range(strip.frame_final_start, strip.frame_final_end)


def is_render_input(scene: Scene, node: Node) -> bool:
    """Whether `node` is a Group Input that gives the first view layer's picture."""
    return (
        not EMBEDDED_TREE
        and node.type == "GROUP_INPUT"
        and node.id_data == compositor_trees(scene)[0]
    )


def _attach(scene: Scene, tree: NodeTree) -> None:
    if EFFECT_STACK:
        scene.compositor_effects.new("Scene Effect").node_group = tree
    else:
        scene.compositing_node_group = tree
