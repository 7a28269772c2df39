# mypy: disable-error-code="valid-type"
"""Writing refocused frames from the cache, and clearing that."""

from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Event, Operator, Scene

from ...errors import DefocalError
from ...images.atomic import write_bytes
from ...worker.specs import PictureSpec
from .. import scratch, versions
from ..jobs.controls import full_path
from ..node import graph
from ..render import sessions
from ..render.replay import Replay
from ..results import views_file
from ..results.sources import present_optics, source_of
from ..state import STATE
from .editors import current_node
from .operators import is_between_renders

_FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".exr": "OPEN_EXR",
}


class _FromCache:
    report: Any

    @classmethod
    def poll(cls, context: Context) -> bool:
        return is_between_renders(cls) and current_node(context) is not None


class _Replaying(_FromCache):
    def start(self, scene: Scene) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> set[str]:
        scene = context.scene
        try:
            sessions.end_all()
            if not (scene.render.use_compositing and graph.used_nodes(scene)):
                raise DefocalError("the render does not go through a Defocal node")
            if scene.render.use_single_layer:
                raise DefocalError("with Render Single Layer on, Blender skips the node")
            self.start(scene)
        except (DefocalError, OSError) as error:
            self.report({"ERROR"}, f"Cannot refocus: {error}")
            return {"CANCELLED"}
        return {"FINISHED"}


class RefocusAnimation(_Replaying, Operator):
    """Write the animation again with the present lens, from the cache: nothing is path traced"""

    bl_idname = "defocal.refocus_animation"
    bl_label = "Refocus Animation"

    def start(self, scene: Scene) -> None:
        if sessions.runs_sequencer(scene):
            raise DefocalError("the scene's output comes from its sequencer")
        frames = range(scene.frame_start, scene.frame_end + 1, scene.frame_step)
        settings = {"render.use_overwrite": True, "render.use_placeholder": False}
        Replay(scene, frames, as_written=True).start(settings, animation=True)


class _Saving:
    filepath: StringProperty(subtype="FILE_PATH")
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})

    def usual_ending(self, scene: Scene) -> str:
        raise NotImplementedError

    def invoke(self, context: Context, event: Event) -> set[str]:
        if not self.filepath:
            stem = Path(bpy.data.filepath or "untitled").with_suffix("")
            self.filepath = f"{stem}{self.usual_ending(context.scene)}"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class SaveRefocused(_Saving, _Replaying, Operator):
    """Save this frame at full size, with the present lens and all of the compositor's nodes"""

    bl_idname = "defocal.save_refocused"
    bl_label = "Save Refocused Image"

    def usual_ending(self, scene: Scene) -> str:
        return _own_suffix(scene) or ".png"

    def start(self, scene: Scene) -> None:
        path = full_path(self.filepath, "file")
        written = scratch.new_path(path.suffix)
        settings = {
            "render.filepath": str(written),
            "render.use_file_extension": False,
            "render.use_sequencer": False,
            **_image_settings(scene, path.suffix.lower()),
        }

        def finish() -> None:
            scratch.check_room()
            write_bytes(path, written.read_bytes())
            scratch.discard(written)

        replay = Replay(scene, [scene.frame_current], as_written=False)
        replay.finish = finish
        replay.mute_file_outputs()
        replay.start(settings, write_still=True)


class SaveViews(_Saving, _FromCache, Operator):
    """Save this frame's aperture views as one EXR, for an Image node or `defocal apply`"""

    bl_idname = "defocal.save_views"
    bl_label = "Save Views"

    def usual_ending(self, scene: Scene) -> str:
        return "-views.exr"

    def execute(self, context: Context) -> set[str]:
        scene, frame = context.scene, context.scene.frame_current
        try:
            sessions.end_all()
            path, feed = full_path(self.filepath, "file"), graph.Feed(scene, current_node(context))
            renders = STATE.cache.find(scene, frame)
            if any(layer.scene not in renders for layer in feed.layers):
                raise DefocalError(f"frame {frame} is not in the cache: render first")
            source = source_of(feed, frame, renders)
            views_file.save(PictureSpec(source, present_optics(feed, renders)), path)
        except (DefocalError, OSError) as error:
            self.report({"ERROR"}, f"Cannot save the views: {error}")
            return {"CANCELLED"}
        return {"FINISHED"}


class ClearCache(Operator):
    """Delete the kept frames of every file. They must be rendered again to be refocused"""

    bl_idname = "defocal.clear_cache"
    bl_label = "Clear Cache"
    bl_options: ClassVar = {"REGISTER"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return is_between_renders(cls)

    def invoke(self, context: Context, event: Event) -> set[str]:
        return context.window_manager.invoke_confirm(
            self, event, message="Every file's kept frames will be deleted.", confirm_text="Clear"
        )

    def execute(self, context: Context) -> set[str]:
        STATE.cache.clear()
        STATE.edits.note()
        return {"FINISHED"}


def _own_suffix(scene: Scene) -> str:
    return "" if scene.render.is_movie_format else scene.render.file_extension


def _image_settings(scene: Scene, suffix: str) -> dict[str, Any]:
    """The scene's own format if the suffix is that format's, and else the one that it names."""
    own = _own_suffix(scene)
    if suffix and _FORMATS.get(suffix, suffix) == _FORMATS.get(own, own):
        return {}
    if suffix not in _FORMATS:
        raise DefocalError(
            f"the name must end in one of {' '.join(dict.fromkeys([*_FORMATS, own]))}"
        )
    chosen = _FORMATS[suffix]
    settings = versions.format_settings(chosen) | {
        "color_mode": "RGB" if chosen == "JPEG" else "RGBA",
        "color_depth": "32" if chosen == "OPEN_EXR" else "8",
    }
    return {f"render.image_settings.{name}": value for name, value in settings.items()}
