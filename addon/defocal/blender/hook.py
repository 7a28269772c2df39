"""Gets Python called between a frame's path tracing and its compositing.

Blender renders every scene that a Render Layers node names before it runs the compositor. So for
the length of a render the tree names two more, which draw nothing. The first has an engine that
calls back. The second is a brake: without a camera, it cancels the render before the frame is
written, which nothing else in Python can do.
"""

from collections.abc import Iterable
from typing import ClassVar, Protocol

import bpy
from bpy.types import ID, Depsgraph, RenderEngine, Scene, ViewLayer

from . import versions

_KEY = "defocal_hook"
_NO_FRAME = 1_048_574


class Listener(Protocol):
    def needs_depsgraph(self) -> bool: ...
    def read_depsgraph(self, depsgraph: Depsgraph) -> None: ...
    def develop(self, engine: RenderEngine) -> None: ...


class Hook:
    current: ClassVar["Hook | None"] = None

    def __init__(self, scene: Scene, listener: Listener, evaluate: Iterable[ID]) -> None:
        """The hook's own depsgraph holds `evaluate`, for when the scene's cannot be used."""
        self.scene, self.listener, self.armed = scene, listener, False
        camera = bpy.data.objects.new(".Defocal", bpy.data.cameras.new(".Defocal"))
        camera[_KEY] = camera.data[_KEY] = True
        self.caller = _add_scene(scene, camera, CallerEngine)
        self.brake = _add_scene(scene, camera, BrakeEngine)
        self.caller["evaluate"] = {str(index): block for index, block in enumerate(evaluate)}
        Hook.current = self

    def arm(self) -> None:
        self.armed = True

    def cancel_render(self) -> None:
        self.brake.camera = None


class CallerEngine(RenderEngine):
    bl_idname = "DEFOCAL_CALLER"
    bl_label = "Defocal (internal)"

    def update_render_passes(
        self, scene: Scene | None = None, renderlayer: ViewLayer | None = None
    ) -> None:
        # Blender sets the scene's frame just before rendering it; at other times it only asks.
        hook = Hook.current
        if hook and hook.armed and hook.caller.frame_current == hook.scene.frame_current:
            hook.armed = False
            # A new depsgraph would free Cycles' persistent data and run others' frame handlers.
            hook.caller.view_layers[0].use = hook.listener.needs_depsgraph()

    def render(self, depsgraph: Depsgraph) -> None:
        if Hook.current and depsgraph.scene.original == Hook.current.caller:
            Hook.current.listener.read_depsgraph(depsgraph)

    def render_frame_finish(self) -> None:
        if hook := Hook.current:
            hook.caller.view_layers[0].use = True
            # The render's own copy of the settings: spare it caching or uncropping an empty frame.
            own = self.path_resolve("render")
            own.use_render_cache = own.use_border = False
            hook.listener.develop(self)


class BrakeEngine(RenderEngine):
    """With no `render` method, it costs nothing."""

    bl_idname = "DEFOCAL_BRAKE"
    bl_label = "Defocal (internal brake)"


def remove_all() -> None:
    """Also what a file saved, or an undo step taken, in mid-render has brought back."""
    Hook.current = None
    blocks = [b for b in (*bpy.data.scenes, *bpy.data.cameras) if _KEY in b]
    if not blocks:
        return
    trees = [getattr(scene, "node_tree", None) for scene in bpy.data.scenes]
    for tree in filter(None, (*trees, *bpy.data.node_groups)):
        for node in [n for n in tree.nodes if n.type == "R_LAYERS" and n.scene in blocks]:
            tree.nodes.remove(node)
    bpy.data.batch_remove(blocks + [thing for thing in bpy.data.objects if _KEY in thing])


def _add_scene(scene: Scene, camera: bpy.types.Object, engine: type[RenderEngine]) -> Scene:
    added = bpy.data.scenes.new(".Defocal")
    added[_KEY] = True
    added.camera, added.render.engine, added.frame_current = camera, engine.bl_idname, _NO_FRAME
    for name in ("fps", "fps_base", "frame_map_old", "frame_map_new"):
        setattr(added.render, name, getattr(scene.render, name))
    versions.synchronise_layers()

    # Being the newest nodes of the last tree, they come after every other scene.
    tree = versions.compositor_trees(scene)[-1]
    active = tree.nodes.active
    node = tree.nodes.new("CompositorNodeRLayers")
    node.scene, node.label = added, "Defocal is rendering"
    node.hide, node.select, node.show_preview = True, False, False
    node.location = (0, max(other.location.y for other in tree.nodes) + 60)
    tree.nodes.active = active
    return added
