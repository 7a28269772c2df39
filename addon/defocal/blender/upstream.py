"""Evaluates the nodes that come before a Defocal node.

Python cannot read a socket's pixels. So those nodes are copied to a small .blend file, and a second
Blender composites them from the kept passes.
"""

import json
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Image, Node, NodeSocket, NodeTree, bpy_struct

from ..errors import DefocalError
from ..picture import Window
from . import edits, graph, kept, processes, scratch, versions
from .graph import Feed
from .kept import Framing, Kept
from .shot import Passes

# Both as in upstream_worker.py.
REPLY = "defocal-reply "
MARK = "defocal_job"

_LOOKS = {prop.identifier for prop in bpy.types.Node.bl_rna.properties} - {"mute", "name"}
_IGNORED = {"rna_type", "select", "frame_current", "interface", "entries"}

_exports: dict[int, tuple[int, Path]] = {}  # by group: the signature and file of its last copy
_worker: subprocess.Popen[str] | None = None
_busy = threading.Lock()


@dataclass(frozen=True)
class UpstreamSource:
    job: Path  # the copied nodes; the file beside it, in JSON, holds their links
    frame: int
    renders: tuple[tuple[str, Kept], ...]  # by scene name
    masked: bool
    command: tuple[str, ...]

    def read(self) -> Passes:
        from .. import exr

        out = scratch.new_path()
        renders = {name: _uncropped(render, out) for name, render in self.renders}
        try:
            request = {"job": self.job, "frame": self.frame, "renders": renders, "out": out}
            files = _ask(self.command, request)
            parts = exr.read(next(out.parent.glob(f"{out.name}*.exr")))
        finally:
            for leftover in out.parent.glob(f"{out.name}*"):
                scratch.discard(leftover)

        planes = kept.all_planes(parts)
        data, display = _windows([] if self.renders else files, *parts[0].data_window[2:])
        window, frame_width = data, float(display.width)
        if self.renders:
            framing = self.renders[0][1].framing
            frame_width *= framing.size[0] / framing.output.width
            window = framing.window if data == framing.output else data
        rgba, depth, part = kept.stack_rgba(planes, "Image"), planes["Depth.V"], window.within(data)
        mask = planes["Mask.V"][part] if self.masked else None
        return Passes(
            rgba[part], depth[part], mask, frame_width, window, data, display, bool(self.renders)
        )


def source(feed: Feed, frame: int) -> UpstreamSource:
    renders = {layer.scene.name_full: kept.require(layer) for layer in feed.layers}
    key, signature = feed.node.node_tree.session_uid, _signature(feed)
    if key not in _exports or _exports[key][0] != signature:
        job = _export(feed)
        forget(key)
        _exports[key] = signature, job
    command = processes.blender_command(Path(__file__).with_name("upstream_worker.py"))
    masked = feed.inputs["Mask"] is not None
    return UpstreamSource(_exports[key][1], frame, tuple(renders.items()), masked, tuple(command))


def forget(key: int | None = None) -> None:
    """Delete the copy made for one group, or all of them."""
    for _, job in [_exports.pop(k) for k in list(_exports) if key in (None, k)]:
        for path in job.parent.glob(f"{job.stem}*"):
            scratch.discard(path)


def stop() -> None:
    """End the second Blender. It starts again when it is next needed."""
    global _worker
    worker, _worker = _worker, None
    if worker is not None:
        worker.kill()
        worker.wait()


def _ask(command: tuple[str, ...], request: dict[str, Any]) -> list[str]:
    global _worker
    with _busy:
        if _worker is None or _worker.poll() is not None:
            _worker = processes.start(command, processes.blender_environment(), subprocess.PIPE)
        worker = _worker
        assert worker.stdin and worker.stdout
        print(json.dumps(request, default=str), file=worker.stdin, flush=True)
        line = ""
        for line in worker.stdout:
            if REPLY in line:
                reply = json.loads(line.partition(REPLY)[2])
                if "problem" in reply:
                    raise DefocalError(reply["problem"])
                return reply["files"]
    raise DefocalError(f"the Blender that runs the nodes before this one stopped: {line.strip()}")


def _windows(files: list[str], width: int, height: int) -> tuple[Window, Window]:
    """The data and display windows of the source, which a File Output node forgets."""
    import OpenEXR

    for path in (name for name in files if name.lower().endswith(".exr")):
        header = OpenEXR.File(path, header_only=True).parts[0].header
        data, display = (
            Window(*map(int, (*low, *(high - low + 1))))
            for low, high in (header["dataWindow"], header["displayWindow"])
        )
        if data[2:] == (width, height):
            return data, display
    return Window(0, 0, width, height), Window(0, 0, width, height)


def _uncropped(render: Kept, stem: Path) -> Path:
    """The render as the compositor sees it: the cache holds only the border."""
    from .. import exr

    framing: Framing = render.framing
    if framing.window == framing.output:
        return render.path
    whole: Window = framing.output
    parts = [
        replace(
            part,
            channels={n: framing.window.moved(plane, whole) for n, plane in part.channels.items()},
            data_window=whole,
            display_window=whole,
        )
        for part in exr.read(render.path)
    ]
    path = stem.with_name(f"{stem.name}{render.path.stem}.padded")
    exr.write(path, parts, "none")
    return path


def _export(feed: Feed) -> Path:
    job = scratch.new_path(".blend")
    readers = {node.name: layer for node in feed.nodes if (layer := feed.layer_of(node))}
    unsaved = {image for image in _images(feed) if image.is_dirty}
    notes = {
        "node": feed.node.name,
        "readers": {name: (at.scene.name_full, at.name) for name, at in readers.items()},
        "mattes": {n.name: n.layer_name for n in feed.nodes if n.type == "CRYPTOMATTE_V2"},
        "links": [(*_address(source), *_address(target)) for source, target in feed.pairs],
        "unsaved": {image.name: _save_pixels(image, job) for image in unsaved},
    }
    job.with_suffix(".json").write_text(json.dumps(notes), encoding="utf-8")

    scene, tree = versions.copy_compositor(feed.scene, feed.node.id_data)
    try:
        scene[MARK] = True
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
        bpy.data.libraries.write(str(job), {scene}, path_remap="ABSOLUTE", fake_user=True)
    finally:
        bpy.data.batch_remove([scene] if tree.is_embedded_data else [scene, tree])
        versions.synchronise_layers()
    return job


def _address(socket: NodeSocket) -> tuple[str, str, str]:
    return socket.node.name, socket.identifier, socket.name


def _all_nodes(feed: Feed) -> Iterator[Node]:
    for node in feed.nodes:
        yield node
        yield from graph.nested_nodes(node)


def _images(feed: Feed) -> set[Image]:
    return {image for node in _all_nodes(feed) if (image := getattr(node, "image", None))}


def _save_pixels(image: Image, job: Path) -> str:
    """Paint that exists only in memory is not saved with a .blend file."""
    pixels = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(pixels)
    path = job.with_name(f"{job.stem}-{image.session_uid}.npy")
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
        Framing.of(feed.scene),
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
        return None if isinstance(value, NodeTree) else edits.revision(value)
    if isinstance(value, bpy_struct):  # a curve's point lies three levels down
        return _values(value, depth - 1) if depth else None
    if isinstance(value, str | set) or not hasattr(value, "__len__"):
        return value
    return [_plain(item, depth) for item in value]
