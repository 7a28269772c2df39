"""Saves a frame's aperture views in one EXR."""

from collections.abc import Callable
from pathlib import Path

from bpy.types import NodeTree

from ...commands.sequence import Pattern, has_frame_token
from ...worker.specs import PictureSpec
from .. import scratch
from ..jobs.controls import full_path
from ..state import STATE


def path_for(tree: NodeTree, frame: int) -> Path | None:
    """As with Blender's own output, the number and the suffix are added if the name has none."""
    chosen: str = tree.defocal.views_path
    if not chosen:
        return None
    path = full_path(chosen + "views" * chosen.endswith(("/", "\\")), "path for the views")
    name = path.stem if path.suffix.lower() == ".exr" else path.name
    path = path.with_name(f"{name}{'' if has_frame_token(path) else '####'}.exr")
    pattern = Pattern.parse(path)
    return pattern.path(frame) if pattern else path


def save(spec: PictureSpec, path: Path, is_cancelled: Callable[[], bool] = lambda: False) -> None:
    """From any thread. It waits until the file is written."""
    arguments = {"spec": spec, "path": path, "scratch": scratch.new_path().parent}
    STATE.worker.wait(STATE.worker.ask("save_views", arguments), is_cancelled)
