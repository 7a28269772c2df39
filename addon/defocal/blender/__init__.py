"""The Blender extension: the only part of `defocal` that imports bpy."""

import atexit

import bpy

from . import depth_tools, events, hook, job_controls, model_tools, operators, panels, settings

PANELS = panels.in_every_editor(
    panels.Main,
    panels.LensSection,
    panels.Look,
    depth_tools.DepthSection,
    model_tools.DatasetSection,
    model_tools.TrainSection,
)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [
        settings.NodeSettings,
        settings.Preferences,
        hook.CallerEngine,
        hook.BrakeEngine,
        operators.AddNode,
        operators.RemoveNode,
        operators.PickFocus,
        job_controls.CancelJob,
        model_tools.ModelTools,
        model_tools.Generate,
        model_tools.Train,
        model_tools.Export,
        model_tools.UseModel,
        depth_tools.DepthTools,
        depth_tools.MakeDepth,
        depth_tools.RefocusPhoto,
        *PANELS,
    ]
)

_PROPERTIES = (
    (bpy.types.NodeTree, "defocal", settings.NodeSettings),
    (bpy.types.WindowManager, "defocal_models", model_tools.ModelTools),
    (bpy.types.WindowManager, "defocal_depth", depth_tools.DepthTools),
)


def register() -> None:
    _register_classes()
    for owner, name, kind in _PROPERTIES:
        setattr(owner, name, bpy.props.PointerProperty(type=kind))
    bpy.types.NODE_MT_add.append(panels.add_menu_entry)
    events.register()
    if bpy.app.module:  # the 4.5 module hangs at exit while classes are registered
        atexit.register(unregister)


def unregister() -> None:
    atexit.unregister(unregister)
    if not hasattr(bpy.types.NodeTree, "defocal"):
        return
    events.unregister()
    bpy.types.NODE_MT_add.remove(panels.add_menu_entry)
    for owner, name, _ in _PROPERTIES:
        delattr(owner, name)
    _unregister_classes()
