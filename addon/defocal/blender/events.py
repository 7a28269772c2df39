"""Blender's handlers and the extension's one timer."""

import time
import traceback
from collections.abc import Callable
from typing import Any

import bpy
from bpy.app import handlers
from bpy.types import Depsgraph, Object, Scene

from . import (
    camera,
    edits,
    graph,
    group,
    hook,
    jobs,
    kept,
    loans,
    main_thread,
    refocus,
    scratch,
    shot,
    status,
    upstream,
    versions,
)
from .session import Session

BUSY_INTERVAL = 0.02  # seconds between ticks while something is under way
IDLE_INTERVAL = 0.05
RECHECK = 1.0  # seconds: look at the nodes this often even if no edit was noticed
WORKER_IDLE = 120.0  # seconds before an unused second Blender gives its memory back

# The sequencer renders its scene strips within its own render, hence a stack.
_sessions: list[Session] = []
_last = {"check": 0.0, "work": 0.0}


def render_init(scene: Scene, *_: Any) -> None:
    if any(map(group.is_group, bpy.data.node_groups)):
        main_thread.call(lambda: _begin(scene))


def render_pre(scene: Scene, *_: Any) -> None:
    if _sessions:
        _sessions[-1].start_frame()


def frame_change_post(scene: Scene, depsgraph: Depsgraph) -> None:
    if _sessions and depsgraph.mode == "RENDER":
        _sessions[-1].on_frame(scene, depsgraph)
    else:
        edits.note()


def render_post(scene: Scene, *_: Any) -> None:
    if _sessions:
        _sessions[-1].end_frame()


def render_end(scene: Scene, *_: Any) -> None:
    if _sessions:
        main_thread.call(_end)


def depsgraph_update_post(scene: Scene, depsgraph: Depsgraph) -> None:
    edits.note(depsgraph)


def save_pre(*_: Any) -> None:
    """A saved file refers to no temporary result. The timer shows them again."""
    if not _sessions:
        group.hide_all()
        edits.note()


def load_pre(*_: Any) -> None:
    while _sessions:
        _end()
    refocus.abandon()
    upstream.stop()
    status.forget_all_but(set())
    kept.drop_all()
    camera.forget_images()


def load_post(*_: Any) -> None:
    _tidy()
    group.hide_all()


def undo_post(*_: Any) -> None:
    if not _sessions:
        _tidy()


def tick() -> float:
    main_thread.serve()
    if _sessions and bpy.app.is_job_running("RENDER"):
        _last["work"] = time.monotonic()
        return BUSY_INTERVAL
    try:
        return BUSY_INTERVAL if _between_renders() else IDLE_INTERVAL
    except Exception:  # Blender would drop the timer, and renders depend on it
        traceback.print_exc()
        return RECHECK


_HANDLERS: dict[str, Callable[..., None]] = {
    "render_init": render_init,
    "render_pre": render_pre,
    "frame_change_post": frame_change_post,
    "render_post": render_post,
    "render_complete": render_end,
    "render_cancel": render_end,
    "depsgraph_update_post": depsgraph_update_post,
    "save_pre": save_pre,
    "load_pre": load_pre,
    "load_post": load_post,
    "undo_post": undo_post,
    "redo_post": undo_post,
}


def register() -> None:
    for name, handler in _HANDLERS.items():
        getattr(handlers, name).append(handlers.persistent(handler))
    bpy.app.timers.register(tick, persistent=True)


def unregister() -> None:
    for name, handler in _HANDLERS.items():
        if handler in getattr(handlers, name):
            getattr(handlers, name).remove(handler)
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)
    jobs.cancel_all()
    load_pre()
    if hasattr(bpy.data, "scenes"):  # not while Blender starts up
        load_post()
    scratch.clear()


def _begin(scene: Scene) -> None:
    while _sessions and not _runs_sequencer(_sessions[-1].scene):
        _end()  # a render that failed to start reports no end
    _tidy()
    refocus.abandon()
    outer = _sessions[-1].scene if _sessions else None
    session = Session(scene, outer and _strip_camera(outer, scene))
    _sessions.append(session)
    if scene.render.use_compositing and not _runs_sequencer(scene):
        # Last in line, to see the camera as other add-ons leave it.
        handlers.frame_change_post.remove(frame_change_post)
        handlers.frame_change_post.append(frame_change_post)
        try:
            session.begin()
        except Exception as error:
            session.fail(shot.explain(error))


def _end() -> None:
    session = _sessions.pop()
    try:
        session.end()
    finally:
        _tidy()
    if session.error and not bpy.app.background:
        bpy.app.timers.register(lambda: _pop_up(session.error))


def _tidy() -> None:
    hook.remove_all()
    loans.give_all_back()
    edits.note()


def _between_renders() -> bool:
    while _sessions:
        _end()
    now = time.monotonic()
    # Not in mid-drag, when a link may be lifted off for a moment.
    edited = (edits.take() or now > _last["check"] + RECHECK) and not _is_dragging_link()
    if edited:
        _last["check"] = now
        graph.separate_duplicates()
    busy = refocus.update(edited)
    if busy:
        _last["work"] = now
    elif now > _last["work"] + WORKER_IDLE:
        upstream.stop()
    if jobs.poll() or status.take_news():
        _redraw()
    return busy


def _is_dragging_link() -> bool:
    windows = bpy.context.window_manager.windows
    return any(op.bl_idname == "NODE_OT_link" for each in windows for op in each.modal_operators)


def _redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if region.type == "UI":
                    region.tag_redraw()


def _pop_up(message: str) -> None:
    manager = bpy.context.window_manager
    with bpy.context.temp_override(window=manager.windows[-1]):
        manager.popup_menu(
            lambda menu, _: menu.layout.label(text=message),
            title="Defocal stopped the render",
            icon="ERROR",
        )


def _runs_sequencer(scene: Scene) -> bool:
    """Then the scene's own compositor is not run."""
    editor = scene.sequence_editor if scene.render.use_sequencer else None
    return editor is not None and any(
        strip.type != "SOUND" and not (strip.mute or editor.channels[strip.channel].mute)
        for strip in editor.strips
    )


def _strip_camera(edit: Scene, scene: Scene) -> Object | None:
    """The camera that a scene strip renders `scene` with, where it names one."""
    for strip in sorted(edit.sequence_editor.strips_all, key=lambda strip: -strip.channel):
        showing = edit.frame_current in versions.strip_frames(strip)
        if strip.type == "SCENE" and strip.scene == scene and showing and not strip.mute:
            return strip.scene_camera
    return None
