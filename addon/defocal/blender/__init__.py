"""The Blender extension: the only part of `defocal` that imports bpy."""

import atexit

import bpy

from . import events, hook, operators, panels, settings

PANELS = panels.in_every_editor(panels.Main, panels.LensSection, panels.Look)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [
        settings.NodeSettings,
        settings.Preferences,
        hook.CallerEngine,
        hook.BrakeEngine,
        operators.AddNode,
        operators.RemoveNode,
        operators.PickFocus,
        *PANELS,
    ]
)


def register() -> None:
    _register_classes()
    bpy.types.NodeTree.defocal = bpy.props.PointerProperty(type=settings.NodeSettings)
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
    del bpy.types.NodeTree.defocal
    _unregister_classes()
