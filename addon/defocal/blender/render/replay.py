"""A render whose passes come from the cache, so that nothing is path traced.

For its length the scenes get an engine that only loads them. All the rest is an ordinary render:
the node, the compositor, the output formats, the progress bar and Esc.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import bpy
from bpy.types import RenderEngine, Scene, ViewLayer

from ...errors import DefocalError
from ...worker.specs import RenderedFrame
from .. import temporary, versions
from ..node import graph
from ..results import render_result
from ..state import STATE
from ..windows import running_operators

ENGINE = "DEFOCAL_REPLAY"

_CHANNEL_ORDER = "RGBArgbaXYZWUV"
_SOCKET_CHANNELS = {"RGBA": "RGBA", "VECTOR": "XYZ", "VALUE": "X"}


class Replay:
    def __init__(self, scene: Scene, frames: Sequence[int], as_written: bool) -> None:
        """Refuses, before anything is changed, unless every frame can be replayed."""
        self._scene = scene
        self._sources = _sources(scene)
        self.frames = {frame: STATE.cache.find(scene, frame, as_written) for frame in frames}
        self.error = ""  # of the render, once it has ended
        self.finish: Callable[[], None] = lambda: None  # for when all of it has been written
        scenes = {each for each, _ in self._sources}
        missing = [frame for frame, renders in self.frames.items() if scenes - renders.keys()]
        if missing:
            raise DefocalError(
                f"{_listed(missing)} not in the cache: render first, or raise the cache's limit"
            )
        for frame, renders in self.frames.items():
            if obstacle := render_result.obstacle(scene, renders):
                raise DefocalError(f"frame {frame} {obstacle}: render again")
        if not STATE.worker.poll().done:
            STATE.worker.stop()  # sooner than waiting for it
        first = self.frames[frames[0]]
        self._passes = {each: _describe(render)[0] for each, render in first.items()}
        for each, layer in self._sources:
            self._check(each, layer, self._passes[each])

    def start(self, settings: Mapping[str, Any], **options: bool) -> None:
        """Render with temporary `settings`: in a window, without waiting for it."""
        scene, STATE.file.replay = self._scene, self
        # The interface is locked so that no file is saved, and no undo step taken, in this state.
        temporary.borrow(scene, {"render.use_lock_interface": True, **settings})
        for each in self._passes:
            # Blender would draw Grease Pencil again, over the passes that have it.
            layers = {f"{it.path_from_id()}.use_grease_pencil": False for it in each.view_layers}
            temporary.borrow(each, {"render.engine": ENGINE, **layers})
        context = "EXEC_DEFAULT" if bpy.app.background else "INVOKE_DEFAULT"
        try:
            bpy.ops.render.render(context, scene=scene.name, **options)
        finally:
            # Blender remembers this option when the render ends, and the next F12 would have it.
            for each in running_operators("RENDER_OT_render"):
                each.properties.write_still = False
            if not bpy.app.is_job_running("RENDER"):
                temporary.give_all_back()
                STATE.file.replay = None
        if self.error:
            raise DefocalError(self.error)

    def mute_file_outputs(self) -> None:
        """So that saving one picture overwrites no frame of a sequence."""
        for tree in versions.compositor_trees(self._scene):
            nodes = [inner for node in tree.nodes for inner in (node, *graph.nested_nodes(node))]
            for node in nodes:
                if node.type == "OUTPUT_FILE":
                    temporary.borrow(node.id_data, {f"{node.path_from_id()}.mute": True})
        for node in graph.defocal_nodes(self._scene):
            temporary.borrow(node.node_tree, {"defocal.views_path": ""})

    def register_passes(self, engine: RenderEngine, scene: Scene, layer: ViewLayer) -> None:
        """The kept passes, and whatever else is linked, so that Blender drops no link."""
        kept = self._passes.get(scene.original, {}).get(layer.name, {"Combined": "RGBA"})
        for name, channels in (self._linked(scene.original, layer.name) | kept).items():
            kind = "VALUE" if len(channels) == 1 else "COLOR" if channels[0] in "Rr" else "VECTOR"
            engine.register_pass(scene, layer, name, len(channels), channels, kind)

    def load(self, engine: RenderEngine, scene: Scene, layer: str, frame: int) -> None:
        """Stand in for the path tracing of one view layer."""
        render = self.frames[frame].get(scene)
        if render is None or layer not in self._passes[scene]:
            return  # turned on since, and not read by the compositor
        passes, notes = _describe(render, engine.test_break)
        self._check(scene, layer, passes)
        result = engine.begin_result(0, 0, *render.framing.border[2:], layer=layer)
        result.load_from_file(str(render.path))
        engine.end_result(result)
        for name, text in notes.items():
            if name.startswith(f"cycles.{layer}.") or _is_matte_of(layer, name, notes):
                engine.get_result().stamp_data_add_field(name, text)

    def _linked(self, scene: Scene, layer: str) -> dict[str, str]:
        return self._sources.get((scene, layer), {})

    def _check(self, scene: Scene, layer: str, passes: Mapping[str, Mapping[str, str]]) -> None:
        if not scene.view_layers[layer].use:
            return
        for name in {"Combined", *self._linked(scene, layer)} - passes.get(layer, {}).keys():
            raise DefocalError(f'the kept passes lack {name} of "{layer}": render again')


def _sources(scene: Scene) -> dict[tuple[Scene, str], dict[str, str]]:
    """Each view layer that the compositor names, and the channels of its linked passes."""
    sources: dict[tuple[Scene, str], dict[str, str]] = {}
    for tree in versions.compositor_trees(scene):
        for node in tree.nodes:
            if layer := not node.mute and graph.layer_of(scene, node):
                linked = sources.setdefault((layer.scene, layer.name), {})
                for socket in node.outputs[2:] if node.type == "R_LAYERS" else ():
                    if socket.is_linked and socket.enabled:
                        linked[socket.name] = _SOCKET_CHANNELS[socket.type]
    return sources


def _describe(
    render: RenderedFrame, is_cancelled: Callable[[], bool] = lambda: False
) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """The channels of each pass of each view layer, and the renderer's notes."""
    call = STATE.worker.ask("describe_passes", {"path": render.path})
    found = STATE.worker.wait(call, is_cancelled)
    passes: dict[str, dict[str, str]] = {}
    for full_name in sorted(found["channels"], key=lambda name: _CHANNEL_ORDER.find(name[-1])):
        layer, name, channel = full_name.rsplit(".", 2)
        known = passes.setdefault(layer, {})
        known[name] = known.get(name, "") + channel
    return passes, found["notes"]


def _is_matte_of(layer: str, name: str, notes: Mapping[str, str]) -> bool:
    """Each Cryptomatte has four notes, and one of them names it after its view layer."""
    return notes.get(f"{name.rpartition('/')[0]}/name", "").rpartition(".")[0] == layer


def _listed(frames: Sequence[int]) -> str:
    if len(frames) == 1:
        return f"frame {frames[0]} is"
    return f"{len(frames)} frames, from {frames[0]} to {frames[-1]}, are"
