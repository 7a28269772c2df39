"""One render of one scene, from its first frame to its last."""

import atexit
import os
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.types import Depsgraph, NodeTree, Object, RenderEngine, Scene

from .. import lens_record
from ..errors import DefocalError
from . import (
    camera,
    graph,
    group,
    kept,
    loans,
    main_thread,
    scratch,
    shot,
    status,
    upstream,
    versions,
)
from .camera import CameraState, NodeState
from .graph import Feed, Layer
from .hook import Hook
from .kept import Framing, Kept
from .status import Order

_NOTE = ("render.use_stamp_note", "render.stamp_note_text")
_SKIPPED = (
    "Blender skips Defocal when it renders a single layer: render the whole scene, "
    "and leave layers out with their Use for Rendering"
)


class Session:
    """Made on the main thread. Its methods run on the render's thread unless they say otherwise."""

    def __init__(self, scene: Scene, camera_override: Object | None = None) -> None:
        self.scene, self.camera_override = scene, camera_override
        self.error = ""
        self.groups: list[NodeTree] = []
        self.scenes: set[Scene] = set()  # whose cameras give a lens
        self.use_dof: dict[Layer, bool] = {}  # what these layers are rendered with
        self.hook: Hook | None = None
        self.touched: set[bpy.types.Camera] = set()
        self.cache = scratch.new_path()
        self.users_cache = bpy.context.preferences.filepaths.render_cache_directory
        self.rendering: Scene | None = None  # whose cache file comes next
        self.blurred: set[str] = set()  # its layers that have the camera's own depth of field
        self.cameras: dict[Scene, CameraState] = {}
        self.nodes: dict[NodeTree, NodeState] = {}
        self.before: object = None
        self.developed = False
        self.frame = scene.frame_current
        self.frame_started = time.time()

    def begin(self) -> None:
        """On the main thread."""
        scene = self.scene
        graph.separate_duplicates()
        camera.forget_images()
        upstream.forget()
        for node in graph.defocal_nodes(scene):
            status.withdraw(node.node_tree)
        used = graph.used_nodes(scene)
        feeds = [Feed(scene, node) for node in used if group.is_node(node)]
        if not used:
            return
        own_lens = scene.render.use_single_layer and all(map(_is_plain, feeds))
        self.use_dof = {layer: own_lens for feed in feeds for layer in feed.picture_layers}
        if own_lens and feeds:
            return  # Blender will skip the hook, so the renderer's own lens stands in

        self.groups = [feed.node.node_tree for feed in feeds]
        self.scenes = {feed.camera_scene for feed in feeds}
        cameras = [c for each in self.scenes for c in camera.scene_cameras(each)]
        self.hook = Hook(
            scene, self, [*self.groups, *cameras, *filter(None, [self.camera_override])]
        )
        for tree in self.groups:
            group.show(tree, scratch.new_path(".exr"))  # no file yet, so never a stale one
        self.cache.mkdir()
        loans.borrow(scene, "render.use_render_cache", True)
        _set_cache_directory(str(self.cache))
        if _others_change_frames():
            # Blender copies a camera afresh after such a handler edits it, undoing `on_frame`.
            for each in {layer.scene for layer in self.use_dof}:
                for lender in camera.scene_cameras(each):
                    loans.borrow(lender.data, "dof.use_dof", False)

    def start_frame(self) -> None:
        self.frame, self.frame_started = self.scene.frame_current, time.time()
        self.cameras, self.nodes, self.developed = {}, {}, False
        for layer in self.use_dof:
            kept.drop(layer.scene)
        if self.hook:
            self.before = self._unevaluated()
            self.hook.arm()

    def on_frame(self, scene: Scene, depsgraph: Depsgraph) -> None:
        """A view layer is about to be rendered, or has stepped through its motion blur."""
        if self.hook and scene == self.hook.caller:
            return
        if scene != self.rendering:
            self._keep_cache()
            kept.drop(scene)
            self.rendering = scene
        layer = Layer(scene, depsgraph.view_layer.name)
        for each in {*camera.scene_cameras(scene), self._camera(scene)}:
            if each is None or each.type != "CAMERA":
                continue
            evaluated = each.evaluated_get(depsgraph)
            if not evaluated.is_evaluated:
                continue
            # Only the render's private copy changes, so there is nothing to restore.
            dof = evaluated.data.dof
            on_loan = loans.users_value(each.data, "dof.use_dof") != each.data.dof.use_dof
            wanted = self.use_dof.get(layer, dof.use_dof or on_loan)
            if dof.use_dof != wanted:
                dof.use_dof = wanted
                self.touched.add(each.data)
            if wanted and each == self._camera(scene):
                self.blurred.add(layer.name)
        self._read(depsgraph, self.scenes & {scene})

    def needs_depsgraph(self) -> bool:
        if self._unevaluated() != self.before:  # edited after the scene was evaluated
            self.cameras, self.nodes = {}, {}
        return len(self.cameras) < len(self.scenes) or len(self.nodes) < len(self.groups)

    def read_depsgraph(self, depsgraph: Depsgraph) -> None:
        self._read(depsgraph, self.scenes)

    def develop(self, engine: RenderEngine) -> None:
        """Blender would swallow an exception here and write the frame, so none may escape."""
        try:
            self._keep_cache()
            engine.update_stats("", "Defocal")
            orders = main_thread.call(self._orders)
            for tree, order in orders.items():
                self._fill(tree, order)
            main_thread.call(lambda: self._record(list(orders.values())))
            self.developed = True
        except Exception as error:
            self.fail(shot.explain(error))
            assert self.hook
            main_thread.call(self.hook.cancel_render)

    def end_frame(self) -> None:
        """The frame has been written, if it was to be."""
        if self.developed:
            main_thread.call(self._between_frames)
        elif self.hook or self.error:
            wrong = self._written_files()
            for path in wrong:
                scratch.discard(path)
            # In a window, with nothing written, refocusing fills the picture in a moment later.
            if not self.error and (wrong or bpy.app.background):
                self.fail(_SKIPPED)

    def end(self) -> None:
        """On the main thread, also after a cancel or an error."""
        for data in self.touched:
            data.update_tag()  # persistent data would keep our edit for the next render
        if self.hook is None:
            return
        _set_cache_directory(self.users_cache)
        self._keep_cache()
        shutil.rmtree(self.cache, ignore_errors=True)
        for node in graph.defocal_nodes(self.scene):
            if self.error or not self.developed:
                status.withdraw(node.node_tree, self.error)

    def fail(self, message: str) -> None:
        self.error = message
        print(f"Defocal: error: frame {self.frame}: {message}", file=sys.stderr, flush=True)
        if bpy.app.background:
            atexit.unregister(exit_as_failed)
            atexit.register(exit_as_failed)

    def _between_frames(self) -> None:
        loans.give_back(self.scene, *_NOTE)
        versions.synchronise_layers()  # the user may be editing meanwhile

    def _fill(self, tree: NodeTree, order: Order) -> None:
        passes = order.source.read()
        picture = shot.develop(passes, order.shot, scratch.new_path(".exr"))
        main_thread.call(lambda: status.present(tree, order, passes, picture))

    def _orders(self) -> dict[NodeTree, Order]:
        orders = {}
        for node in graph.used_nodes(self.scene):
            if not group.is_node(node):
                raise DefocalError(f'a Defocal node is inside the group "{node.name}": move it out')
            feed, tree = Feed(self.scene, node), node.node_tree
            source = status.source_of(feed, self.frame)
            if tree not in self.nodes or feed.camera_scene not in self.cameras:
                raise DefocalError("the node was added or relinked during the render")
            taken = camera.make_shot(self.cameras[feed.camera_scene], self.nodes[tree], tree)
            orders[tree] = Order(source, taken)
        return orders

    def _camera(self, scene: Scene) -> Object | None:
        return (scene == self.scene and self.camera_override) or scene.camera

    def _read(self, depsgraph: Depsgraph, scenes: set[Scene]) -> None:
        """The first reading of a frame counts: later ones are steps of its motion blur."""
        for scene in scenes - self.cameras.keys():
            chosen = self._camera(scene)
            self.cameras[scene] = camera.read_camera(
                self.scene, chosen and chosen.evaluated_get(depsgraph)
            )
        for tree in self.groups:
            if tree not in self.nodes and (evaluated := tree.evaluated_get(depsgraph)).is_evaluated:
                self.nodes[tree] = camera.read_node(evaluated)

    def _unevaluated(self) -> object:
        """Whatever another frame handler could change about the lens."""
        if not _others_change_frames():
            return None
        cameras = {c for scene in self.scenes for c in camera.scene_cameras(scene)}
        moving = cameras | {c.data.dof.focus_object for c in cameras} - {None}
        return (
            {c: camera.read_camera(self.scene, c) for c in cameras},
            {thing: thing.matrix_basis.copy() for thing in moving},
            [camera.read_node(tree) for tree in self.groups],
        )

    def _keep_cache(self) -> None:
        """Claim the cache file of the scene that has just been rendered."""
        scene, self.rendering, blurred, self.blurred = self.rendering, None, self.blurred, set()
        for path in self.cache.rglob("*.exr") if scene else ():
            if loans.users_value(self.scene, "render.use_render_cache"):
                theirs = Path(bpy.path.abspath(self.users_cache) or Path(bpy.app.tempdir).parent)
                theirs.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, theirs)
            moved = path.rename(scratch.new_path(".exr"))
            kept.keep(scene, Kept(moved, self.frame, Framing.of(self.scene), frozenset(blurred)))

    def _record(self, orders: list[Order]) -> None:
        """Put the lens in the frame's metadata, marked so that `apply` never blurs it twice."""
        render, lenses = self.scene.render, {order.shot.lens for order in orders}
        if len(lenses) != 1 or render.use_stamp:  # Burn Into Image would draw it
            return
        framing, own = Framing.of(self.scene), kept.find(self.scene)
        share = framing.output.width / framing.size[0]
        (lens,) = lenses
        lens = replace(
            lens,
            sensor_width=lens.sensor_width * share,
            ortho_width=lens.ortho_width and lens.ortho_width * share,
        )
        blurred = [f"{name}.Combined" for name in sorted(own.blurred_layers if own else ())]
        record = lens_record.LensRecord(lens, (lens_record.COMPOSITED, *blurred)).to_text()
        note = f"{render.stamp_note_text} {record}" if render.use_stamp_note else record
        if len(note.encode()) <= 766:  # the most that a note holds
            for path, value in zip(_NOTE, (True, note), strict=True):
                loans.borrow(self.scene, path, value)

    def _written_files(self) -> list[Path]:
        render = self.scene.render
        still = bpy.path.abspath(render.filepath)
        names = {render.frame_path(frame=self.frame), still + render.file_extension, still}
        # A file's clock may lag by a tick of the kernel's.
        since = self.frame_started - 0.01
        return [p for p in map(Path, names) if p.is_file() and p.stat().st_mtime >= since]


def exit_as_failed() -> None:
    """A script carries on after a cancelled render, but a farm must learn of the missing frame."""
    upstream.stop()
    scratch.clear()
    sys.stdout.flush()
    os._exit(1)


def _is_plain(feed: Feed) -> bool:
    """Whether the camera's own lens would give the same picture as the node."""
    tree = feed.node.node_tree
    return (
        bool(feed.picture_layers)
        and feed.inputs.get("Mask") is None
        and tree.defocal.aperture_image is None
        and tree.animation_data is None
        and camera.read_node(tree) == NodeState({}, 1.0, 1.0)
    )


def _others_change_frames() -> bool:
    return len(bpy.app.handlers.frame_change_post) > 1


def _set_cache_directory(path: str) -> None:
    preferences = bpy.context.preferences
    was_dirty = preferences.is_dirty
    preferences.filepaths.render_cache_directory = path
    preferences.is_dirty = was_dirty
