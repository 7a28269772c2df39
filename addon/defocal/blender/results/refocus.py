"""Between renders, keeps each node's result in step with its settings and the current frame."""

import time
from dataclasses import dataclass
from pathlib import Path

import bpy
from bpy.types import Node, NodeTree, Scene

from ...errors import DefocalError
from ...worker.client import Call
from ...worker.messages import decode, explain
from ...worker.specs import Picture, PictureSpec
from ..node import camera, graph, group
from ..node.graph import Feed
from ..state import STATE
from . import render_result, status, upstream
from .sources import present_optics, source_of

SETTLE = 0.2  # seconds without a change before the full size is started
PREVIEW_PIXELS = 480 * 270


@dataclass(frozen=True)
class Task:
    key: int  # of the node's group
    spec: PictureSpec
    folder: Path
    call: Call
    may_be_preview: bool


class _Idle(Exception):
    """There is nothing to refocus, for the reason given."""


class _Hold(Exception):
    """The node keeps the picture that it has, for the reason given."""


def update(edited: bool) -> bool:
    """Show what has been finished and start what is due. Says whether work remains."""
    # A tree that several scenes share follows the one being looked at.
    scenes = sorted(bpy.data.scenes, key=lambda scene: scene == bpy.context.scene)
    placed = {n.node_tree.session_uid: (s, n) for s in scenes for n in graph.defocal_nodes(s)}
    STATE.worker.poll()
    if task := STATE.file.task:
        _follow(task, placed.get(task.key))
    if edited and (task := STATE.file.task) and task.may_be_preview:
        STATE.edits.note()  # while a slider is dragged, each preview gets to finish
    elif edited:
        _reconsider(placed)
    due = [key for key, now in STATE.file.statuses.items() if now.is_due and key in placed]
    if (task := STATE.file.task) and task.spec != STATE.file.statuses[task.key].wanted:
        abandon()
    if due and not STATE.file.task:
        _start(due[0])
    for key, (_, node) in placed.items():
        now = STATE.file.statuses.get(key)
        if now and now.picture and now.spec and now.spec.source.renders:
            group.show_only_for(node.node_tree, now.picture.width)
    return bool(due) or not STATE.worker.poll().done


def abandon() -> None:
    """Drop the work under way, which an edit or a render has made pointless."""
    task, STATE.file.task = STATE.file.task, None
    if task is not None:
        STATE.worker.cancel()
        if now := STATE.file.statuses.get(task.key):
            now.progress = None


def _reconsider(placed: dict[int, tuple[Scene, Node]]) -> None:
    """Work out what each node should show now."""
    trees = {tree.session_uid: tree for tree in bpy.data.node_groups if group.is_group(tree)}
    for key, tree in trees.items():
        now = status.of(tree)
        wanted: PictureSpec | None
        try:
            if key not in placed:
                raise _Idle("The node must be at the top level of the scene's compositor")
            wanted, now.hint = _spec(*placed[key]), ""
        except _Hold as reason:
            wanted, now.hint = now.spec, str(reason)
        except _Idle as reason:
            status.withdraw(tree, hint=str(reason))
            continue
        except Exception as error:
            status.withdraw(tree, error=explain(error))
            continue
        if wanted != now.wanted:
            now.wanted, now.wanted_since, now.error = wanted, time.monotonic(), ""
        if not now.is_due:
            now.preview = now.previewed = None
        if now.picture is None:
            group.hide(tree)
        elif group.shown(tree) != now.picture.path:  # after a save or an undo
            group.show(tree, now.picture.path, now.picture.radius_path)
    for key in STATE.file.statuses.keys() - trees.keys():
        if STATE.file.task and STATE.file.task.key == key:
            abandon()
        del STATE.file.statuses[key]
        upstream.forget(key)
        status.sweep()


def _spec(scene: Scene, node: Node) -> PictureSpec:
    tree, feed, frame = node.node_tree, Feed(scene, node), scene.frame_current
    if node not in graph.used_nodes(scene, viewers=True):
        raise _Idle("The node is muted, leads to no output, or its view layer is not rendered")
    feed.check()
    renders = STATE.cache.find(scene, frame) if feed.layers else {}
    optics = present_optics(feed, renders)

    # Blender goes on showing the frame that it has, so another frame's lens must not reach that.
    shown = status.of(tree).spec
    holds = shown is not None and shown.source.frame != frame
    pause = _Hold if holds else _Idle
    still = f" The picture is of frame {shown.source.frame}." if shown and holds else ""
    if any(layer.scene not in renders for layer in feed.layers):
        _check_model(tree)
        raise pause(f"Render once to refocus frame {frame}.{still}")
    if not render_result.holds(renders):
        if obstacle := render_result.obstacle(scene, renders):
            raise pause(f"Frame {frame} {obstacle}.{still}")
        if not render_result.is_watched(scene):
            raise pause(f"Stop playback and show the render to refocus frame {frame}.{still}")
    return PictureSpec(source_of(feed, frame, renders), optics)


def _check_model(tree: NodeTree) -> None:
    """Say before the first render, not after it, if the model cannot run."""
    choice, checks = camera.model_choice(tree), STATE.file.model_checks
    call = checks.get(choice)
    if (call is None or call.cancelled) and STATE.worker.poll().done:
        call = checks[choice] = STATE.worker.ask("open_model", {"choice": choice})
    if call is None or not call.done or call.cancelled:
        STATE.edits.note()  # so that this is asked again
    elif call.error:
        raise DefocalError(call.error)


def _start(key: int) -> None:
    """The preview first, then the full size."""
    now = STATE.file.statuses[key]
    first = now.previewed != now.wanted
    if now.wanted and (first or time.monotonic() > now.wanted_since + SETTLE):
        folder = status.new_folder()
        arguments = {"spec": now.wanted, "folder": folder, "most_pixels": PREVIEW_PIXELS * first}
        call = STATE.worker.ask("make_picture", arguments)
        STATE.file.task = Task(key, now.wanted, folder, call, first)


def _follow(task: Task, place: tuple[Scene, Node] | None) -> None:
    now = STATE.file.statuses[task.key]
    if place is None or task.call.cancelled or task.spec != now.wanted:
        return abandon()
    now.progress = 0.0 if task.may_be_preview else task.call.progress or 0.0
    if not task.call.done:
        return None
    scene, tree = place[0], place[1].node_tree
    try:
        if task.call.error:
            raise DefocalError(task.call.error)
        picture = decode(Picture, task.call.result)
        if not _load_passes(scene, task.spec, picture):
            return None
        _show(tree, task.spec, picture)
    except Exception as error:
        status.withdraw(tree, error=explain(error))
        status.of(tree).wanted = task.spec  # and not again, until something changes
    return abandon()


def _load_passes(scene: Scene, spec: PictureSpec, picture: Picture) -> bool:
    """Have the Render Result hold the picture's frame. False means that this must wait."""
    renders = STATE.cache.find(scene, spec.source.frame) if spec.source.renders else {}
    # The lens in the Render Result's Note is about to become untrue, and loading drops it.
    outdated = not picture.is_preview and scene.session_uid in STATE.file.noted
    if render_result.obstacle(scene, renders) or (render_result.holds(renders) and not outdated):
        return True
    if bpy.app.is_job_running("COMPOSITE"):  # it may be reading what is about to be replaced
        return False
    render_result.load(scene, renders)
    return True


def _show(tree: NodeTree, spec: PictureSpec, picture: Picture) -> None:
    now = status.of(tree)
    if not picture.is_preview:
        return status.present({tree: (spec, picture)})
    if now.spec and now.spec.source.frame != spec.source.frame:
        group.hide(tree)
        now.spec = now.picture = None
    now.preview, now.previewed = picture, spec
    return status.sweep()
