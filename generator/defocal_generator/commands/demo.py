"""Render a small scene sharp, defocus it, and set the result beside Cycles' lens and a look."""

import argparse
import time
from pathlib import Path

from defocal.api import defocus
from defocal.commands.silence import silenced
from defocal.errors import DefocalError
from defocal.images.files import write_image
from defocal.images.lens_record import EVERY_LAYER, LensRecord
from defocal.look.presets import PRESETS
from defocal.model.inference import Model

from .. import sheets
from ..build import build_scene, studio_hdris
from ..capture import capture, configure, use_device
from ..scenes.showpiece import LENS, showpiece
from ..settings import MAX_SAMPLES, SIDES, require_range

LENS_SAMPLES = 5  # times the sharp render's: bokeh converges slowly
LOOK = "vintage"
BLENDER_LOG = 1  # the descriptor; it gets a line a sample, and a warning for each absent GPU driver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("demo"), metavar="DIR", help="default: ./demo")
    add("--width", type=int, default=512, metavar="PIXELS", help="of each panel; default: 512")
    add("--samples", type=int, default=32, metavar="N", help="of the sharp render; default: 32")
    add("--model", type=Path, metavar="FILE", help="an ONNX model other than the shipped one")


def run(args: argparse.Namespace) -> None:
    require_range("--width", args.width, *SIDES)
    require_range("--samples", args.samples, 1, MAX_SAMPLES)
    size, folder = (args.width, args.width * 5 // 8), args.out
    lens_samples = args.samples * LENS_SAMPLES
    model = Model(args.model)
    folder.mkdir(parents=True, exist_ok=True)
    hdri = next(path for path in studio_hdris() if path.stem == "interior")
    build_scene(showpiece(size, hdri), lit=True)
    configure(size, denoise=True, threads=0)
    with silenced(BLENDER_LOG):
        device = use_device("auto", 0, 1)

    print(f"1/3 Rendering the sharp image on {device}", flush=True)
    with silenced(BLENDER_LOG):
        sharp = capture(None, args.samples, seed=0)
    write_image(folder / "sharp.exr", sharp.rgba, depth=sharp.depth, record=LensRecord(LENS))

    print(f"2/3 Applying Defocal on {model.device}", flush=True)
    start = time.perf_counter()
    defocused = model.defocus(sharp.rgba, sharp.depth, LENS)
    model_seconds = time.perf_counter() - start
    write_image(folder / "defocal.exr", defocused, record=LensRecord(LENS, (EVERY_LAYER,)))
    looks = {}
    try:
        styled = defocus(sharp.rgba, sharp.depth, LENS, look=PRESETS[LOOK], model=model)
    except DefocalError as error:  # not every custom model can follow a character
        print(f"Left out the look, as {error}", flush=True)
    else:
        write_image(folder / "look.exr", styled, record=LensRecord(LENS, (EVERY_LAYER,)))
        looks[f"Defocal, with the look {LOOK}"] = styled

    print("3/3 Rendering through Cycles' lens, to compare", flush=True)
    start = time.perf_counter()
    with silenced(BLENDER_LOG):
        truth = capture(LENS, lens_samples, seed=1).rgba
    lens_seconds = time.perf_counter() - start
    write_image(folder / "cycles.exr", truth, record=LensRecord(LENS, (EVERY_LAYER,)))

    panels = {
        f"Sharp render, {args.samples} samples": sharp.rgba,
        "Defocal, from the sharp render and its depth": defocused,
        f"Cycles' lens, {lens_samples} samples": truth,
        **looks,
    }
    sheet = sheets.side_by_side({label: sheets.to_picture(rgba) for label, rgba in panels.items()})
    sheets.save(sheet, folder / "demo.png")
    print(f"Defocal took {model_seconds:.2f} s and Cycles' lens {lens_seconds:.1f} s")
    print(f"Wrote {folder / 'demo.png'}, with its EXR files beside it")
