"""Gets hold of a render's passes, which Python can do only through Blender's render cache."""

import shutil
from pathlib import Path

import bpy
from bpy.types import Scene

from ...worker.specs import RenderedFrame
from .. import scratch, temporary
from ..node import camera
from ..state import STATE
from . import hook


class Capture:
    """Made on the main thread, and then used by the render's."""

    def __init__(self, scene: Scene) -> None:
        self.renders: dict[Scene, RenderedFrame] = {}  # of the current frame
        self._scene, self._framing = scene, camera.framing(scene)
        self._frame, self._camera = 0, ""
        self._rendering: Scene | None = None  # whose file comes next
        self._blurred: set[str] = set()  # its layers that have the camera's own depth of field
        self._folder = scratch.new_path()
        self._folder.mkdir()
        temporary.borrow(scene, {"render.use_render_cache": True})
        temporary.borrow_cache_directory(self._folder)

    def start_frame(self, frame: int, camera_override: str) -> None:
        self.renders, self._frame, self._camera = {}, frame, camera_override

    def on_layer(self, scene: Scene, layer: str, blurred: bool) -> None:
        if scene != self._rendering:
            self.claim()
            # Freestyle renders its lines as a scene that is no part of the file.
            self._rendering = scene if scene in bpy.data.scenes.values() else None
        if blurred:
            self._blurred.add(layer)

    def claim(self) -> None:
        """Take the file of the scene that has just been rendered."""
        scene, self._rendering, blurred, self._blurred = self._rendering, None, self._blurred, set()
        for path in self._folder.rglob("*.exr"):
            if scene is None:
                path.unlink()
                continue
            is_kept = temporary.users_value(self._scene, "render.use_render_cache")
            if is_kept and not hook.is_ours(scene):
                named = bpy.path.abspath(STATE.users_cache_directory or "")
                theirs = Path(named or Path(bpy.app.tempdir).parent)
                theirs.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, theirs)
            moved = path.rename(scratch.new_path(".exr"))
            taken_with = self._camera if scene == self._scene else ""
            self.renders[scene] = RenderedFrame(
                moved.name,
                moved.parent,
                self._frame,
                self._framing,
                (*sorted(blurred),),
                taken_with,
            )

    def drop_strays(self) -> None:
        """The views of a frame that was cancelled, any of which may be half done."""
        for scene in [each for each in self.renders if hook.is_ours(each)]:
            scratch.discard(self.renders.pop(scene).path)

    def end(self) -> None:
        scratch.discard(self._folder)
