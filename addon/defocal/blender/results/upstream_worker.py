"""The second Blender, which runs what upstream.py has copied. It is a script, not a module."""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Node, NodeSocket, NodeTree

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[2]))

from defocal.errors import DefocalError  # noqa: E402
from defocal.worker.server import Request, serve  # noqa: E402

versions = runpy.run_path(str(HERE.parent / "versions.py"))  # without the whole extension
image_path = runpy.run_path(str(HERE.parent / "image_paths.py"))["image_path"]


def composite(
    request: Request,
    blend_file: str,
    frame: int,
    renders: dict[str, str],
    out: str,
    inputs: list[str],
    stand_ins: dict[str, str],
) -> dict[str, str]:
    """Save those `inputs` in an EXR whose name starts with `out`. Returns the images read."""
    notes = json.loads(Path(blend_file).with_suffix(".json").read_text(encoding="utf-8"))
    bpy.ops.wm.open_mainfile(filepath=blend_file, load_ui=False)
    scene = bpy.data.scenes[notes["scene"]]
    (tree,) = versions["compositor_trees"](scene)
    for name, path in notes["unsaved"].items():
        bpy.data.images[name].pixels.foreach_set(np.load(path))
    for name, path in stand_ins.items():
        image = tree.nodes[name].image
        image.source, image.filepath = "FILE", path

    masked = "Mask" in inputs  # if not, the passes may lack what only the mask needs
    saved: dict[str, Any] = {"Image": None}  # first, so that it sets the size
    for name, (scene_name, layer) in notes["readers"].items():
        if masked or name in notes["view_nodes"]:
            read_render(tree, name, renders[scene_name], layer, notes["mattes"].get(name))
    for source, source_id, source_name, target, target_id, target_name in notes["links"]:
        is_input = target == notes["node"] and target_name in inputs
        if not (masked or is_input or target in notes["view_nodes"]):
            continue
        node = tree.nodes[source]
        if source in notes["readers"] and node.type == "IMAGE":
            output = pass_socket(node, "Image" if source_id.startswith("Socket") else source_name)
        else:
            output = by_identifier(node.outputs, source_id)
        if target == notes["node"]:
            saved[target_name] = converted(tree, output, target_name == "Image")
        else:
            tree.links.new(output, by_identifier(tree.nodes[target].inputs, target_id))
    versions["multilayer_output"](tree, Path(out), saved)

    scene.render.use_compositing, scene.render.use_render_cache = True, False
    scene.render.compositor_device, scene.render.use_file_extension = "CPU", True
    scene.frame_set(frame)
    files = checked_inputs([tree, *bpy.data.node_groups], frame)
    bpy.ops.render.render(scene=scene.name)
    return files


def converted(tree: NodeTree, output: NodeSocket, to_colour: bool) -> NodeSocket:
    """Through a node that changes nothing but the type, as the Defocal node's input would."""
    node = tree.nodes.new("CompositorNodeExposure" if to_colour else "ShaderNodeMath")
    node.inputs[1].default_value = 0
    tree.links.new(output, node.inputs[0])
    return node.outputs[0]


def read_render(tree: NodeTree, name: str, path: str, layer: str, matte: str | None) -> None:
    image = bpy.data.images.load(path, check_existing=True)
    image.colorspace_settings.is_data = True
    node = tree.nodes[name] if matte else tree.nodes.new("CompositorNodeImage")
    node.name, node.image = name, image
    try:
        if matte:
            _ = image.size[0]  # loads the file, whose header lists the mattes
            node.layer_name = matte
        else:
            node.layer = layer
    except TypeError:
        raise DefocalError(f'the last render has no passes for the view layer "{layer}"') from None


def pass_socket(node: Node, name: str) -> NodeSocket:
    names = ("Combined", "Image") if name == "Image" else (name,)
    for socket in node.outputs:
        if socket.name in names and socket.enabled:
            return socket
    raise DefocalError(f'the last render has no "{name}" pass: render again')


def by_identifier(sockets: Any, identifier: str) -> NodeSocket:
    for socket in sockets:
        if socket.identifier == identifier:
            return socket
    raise DefocalError(f'a node before this one has lost its "{identifier}" socket')


def checked_inputs(trees: list[NodeTree], frame: int) -> dict[str, str]:
    """Blender would go on with a blank picture, or with a driver's old value.

    Returns each Image node's file. Those of the first tree are known by their names.
    """
    files = {}
    for tree in trees:
        for curve in tree.animation_data.drivers if tree.animation_data else ():
            if not curve.driver.is_simple_expression and bpy.app.autoexec_fail:
                raise DefocalError("a driver before the node needs Auto Run Python Scripts")
        for node in tree.nodes:
            image = node.image if node.type == "IMAGE" else None
            if image and image.source in ("FILE", "SEQUENCE") and not image.packed_file:
                path = image_path(node, frame)
                if not Path(path).is_file():
                    raise DefocalError(f"the image {path} is missing")
                files[node.name if tree == trees[0] else repr(node)] = path
    return files


if __name__ == "__main__":
    serve({"composite": composite})
