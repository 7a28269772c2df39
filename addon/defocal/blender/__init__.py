"""The Blender extension: the only part of `defocal` that imports bpy."""

import atexit

import bpy

from . import events, preferences
from .jobs import controls, depth, job, models
from .node import settings
from .render import engines, local_camera, sessions
from .state import STATE
from .ui import look, operators, output, overlay, panels, pick_focus, swatches

PANELS = panels.in_every_editor(
    panels.Main,
    panels.LensSection,
    *look.SECTIONS,
    panels.FileSection,
    panels.ResultSection,
    depth.DepthSection,
    models.ModelsSection,
    models.DatasetSection,
    models.TrainSection,
)
_INTERFACE = (
    preferences.Preferences,
    operators.AddNode,
    operators.LensFromFile,
    operators.RemoveNode,
    pick_focus.PickFocus,
    *look.OPERATORS,
    output.SaveRefocused,
    output.RefocusAnimation,
    output.SaveViews,
    output.ClearCache,
    local_camera.NoteOrigin,
    controls.CancelJob,
    models.ModelTools,
    models.Generate,
    models.Train,
    models.Export,
    models.UseModel,
    depth.DepthTools,
    depth.MakeDepth,
    depth.RefocusPhoto,
    *PANELS,
)
_TOOLS = {"defocal_models": models.ModelTools, "defocal_depth": depth.DepthTools}
_WAIT = 0.1  # seconds between looks at a render that holds up the enabling


def register() -> None:
    for kind in _INTERFACE:
        bpy.utils.register_class(kind)
    for name, kind in _TOOLS.items():
        setattr(bpy.types.WindowManager, name, bpy.props.PointerProperty(type=kind))
    bpy.types.NODE_MT_add.append(panels.add_menu_entry)
    bpy.types.STATUSBAR_HT_header.prepend(panels.draw_status_bar)
    local_camera.register()
    overlay.register()
    if STATE.after_render:  # disabled and enabled again within one render
        STATE.after_render = None
    elif _register_rendering() is not None:
        bpy.app.timers.register(_register_rendering, persistent=True)
    if bpy.app.module:  # the 4.5 module hangs at exit while classes are registered
        atexit.register(unregister)


def unregister() -> None:
    atexit.unregister(unregister)
    if not operators.AddNode.is_registered:
        return
    job.cancel_all()
    if bpy.app.timers.is_registered(_register_rendering):
        bpy.app.timers.unregister(_register_rendering)
    elif events.is_rendering():
        # Blender crashes if the render loses its engines or scenes, so they go once it has ended.
        if (session := sessions.current()) and session.hook:
            session.fail("the extension was disabled")
            session.stop()
        STATE.worker.stop()
        STATE.after_render = _unregister_rendering
    else:
        _unregister_rendering()
    overlay.unregister()
    swatches.unregister()
    local_camera.unregister()
    bpy.types.STATUSBAR_HT_header.remove(panels.draw_status_bar)
    bpy.types.NODE_MT_add.remove(panels.add_menu_entry)
    for name in _TOOLS:
        delattr(bpy.types.WindowManager, name)
    for kind in reversed(_INTERFACE):
        bpy.utils.unregister_class(kind)


def _register_rendering() -> float | None:
    """A timer, for as long as a copy of the extension that was just replaced has a render."""
    if hasattr(bpy.types.NodeTree, "defocal"):
        return _WAIT
    for kind in (settings.NodeSettings, *engines.ENGINES):
        bpy.utils.register_class(kind)
    bpy.types.NodeTree.defocal = bpy.props.PointerProperty(type=settings.NodeSettings)
    events.register()
    return None


def _unregister_rendering() -> None:
    events.unregister()
    del bpy.types.NodeTree.defocal
    for kind in (settings.NodeSettings, *engines.ENGINES):
        bpy.utils.unregister_class(kind)
