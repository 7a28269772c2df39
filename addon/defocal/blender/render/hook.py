"""Gets Python called between a frame's path tracing and its compositing.

Blender renders every scene that a Render Layers node names before it runs the compositor. So for
the length of a render the tree names two more, which draw nothing. The first, the caller, has an
engine that calls back. The second is a brake: without a camera, it cancels the render before the
frame is written, which nothing else in Python can do.

Only the main thread may call anything here.
"""

from collections.abc import Iterable
from typing import TypeVar

import bpy
from bpy.types import ID, Camera, Object, Scene

from .. import versions
from ..node import wiring

CALLER, BRAKE = "DEFOCAL_CALLER", "DEFOCAL_BRAKE"  # render engines
NAME = ".Defocal"  # of the datablocks that last as long as a render

Block = TypeVar("Block", bound=ID)

_KEY = "defocal_hook"
_NO_FRAME = 1_048_574  # until Blender gives the scene the frame that it is to render


class Hook:
    def __init__(self, scene: Scene, evaluate: Iterable[ID]) -> None:
        """The caller's own depsgraph holds `evaluate`, for when the scene's cannot be used."""
        camera = mark(bpy.data.objects.new(NAME, new_camera_data()))
        self.caller = _add_scene(scene, camera, CALLER, evaluate)
        self._brake = _add_scene(scene, camera, BRAKE, ())

    def use_depsgraph(self, use: bool) -> None:
        """One would free Cycles' persistent data, and run other add-ons' frame handlers.

        It can be turned off only once Blender has begun on the caller, which it would else skip.
        """
        if self.caller.view_layers[0].use != use:
            self.caller.view_layers[0].use = use

    def cancel_render(self) -> None:
        self._brake.camera = None


def is_ours(scene: Scene) -> bool:
    return _KEY in scene


def draws_nothing(scene: Scene) -> bool:
    return scene.render.engine in (CALLER, BRAKE)


def mark(block: Block) -> Block:
    """A scene, an object or a camera that `remove_all` is to take."""
    block[_KEY], block.use_fake_user = True, False
    return block


def new_camera_data() -> Camera:
    return mark(bpy.data.cameras.new(NAME))


def have_rendered(scene: Scene, added: Scene, evaluate: Iterable[ID]) -> None:
    """Within each frame of `scene`, after all named so far. Its depsgraph holds `evaluate`."""
    added["defocal_evaluate"] = {str(index): block for index, block in enumerate(evaluate)}
    # Being the newest node of the last tree, it comes after every other scene.
    node = wiring.render_layers(versions.compositor_trees(scene)[-1], added, quiet=True)
    node.label = "Defocal is rendering"


def remove_all() -> None:
    """Also what a file saved, or an undo step taken, in mid-render has brought back."""
    blocks = [b for b in (*bpy.data.scenes, *bpy.data.cameras) if _KEY in b]
    if not blocks:
        return
    trees = [getattr(scene, "node_tree", None) for scene in bpy.data.scenes]
    for tree in filter(None, (*trees, *bpy.data.node_groups)):
        for node in [n for n in tree.nodes if n.type == "R_LAYERS" and n.scene in blocks]:
            tree.nodes.remove(node)
    bpy.data.batch_remove(blocks + [thing for thing in bpy.data.objects if _KEY in thing])


def _add_scene(scene: Scene, camera: Object, engine: str, evaluate: Iterable[ID]) -> Scene:
    added = mark(bpy.data.scenes.new(NAME))
    added.camera, added.render.engine, added.frame_current = camera, engine, _NO_FRAME
    for name in ("fps", "fps_base", "frame_map_old", "frame_map_new"):
        setattr(added.render, name, getattr(scene.render, name))
    have_rendered(scene, added, evaluate)
    return added
