"""Copies the nodes that come before a Defocal node.

Python cannot read a socket's pixels. So those nodes are saved in a small .blend file, and a second
Blender composites them from the kept passes.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Image, Node, NodeSocket, NodeTree, bpy_struct

from ...images.atomic import writing
from ...worker.specs import Upstream
from .. import processes, scratch, versions
from ..node import camera, graph, group
from ..node.graph import Feed
from ..state import STATE

_LOOKS = {prop.identifier for prop in bpy.types.Node.bl_rna.properties} - {"mute", "name"}
_IGNORED = {"rna_type", "select", "frame_current", "interface", "entries"}


def copied(feed: Feed, scenes: tuple[str, ...]) -> Upstream:
    """The copy is made again only when it would give other pixels."""
    copies, key = STATE.file.upstream_copies, feed.node.node_tree.session_uid
    signature = _signature(feed)
    if key not in copies or copies[key][0] != signature:
        with writing(scratch.folder()):
            blend_file = _export(feed)
        forget(key)
        copies[key] = signature, blend_file
    blender = processes.blender_launch(Path(__file__).with_name("upstream_worker.py"))
    inputs = tuple(name for name in group.INPUTS if feed.inputs[name])
    return Upstream(copies[key][1], scenes, inputs, blender)


def forget(key: int | None = None) -> None:
    """Delete the copy made for one group, or all of them."""
    copies = STATE.file.upstream_copies
    for _, blend_file in [copies.pop(each) for each in list(copies) if key in (None, each)]:
        for path in blend_file.parent.glob(f"{blend_file.stem}*"):
            scratch.discard(path)


def _export(feed: Feed) -> Path:
    blend_file = scratch.new_path(".blend")
    readers = {node.name: layer for node in feed.nodes if (layer := feed.layer_of(node))}
    unsaved = {image for image in _images(feed) if image.is_dirty}
    notes = {
        "node": feed.node.name,
        "readers": {name: (at.scene.name_full, at.name) for name, at in readers.items()},
        "mattes": {n.name: n.layer_name for n in feed.nodes if n.type == "CRYPTOMATTE_V2"},
        "links": [(*_address(source), *_address(target)) for source, target in feed.pairs],
        "view_nodes": [node.name for node in feed.view_nodes],
        "unsaved": {image.name: _save_pixels(image, blend_file) for image in unsaved},
    }

    scene, tree = versions.copy_compositor(feed.scene, feed.node.id_data)
    actions = _own_actions(tree)
    try:
        notes["scene"] = scene.name
        blend_file.with_suffix(".json").write_text(json.dumps(notes), encoding="utf-8")
        # Whatever the copy refers to is saved with it, so it lets go of the scene's contents.
        for child in list(scene.collection.children):
            scene.collection.children.unlink(child)
        for thing in list(scene.collection.objects):
            scene.collection.objects.unlink(thing)
        scene.world = scene.background_set = None
        scene.sequence_editor_clear()
        needed = {node.name for node in feed.nodes}
        for node in list(tree.nodes):
            if node.type == "CRYPTOMATTE_V2" and node.name in readers:
                node.source = "IMAGE"
            elif node.name not in needed or node.name in readers:
                tree.nodes.remove(node)
        versions.synchronise_layers()
        bpy.data.libraries.write(str(blend_file), {scene}, path_remap="ABSOLUTE", fake_user=True)
    finally:
        bpy.data.batch_remove([scene, *actions] + [tree] * (not tree.is_embedded_data))
        versions.synchronise_layers()
    return blend_file


def _own_actions(tree: NodeTree) -> list[ID]:
    """A node that is removed takes its keyframes along, which the copy shares with the user's."""
    players = versions.action_players(tree)
    for each in players:
        slot, each.action = each.action_slot, each.action.copy()
        each.action_slot = slot and each.action.slots[slot.identifier]
    return [each.action for each in players]


def _address(socket: NodeSocket) -> tuple[str, str, str]:
    return socket.node.name, socket.identifier, socket.name


def _all_nodes(feed: Feed) -> Iterator[Node]:
    for node in feed.nodes:
        yield node
        yield from graph.nested_nodes(node)


def _images(feed: Feed) -> set[Image]:
    return {image for node in _all_nodes(feed) if (image := getattr(node, "image", None))}


def _save_pixels(image: Image, blend_file: Path) -> str:
    """Paint that exists only in memory is not saved with a .blend file."""
    pixels = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(pixels)
    path = blend_file.with_name(f"{blend_file.stem}-{image.session_uid}.npy")
    np.save(path, pixels)
    return str(path)


def _signature(feed: Feed) -> int:
    """A number that changes when the copy would give other pixels on the same frame."""
    groups = {n.node_tree for n in _all_nodes(feed) if n.type == "GROUP" and n.node_tree}
    links = [
        (link.from_socket, link.to_socket) for g in groups for link in g.links if link.is_valid
    ]
    values = [
        [(_address(source), _address(target)) for source, target in (*feed.pairs, *links)],
        [[link.is_muted for link in tree.links] for tree in groups],
        [(_values(node), _socket_values(node)) for node in _all_nodes(feed)],
        [(image.filepath, image.is_dirty) for image in _images(feed)],
        camera.framing(feed.scene),
    ]
    return hash(repr(values))


def _socket_values(node: Node) -> list[Any]:
    sockets = (*node.inputs, *node.outputs)
    return [_plain(getattr(socket, "default_value", None), 0) for socket in sockets]


def _values(struct: bpy_struct, depth: int = 4) -> list[Any]:
    ignored = _IGNORED | _LOOKS if isinstance(struct, Node) else _IGNORED
    names = (p.identifier for p in struct.bl_rna.properties if p.identifier not in ignored)
    return [_plain(getattr(struct, name), depth) for name in names]


def _plain(value: Any, depth: int) -> Any:
    if isinstance(value, ID):
        return None if isinstance(value, NodeTree) else STATE.edits.revision(value)
    if isinstance(value, bpy_struct):  # a curve's point lies three levels down
        return _values(value, depth - 1) if depth else None
    if isinstance(value, str | set) or not hasattr(value, "__len__"):
        return value
    return [_plain(item, depth) for item in value]
