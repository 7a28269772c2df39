"""One render of one scene, from its first frame to its last."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import bpy
from bpy.types import Depsgraph, NodeTree, Object, RenderEngine, Scene

from ...errors import Cancelled, DefocalError
from ...worker.messages import decode, explain
from ...worker.specs import Picture, PictureSpec, RenderedFrame
from .. import scratch, versions
from ..main_thread import stalled_for
from ..node import camera, graph, group, views, wiring
from ..node.graph import Feed, Layer
from ..results import status, upstream, views_file
from ..results.cache import Renders
from ..results.sources import source_of
from ..state import STATE
from . import checks, failures, hook, local_camera, note
from .capture import Capture
from .hook import Hook
from .lenses import Lenses
from .pinhole import Pinhole
from .view_scenes import ViewScenes

Result = TypeVar("Result")

STALL = 0.5  # seconds: a main thread that is idle this long is waiting for the render to end

_SKIPPED = (
    "Blender skips Defocal when it renders a single layer: render the whole scene, "
    "and leave layers out with their Use for Rendering"
)


class Session:
    """Its methods run on the render's thread, and only read, unless they say otherwise."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.frame = scene, scene.frame_current
        self.error = ""
        self.has_ended = False  # on the render's thread; the main one then calls `end`
        self.hook: Hook | None = None
        self.lenses = Lenses(scene)
        self._pinhole = Pinhole({})
        self._capture: Capture | None = None
        self._views: list[ViewScenes] = []
        self._sharp_layer: Layer | None = None  # what the Render window shows meanwhile
        self._replay = STATE.file.replay
        self._refusal = ""  # what is known to be wrong before the first frame
        self._doubts_cameras = self._awaits_caller = False
        self._frame_started = time.time()
        self._is_defocused = self._is_cancelled = self._is_unstored = self._is_written = False
        STATE.file.loaded.pop(scene.session_uid, None)  # even if every frame is skipped

    def begin(self, strip_camera: Object | None) -> None:
        """On the main thread."""
        scene = self.scene
        wiring.prepare_all()
        camera.forget_apertures()
        upstream.forget()
        for node in graph.defocal_nodes(scene):
            group.hide(node.node_tree)
            now = status.of(node.node_tree)
            now.hint = now.error = ""
        used = graph.used_nodes(scene)
        feeds = [Feed(scene, node) for node in used if group.is_node(node)]
        own_lens = scene.render.use_single_layer and all(map(checks.is_plain, feeds))
        self._pinhole = Pinhole({each: own_lens for f in feeds for each in f.picture_layers})
        if not used or (own_lens and feeds):
            return  # with a single layer Blender skips the hook, so the camera's lens stands in

        self.lenses = Lenses(scene, feeds)
        try:
            self.lenses.camera_override = strip_camera or self._local_camera()
            checks.check_nodes(scene)
            # The worker starts up while the first frame is path traced.
            STATE.worker.ask("open_model", {"choice": camera.model_choice(used[0].node_tree)})
        except DefocalError as error:
            self._refusal = str(error)
        self._doubts_cameras = checks.doubts_cameras(feeds, self.lenses.camera_override)
        if not (self._refusal or self._replay or scene.render.use_single_layer):
            self._add_views(feeds)
        self.hook = Hook(scene, self.lenses.datablocks())
        self._sharp_layer = next((each for f in feeds for each in f.picture_layers), None)
        if self._sharp_layer:  # the caller loads the layer of its own name from a file
            self.hook.caller.view_layers[0].name = self._sharp_layer.name
        for feed in feeds:
            nothing = status.new_folder()  # no file yet, so never a stale one
            group.show(feed.node.node_tree, nothing / "picture.exr", nothing / "radius.exr")
        self._capture = None if self._replay else Capture(scene)
        self._pinhole.borrow_cameras()

    def start_frame(self) -> None:
        self.store(written=False)
        self.frame, self._frame_started = self.scene.frame_current, time.time()
        self._is_defocused, self._awaits_caller = False, True
        STATE.file.noted.discard(self.scene.session_uid)
        self.lenses.start_frame()
        for each in self._views:
            each.start_frame()
        if self._capture:
            self._capture.start_frame(self.frame, getattr(self.lenses.camera_override, "name", ""))
        if self._refusal or self._doubts_cameras:
            STATE.main_thread.call(self._check_frame, stalled_for(STALL))
        self._is_unstored = not (self.error or self._replay)

    def on_layer(self, scene: Scene, depsgraph: Depsgraph) -> None:
        """A view layer is about to be rendered, or has stepped through its motion blur."""
        if hook.draws_nothing(scene) or self.error:
            return
        if hook.is_ours(scene):
            return self._on_view(scene, depsgraph)
        STATE.file.loaded.pop(scene.session_uid, None)
        blurred = self._pinhole.apply(scene, depsgraph, self.lenses.camera(scene))
        if self._capture:
            self._capture.on_layer(scene, depsgraph.view_layer.name, blurred)
        self.lenses.read(depsgraph, only=scene)

    def replay_layer(self, engine: RenderEngine, depsgraph: Depsgraph) -> None:
        scene, layer = depsgraph.scene.original, depsgraph.view_layer.name
        if replay := self._replay:
            self.guarded(lambda: replay.load(engine, scene, layer, self.frame))

    def before_caller(self) -> None:
        """Blender sets the caller's frame just before rendering it. At other times it only asks."""
        ours, lenses = self.hook, self.lenses
        if ours and self._awaits_caller and ours.caller.frame_current == self.frame:
            self._awaits_caller = False
            _if_main_thread_is_free(lambda: ours.use_depsgraph(lenses.need_depsgraph()))

    def defocus(self, engine: RenderEngine) -> None:
        """Give each node its picture, between the path tracing and the compositing."""

        def on_main(function: Callable[[], Result]) -> Result:
            return STATE.main_thread.call(function, engine.test_break)

        def work() -> None:
            scratch.check_room()
            if self._capture:
                self._capture.claim()
                if engine.test_break():
                    raise Cancelled
                for each in self._views:
                    each.gather(self._capture.renders)
            specs, paths = on_main(self._specs)
            if self._sharp_layer and not bpy.app.background:
                _show_sharp(engine, self._renders()[self._sharp_layer.scene])
            pictures = {tree: _picture(engine, tree, spec) for tree, spec in specs.items()}
            for path, spec in paths.items():
                views_file.save(spec, path, engine.test_break)
            on_main(lambda: self._present(specs, pictures))

        if self.hook and not self.error:
            self.guarded(work)
        if self.hook and self.error:
            self.guarded(lambda: on_main(self.stop))

    def end_frame(self) -> None:
        """The frame has been written, if it was to be."""
        if self._is_defocused:
            _if_main_thread_is_free(versions.synchronise_layers)  # others' handlers may have edited
        elif self.hook or self.error:
            was_written = failures.delete_written(self.scene, self.frame, self._frame_started)
            # In a window, with nothing written, refocusing fills the picture in a moment later.
            if not self._is_cancelled and (was_written or bpy.app.background):
                self.fail(_SKIPPED)
        if not (self.error or self._is_cancelled):
            failures.made_good(self.scene, self.frame)

    def store(self, written: bool) -> None:
        """Hand the frame's passes to the cache, once."""
        self._is_written |= written and self._is_defocused
        if self._is_unstored:
            self._is_unstored = False
            if self._capture:
                self._capture.claim()  # of a frame that was cancelled
                self._capture.drop_strays()
            is_output = written and (self._is_defocused or not self.hook)
            STATE.cache.store(self.scene, self.frame, self._renders(), is_output)

    def end(self) -> None:
        """On the main thread, also after a cancel or an error."""
        self._pinhole.end()
        if self._replay:
            if self._is_written and not self.error:
                self.guarded(self._replay.finish)
            self._replay.error = self.error
        self.guarded(lambda: self.store(written=False))
        if self._capture:
            self._capture.end()
        for scene, render in self._renders().items():
            STATE.file.loaded[scene.session_uid] = render.name
        for node in graph.defocal_nodes(self.scene):
            now = status.of(node.node_tree)
            is_shown = now.picture and now.picture.path == group.shown(node.node_tree)
            if self.error or not (self._is_defocused and is_shown):
                status.withdraw(node.node_tree, self.error)

    def fail(self, message: str) -> None:
        if not self.error:
            self.error = message
            failures.report(self.scene, self.frame, message)

    def stop(self) -> None:
        """On the main thread. Have Blender cancel the render before it writes another frame."""
        self.hook = self.hook or Hook(self.scene, ())
        self.hook.cancel_render()

    def guarded(self, work: Callable[[], object]) -> None:
        """Blender would swallow an exception and write the frame, so none may escape."""
        try:
            work()
        except Cancelled:
            self._is_cancelled = True
        except Exception as error:
            self.fail(explain(error))

    def _add_views(self, feeds: list[Feed]) -> None:
        """On the main thread."""
        override = self.lenses.camera_override
        problem = camera.read_camera(self.scene, override).problem if override else ""
        for sharing in views.sharings(feeds):
            if obstacle := sharing.obstacle or problem:
                print(f"Defocal: rendering one view: {obstacle}", flush=True)
            else:
                self._views.append(ViewScenes(self.scene, sharing, self.lenses))

    def _on_view(self, scene: Scene, depsgraph: Depsgraph) -> None:
        if self._capture:
            self._capture.on_layer(scene, depsgraph.view_layer.name, blurred=False)
        for each in self._views:
            each.on_layer(scene, depsgraph)

    def _local_camera(self) -> Object | None:
        if self._replay is None:
            is_strip = STATE.file.sessions[0] is not self
            return None if is_strip else local_camera.find(self.scene)
        own = next(iter(self._replay.frames.values())).get(self.scene)
        return bpy.data.objects.get(own.camera) if own else None

    def _renders(self) -> Renders:
        if self._replay:
            return self._replay.frames.get(self.frame, {})
        return self._capture.renders if self._capture else {}

    def _check_frame(self) -> None:
        """On the main thread. What can be refused before the path tracing is."""
        try:
            if self._refusal:
                raise DefocalError(self._refusal)
            checks.check_cameras(self.scene, self.frame, self.lenses.camera_override)
        except DefocalError:
            checks.skip_path_tracing(self.scene)
            self.stop()
            raise

    def _specs(self) -> tuple[dict[NodeTree, PictureSpec], dict[Path, PictureSpec]]:
        """On the main thread. For each node, and for each file of views that is to be saved."""
        assert self.hook
        self.hook.use_depsgraph(True)
        if self._refusal:
            raise DefocalError(self._refusal)
        feeds = checks.check_nodes(self.scene)
        specs = {
            feed.node.node_tree: PictureSpec(
                source_of(feed, self.frame, self._renders()), self.lenses.optics(feed)
            )
            for feed in feeds
        }
        paths = ((views_file.path_for(tree, self.frame), spec) for tree, spec in specs.items())
        return specs, {path: spec for path, spec in paths if path}

    def _present(
        self, specs: dict[NodeTree, PictureSpec], pictures: dict[NodeTree, Picture]
    ) -> None:
        """On the main thread."""
        status.present({tree: (spec, pictures[tree]) for tree, spec in specs.items()})
        note.record(self.scene, specs.values(), self._renders().get(self.scene))
        self._is_defocused = True


def _if_main_thread_is_free(function: Callable[[], object]) -> None:
    with suppress(Cancelled):
        STATE.main_thread.call(function, stalled_for(STALL))


def _show_sharp(engine: RenderEngine, render: RenderedFrame) -> None:
    """The Render window shows the caller's scene while the model runs, which would be blank."""
    result = engine.begin_result(0, 0, *render.framing.border[2:])
    result.layers[0].load_from_file(str(render.path))
    engine.end_result(result)


def _picture(engine: RenderEngine, tree: NodeTree, spec: PictureSpec) -> Picture:
    now = status.of(tree)
    if now.picture and now.spec == spec:  # a replay of what has just been refocused
        return now.picture
    call = STATE.worker.ask("make_picture", {"spec": spec, "folder": status.new_folder()})

    def each_turn() -> bool:
        if now.progress != (call.progress or 0.0):
            now.progress = call.progress or 0.0
            engine.update_stats("", f"Defocal: depth of field {now.progress:.0%}")
        return engine.test_break()

    try:
        return decode(Picture, STATE.worker.wait(call, each_turn))
    finally:
        now.progress = None
