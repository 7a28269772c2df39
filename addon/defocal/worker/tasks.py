"""What a Python worker can be asked to do. Libraries load only once a task needs them."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import DefocalError
from ..lens import Lens
from .client import Launch, start_process
from .server import Request, serve
from .specs import ModelChoice, Picture, PictureSpec

if TYPE_CHECKING:
    from .pictures import PictureMaker

_PROGRESS = re.compile(r"(\d+)/([1-9]\d*) [a-z]+")  # as `Progress` prints it


def main() -> None:
    tasks: list[Any] = [open_model, make_picture, save_views, describe_passes, recorded_lenses]
    tasks += [measure_depth, run_command]
    serve({task.__name__: task for task in tasks})


def open_model(request: Request, choice: ModelChoice) -> None:
    _maker().model(choice)


def make_picture(
    request: Request, spec: PictureSpec, folder: Path, most_pixels: int = 0
) -> Picture:
    return _maker().make(request, spec, folder, most_pixels)


def save_views(request: Request, spec: PictureSpec, path: Path, scratch: Path) -> None:
    _maker().save_views(request, spec, path, scratch)


def describe_passes(request: Request, path: Path) -> dict[str, Any]:
    """The names of a render's channels, and its renderer's notes, such as Cryptomatte's."""
    from ..images import exr
    from ..images.files import naming

    with naming(path):
        headers = [part.header for part in exr.read_headers(path)]
    notes = {k: v for k, v in headers[0].items() if k.startswith(("cryptomatte/", "cycles."))}
    return {"channels": [c.name for each in headers for c in each["channels"]], "notes": notes}


def recorded_lenses(
    request: Request, paths: tuple[Path, ...], others_only: bool
) -> list[dict[str, Any]]:
    from .image_files import recorded_lens

    return [recorded_lens(path, others_only) for path in paths]


def measure_depth(
    request: Request,
    sharp: Path,
    blurred: Path,
    lens: Lens,
    side: Any,
    device: str,
    out: Path,
    use_exif: bool = False,
    sharp_focus: float | None = None,
    dll_folder: str = "",
) -> dict[str, Any]:
    """Write picture and depth as the layers of one render. Returns its size and its lens."""
    if sys.platform == "win32" and dll_folder:  # of Blender's OpenImageIO
        os.add_dll_directory(dll_folder)
    from ..depth import DepthModel
    from ..depth.files import depth_part, read_shots
    from ..depth.lenses import described, panel_lenses
    from ..images.files import write_parts

    frames = read_shots([sharp, blurred])
    first, lenses = panel_lenses(frames, lens, use_exif, sharp_focus)
    model = DepthModel(device=device)
    part = depth_part(frames, first, lenses, model, request.progress, side=side)
    channels = {f"Photo.Combined.{name}": frames[0].rgba[..., i] for i, name in enumerate("RGBA")}
    channels["Photo.Depth.Z"] = part.channels["Z"]
    channels["Photo.Confidence.X"] = part.channels["confidence"]
    write_parts(out, [replace(part, channels=channels)])
    return {"size": part.display_window[2:], "lens": lenses[0], "used": described(first, lenses)}


def run_command(request: Request, launch: Launch) -> None:
    """Run a `defocal` command. Of all that it and Blender print, only its progress is passed on."""
    error = last_words = ""
    with start_process(launch, subprocess.DEVNULL) as process:
        request.on_cancel(process.terminate)
        assert process.stdout
        for line in filter(None, (raw.decode(errors="replace").strip() for raw in process.stdout)):
            last_words = line
            if match := _PROGRESS.match(line):
                request.progress(int(match[1]), int(match[2]), line)
            elif ": error: " in line:
                error = line.partition(": error: ")[2]
    if process.returncode:
        raise DefocalError(error or f"it stopped with status {process.returncode}. {last_words}")


@cache
def _maker() -> "PictureMaker":
    from .pictures import PictureMaker

    return PictureMaker()
