"""This process's private folder, for kept passes and results."""

import contextlib
import shutil
import uuid
from pathlib import Path

import bpy

_NAME = f"defocal-{uuid.uuid4().hex[:12]}"


def folder() -> Path:
    """Inside Blender's session folder, which Blender itself removes on quitting."""
    return Path(bpy.app.tempdir) / _NAME


def new_path(suffix: str = "") -> Path:
    """A name never used before, so that no cache can answer for it with an older file."""
    folder().mkdir(parents=True, exist_ok=True)
    return folder() / f"{uuid.uuid4().hex}{suffix}"


def discard(path: Path | None) -> None:
    # Windows refuses while another thread reads the file; it then goes with the folder.
    if path is not None:
        with contextlib.suppress(OSError):
            path.unlink()


def clear() -> None:
    shutil.rmtree(folder(), ignore_errors=True)
