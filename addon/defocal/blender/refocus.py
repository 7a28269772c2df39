"""Between renders, keeps each node's result in step with its settings, off the main thread."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
from bpy.types import Node, NodeTree, Scene

from ..errors import DefocalError
from . import camera, edits, graph, group, kept, scratch, settings, shot, status
from .graph import Feed
from .shot import Passes, Picture
from .status import Order

SETTLE = 0.3  # seconds without a change before the full size is started, as it cannot be stopped

# One thread each, so that a preview never waits for a full-size picture that is out of date.
_threads = {size: ThreadPoolExecutor(1, "defocal") for size in ("preview", "full")}


@dataclass
class _Task:
    order: Order
    future: Future[tuple[Passes, Picture]]


@dataclass
class _Wish:
    order: Order
    since: float
    failed: bool = False


_wishes: dict[int, _Wish] = {}  # by group
_tasks: dict[tuple[int, str], _Task] = {}
_checks: dict[tuple[Path | None, str], Future[object]] = {}  # whether each model opens


class _Idle(Exception):
    """There is nothing to refocus, for the reason given."""


def update(edited: bool) -> bool:
    """Show what has been finished and start what is due. Says whether work remains."""
    trees = {tree.session_uid: tree for tree in bpy.data.node_groups if group.is_group(tree)}
    for (key, size), task in list(_tasks.items()):
        if task.future.done():
            del _tasks[key, size]
            _collect(trees.get(key), _wishes.get(key), task, size)
    if edited:
        _reconsider(trees)
    for tree in trees.values():
        if (passes := status.of(tree).passes) and passes.rendered:
            group.show_only_for(tree, passes.data_window.width)
    waiting = [_start(trees[key], wish) for key, wish in _wishes.items() if key in trees]
    return any(waiting) or bool(_tasks)


def abandon() -> None:
    """Drop all work, as a render or another file makes it pointless."""
    for task in _tasks.values():
        if not task.future.cancel():
            task.future.add_done_callback(_discard)
    _tasks.clear()
    _wishes.clear()
    _checks.clear()


def _reconsider(trees: dict[int, NodeTree]) -> None:
    """Work out what each node should show now."""
    # A tree that several scenes share follows the one being looked at.
    scenes = sorted(bpy.data.scenes, key=lambda scene: scene == bpy.context.scene)
    placed = {n.node_tree: (scene, n) for scene in scenes for n in graph.defocal_nodes(scene)}
    for key, tree in trees.items():
        if (key, "preview") in _tasks:  # while a slider is dragged, one preview at a time
            edits.note()
            continue
        try:
            if tree not in placed:
                raise _Idle("The node must be at the top level of the scene's compositor")
            order = _order(*placed[tree])
        except Exception as error:
            _wishes.pop(key, None)
            if isinstance(error, _Idle):
                status.withdraw(tree, hint=str(error))
            else:
                status.withdraw(tree, error=shot.explain(error))
            continue
        if key not in _wishes or _wishes[key].order != order:
            _wishes[key] = _Wish(order, time.monotonic())
        picture = status.of(tree).picture
        if picture is None:
            group.hide(tree)
        elif group.shown(tree) != picture.path:  # after a save or an undo
            group.show(tree, picture.path, picture.scale)
    status.forget_all_but(set(trees))
    if not placed:
        kept.drop_all()


def _order(scene: Scene, node: Node) -> Order:
    tree, feed = node.node_tree, Feed(scene, node)
    if node not in graph.used_nodes(scene, viewers=True):
        raise _Idle("The node is muted, leads to no output, or its view layer is not rendered")
    feed.check()
    taken_with = camera.read_camera(scene, feed.camera_scene.camera)
    taken = camera.make_shot(taken_with, camera.read_node(tree), tree)
    renders = [render for layer in feed.layers if (render := kept.find(layer.scene))]
    if len(renders) < len(feed.layers):
        _check_model(tree)
        raise _Idle("Render once, then refocus")

    now, frame = status.of(tree), renders[0].frame if renders else scene.frame_current
    now.hint = ""
    if frame != scene.frame_current:
        # The compositor still shows the rendered frame, so another frame's lens must not reach it.
        now.hint = f"Go to frame {frame}, the last one rendered, to refocus"
        if now.order is None:
            raise _Idle(now.hint)
        taken = now.order.shot
    return Order(status.source_of(feed, frame), replace(taken, focus_view=tree.defocal.focus_view))


def _start(tree: NodeTree, wish: _Wish) -> bool:
    """The preview first, then the full size. Says whether the wish is still unfilled."""
    key, now = tree.session_uid, status.of(tree)
    if wish.failed or (now.order == wish.order and not now.is_preview):
        return False
    size = "full" if now.order == wish.order else "preview"
    if (key, size) not in _tasks and (size == "preview" or time.monotonic() > wish.since + SETTLE):
        passes = now.passes if now.order and now.order.source == wish.order.source else None
        future = _threads[size].submit(_make, wish.order, passes, size == "preview")
        _tasks[key, size] = _Task(wish.order, future)
    return True


def _check_model(tree: NodeTree) -> None:
    """Say before the first render, not after it, if the model cannot run."""
    choice = camera.model_path(tree), settings.device()
    if choice not in _checks:
        _checks[choice] = _threads["full"].submit(shot.load_model, *choice)
    if _checks[choice].done() and (error := _checks[choice].exception()):
        raise DefocalError(shot.explain(error))


def _make(order: Order, passes: Passes | None, preview: bool) -> tuple[Passes, Picture]:
    passes = passes or order.source.read()
    return passes, shot.develop(passes, order.shot, scratch.new_path(".exr"), preview)


def _collect(tree: NodeTree | None, wish: _Wish | None, task: _Task, size: str) -> None:
    if tree is None or wish is None or wish.order != task.order:
        _discard(task.future)
        return
    try:
        passes, picture = task.future.result()
    except Exception as error:
        wish.failed = True
        status.withdraw(tree, error=shot.explain(error))
    else:
        status.present(tree, task.order, passes, picture, size == "preview" and passes.step > 1)


def _discard(future: Future[tuple[Passes, Picture]]) -> None:
    if future.exception() is None:
        scratch.discard(future.result()[1].path)
