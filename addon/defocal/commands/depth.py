"""Estimate depth from a sharp and a defocused picture of one view, or from several focuses."""

import argparse
from functools import cache
from pathlib import Path
from typing import get_args

from ..depth.estimate import estimate_labels
from ..depth.files import depth_part, read_shots
from ..depth.lenses import described, lenses_of
from ..depth.measurement import Method, Side
from ..depth.network import DFD_NET, DepthModel
from ..errors import DefocalError
from ..frames.writing import file_id
from ..images.encoding import is_jpeg
from ..images.files import is_exr, naming, write_parts
from ..images.parts import Part
from ..model.runtime import DEVICES
from ..progress import Progress, Report
from . import lens_flags
from .silence import libraries_silenced


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sharp", metavar="SHARP", type=Path, help="stopped down: EXR, PNG, JPEG or TIFF")
    add("blurred", metavar="BLURRED", type=Path, help="the same view with a wide aperture")
    add("more", metavar="MORE", type=Path, nargs="*", help="the same view, focused elsewhere")
    add(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        required=True,
        help="EXR; for labels, PNG or TIFF",
    )
    add("--method", choices=get_args(Method), default="net")
    add("--model", metavar="FILE", type=Path, help="an exported ONNX model (default: Defocal's)")
    add("--device", choices=DEVICES, default="auto")
    add(
        "--side",
        choices=get_args(Side),
        default="auto",
        help="of the focus plane, if all is on one",
    )
    add(
        "--sigma",
        metavar=("MIN", "MAX"),
        nargs=2,
        type=float,
        help="Gaussian blur in place of a lens",
    )
    add("--sharp-f-stop", metavar="N", type=float, help="SHARP's (default: EXIF's, or a pinhole)")
    add(
        "--focus-distances",
        metavar="M",
        nargs="+",
        type=float,
        help="one for each picture, if they differ",
    )
    add("--layer", metavar="NAME", help="the colour layer of a multilayer EXR")
    add("--blurred-layer", metavar="NAME", help="BLURRED's, if it has another name")
    lens_flags.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    _check_flags(args)
    with libraries_silenced():
        frames = read_shots(_inputs(args), args.layer, args.blurred_layer)
    uses_model = args.method != "graphcut" or not args.sigma
    path = args.model or (DFD_NET if args.method == "dfd-net" else None)
    model = DepthModel(path, args.device) if uses_model else None
    progress = _shown("cuts" if args.method == "graphcut" else "steps")
    if args.sigma:
        sharp, blurred = frames
        labels = estimate_labels(
            sharp.rgba,
            blurred.rgba,
            (args.sigma[0], args.sigma[1]),
            method=args.method,
            model=model,
            encoded=blurred.transfer == "srgb",
            progress=progress,
        )
        part = Part({}, {"Y": labels}, sharp.data_window, sharp.display_window, sharp.pixel_aspect)
    else:
        given = lens_flags.given(args)
        first, lenses = lenses_of(frames, given, args.sharp_f_stop, args.focus_distances)
        if any(frame.camera for frame in frames):
            print(described(first, lenses))
        part = depth_part(frames, first, lenses, model, progress, args.method, args.side)
    write_parts(args.output, [part])
    print(f"wrote {args.output}")


def _inputs(args: argparse.Namespace) -> list[Path]:
    return [args.sharp, args.blurred, *args.more]


def _check_flags(args: argparse.Namespace) -> None:
    if args.sigma and args.more:
        raise DefocalError("--sigma takes two pictures")
    if args.focus_distances and args.focus_distance is not None:
        raise DefocalError("give either --focus-distance or --focus-distances")
    of_a_lens = lens_flags.given(args) or args.focus_distances or args.sharp_f_stop is not None
    if args.sigma and (of_a_lens or args.side != "auto"):
        raise DefocalError("--sigma stands in place of a lens: leave out the lens flags and --side")
    if args.sigma and args.model and args.method == "graphcut":
        raise DefocalError("graph cuts with --sigma use no --model")
    with naming(args.output):
        if args.sigma and (is_exr(args.output) or is_jpeg(args.output)):
            raise DefocalError("the 8-bit labels of --sigma need a .png or .tif file")
        if not args.sigma and not is_exr(args.output):
            raise DefocalError("metric depth needs an .exr file; for 8-bit labels, give --sigma")
        inputs = {file_id(path) for path in _inputs(args)} - {None}
        if file_id(args.output) in inputs:
            raise DefocalError("is an input, and would be overwritten")
        if args.output.is_dir():
            raise DefocalError("is a folder")


def _shown(unit: str) -> Report:
    bar = cache(lambda total: Progress(0, total, unit))
    return lambda done, total: bar(total).show(done) if total > 1 else None
