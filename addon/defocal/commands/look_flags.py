"""The flags of a look: one for each of its settings, over a preset or a file."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..frames import read_frame
from ..images.files import naming
from ..look.file import read_look
from ..look.presets import PRESETS
from ..look.settings import SETTINGS, Look, on_a_square

_METAVARS = {"": "X", "pixels": "PX", "degrees": "DEG", "stops": "STOPS", "diopters": "D"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("look", "Each flag overrides a setting of --look.").add_argument
    add("--look", metavar="NAME", default="ideal", help=f"a look file, or {', '.join(PRESETS)}")
    for name, setting in SETTINGS.items():
        summary = f"{setting.summary[0].lower()}{setting.summary[1:]} ({setting.span})"
        add(flag(name), metavar=_METAVARS[setting.unit], type=float, help=summary)
    add("--aperture-image", metavar="FILE", type=Path, help="the bokeh's shape, in place of blades")


def look_from(args: argparse.Namespace) -> Look:
    given: dict[str, Any] = {n: v for n in SETTINGS if (v := getattr(args, n)) is not None}
    for name, value in given.items():
        SETTINGS[name].check(flag(name), value)
    if args.aperture_image:
        rgba = read_frame(args.aperture_image, transfer="linear").rgba  # as stored, as in Blender
        with naming(args.aperture_image):
            given["aperture_image"] = on_a_square(rgba[..., :3])
    return replace(read_look(args.look), **given)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
