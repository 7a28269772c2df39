"""Starts other processes: a second Blender, or a Python."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import bpy

from . import scratch


def blender_command(script: Path, *arguments: str) -> list[str]:
    """Run `script` in a fresh copy of this Blender, be that a program or the bpy module."""
    if bpy.app.module:
        return [sys.executable, str(script), *arguments]
    # Drivers run there only if they may run here.
    trusted = bpy.context.preferences.filepaths.use_scripts_auto_execute
    trusted = trusted or bool({"-y", "--enable-autoexec"} & set(sys.argv))
    autoexec = "-y" if trusted and not bpy.app.autoexec_fail else "-Y"
    options = ["-b", "--factory-startup", autoexec, "--python-exit-code", "1"]
    return [bpy.app.binary_path, *options, "-P", str(script), "--", *arguments]


def blender_environment() -> dict[str, str]:
    """Keeps the second Blender away from the user's extensions, and its litter in our folder."""
    private = scratch.folder() / "second"
    private.mkdir(parents=True, exist_ok=True)
    return dict.fromkeys(("BLENDER_USER_EXTENSIONS", "TMPDIR", "TEMP"), str(private))


def start(
    command: Sequence[str], environment: Mapping[str, str], stdin: int = subprocess.DEVNULL
) -> subprocess.Popen[str]:
    """Its output and errors arrive together, line by line, on `stdout`."""
    return subprocess.Popen(
        command,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", **environment},
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
