"""What the flags of `defocal apply` ask for, once they are checked against each other."""

import argparse
import re
from dataclasses import dataclass

from ..errors import DefocalError
from ..frames.blur_settings import BlurSettings
from ..frames.depth_pass import DepthMapping
from ..images.files import is_exr, naming, require_writable
from . import lens_flags
from .look_flags import flag, look_from


@dataclass(frozen=True)
class Settings(BlurSettings):
    """All that decides an output's content, besides the files and the model."""

    layer: str | None = None
    depth_channel: str | None = None
    depth_orientation: str | None = None
    fill_holes: bool = False
    transfer: str | None = None
    blur_again: bool = False
    grow_window: bool = False
    compression: str | None = None


def settings_from(args: argparse.Namespace, is_sequence: bool) -> Settings:
    lens = lens_flags.given(args)
    _check_focus(args)
    _check_lens(args)
    pixel = re.fullmatch(r"\s*(-?\d+)\s*,\s*(-?\d+)\s*", args.focus_at or "")
    if args.focus_at is not None and pixel is None:
        raise DefocalError(f"--focus-at takes a pixel such as 960,540, not {args.focus_at!r}")
    with naming(args.output):
        require_writable(args.output)
        if not is_exr(args.output) and args.compression:
            raise DefocalError("--compression is for EXR files")
    span = tuple(args.depth_range) if args.depth_range else None
    settings = Settings(
        lens=lens,
        focus_at=(int(pixel[1]), int(pixel[2])) if pixel else None,
        steady_focus=is_sequence,
        blur=args.blur,
        look=look_from(args),
        layer=args.layer,
        depth_channel=args.depth_channel,
        depth_orientation=args.depth_orientation,
        fill_holes=args.fill_holes,
        mapping=DepthMapping(
            args.depth_kind, span, args.depth_scale, args.white, args.keep_depth_edges
        ),
        transfer=args.transfer,
        blur_again=args.blur_again,
        grow_window=args.grow_window,
        compression=args.compression,
    )
    settings.check(named=flag)
    return settings


def _check_focus(args: argparse.Namespace) -> None:
    if len(_typed(args, "focus_distance", "focus_at", "focus_pull", "focus_keys")) > 1:
        raise DefocalError(
            "give only one of --focus-distance, --focus-at, --focus-pull and --focus-keys"
        )
    if args.focus_pull and not all(distance > 0 for distance in args.focus_pull):
        raise DefocalError(f"--focus-pull takes two positive distances, not {args.focus_pull}")


def _check_lens(args: argparse.Namespace) -> None:
    """Refuse flags that would have no effect."""
    if args.depth_kind == "radius":
        optics = ("focal_length", "f_stop", "sensor_width", "ortho_width")
        if idle := _typed(args, *optics, "focus_distance", "focus_pull", "focus_keys"):
            raise DefocalError(f"--depth-kind radius sets the blur by itself: leave out {idle[0]}")
        if args.fill_holes:
            raise DefocalError("a radius of 0 is in focus, and no hole: leave out --fill-holes")
    elif args.blur is not None and (args.f_stop is not None or args.focus_at is None):
        raise DefocalError("--blur needs --focus-at X,Y, and stands in place of --f-stop")


def _typed(args: argparse.Namespace, *names: str) -> list[str]:
    return [flag(name) for name in names if getattr(args, name) is not None]
