"""Accuracy and time of depth from defocus. Each part runs if its flag is given."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tables
from depth_photographs import SURE, is_right, large_photographs, real_pairs
from PIL import Image

from defocal import DepthModel, estimate_depth, estimate_labels, read_frame, write_image
from defocal.dataset import read_pairs
from defocal.depth import defocus_by_label, score_labels
from defocal.depth.ladder import position_of
from defocal.depth.network import DFD_NET
from defocal.images.encoding import linear_to_srgb, srgb_to_linear, to_float, to_stored
from defocal.lens_choice import sky_radius

TEST_VIEWS = [(scene, view) for scene in ("Art", "Books", "Reindeer") for view in (1, 5)]
MEGAPIXELS = {3: (1500, 2000), 12: (3000, 4000)}
TIMES = "s", "CPU s"


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def middlebury(folder: Path, model: DepthModel, args: argparse.Namespace) -> list[list[Any]]:
    views = []
    for scene, view in TEST_VIEWS:
        sharp, truth = (
            np.asarray(Image.open(folder / scene / f"{name}{view}.png"))
            for name in ("view", "disp")
        )
        pictures = sharp, defocus_by_label(sharp, truth)
        views.append(([srgb_to_linear(to_float(p)) for p in pictures], truth))
    shown = [[linear_to_srgb(pair[1]), to_float(truth)] for pair, truth in views]

    scores = "NMAE", "NRMSE", "SSIM", "NMAE by range", "NRMSE by range"
    tables.heading("Depth on Middlebury", "method", *scores, *TIMES)
    estimate_labels(*views[0][0], model=model)  # the first run allocates
    for method in args.methods:
        rows = []
        for (pair, truth), pictures in zip(views, shown, strict=True):
            labels, *seconds = timed(partial(estimate_labels, *pair, method=method, model=model))
            by_range = score_labels(labels, truth, "range")[:2]
            rows.append([*score_labels(labels, truth), *by_range, *seconds])
            pictures.append(to_float(labels))
        tables.row(method, *np.mean(rows, 0), digits=4)
    tables.heading("One view, best of 2", "method", *TIMES)
    for name, each in {"net": model, "DfD-Net": DepthModel(DFD_NET)}.items():
        run = partial(estimate_labels, *views[0][0], model=each)
        tables.row(name, *min(timed(run)[1:] for _ in range(2)))
    return shown[::2]


def true_lens(folder: Path, model: DepthModel, args: argparse.Namespace) -> list[list[Any]]:
    scores = "median error, px", "of size alone", "wrong side", "confident", "of those, right"
    tables.heading("Depth through a true lens", "case", "method", *scores, *TIMES)
    rows: dict[str, list[Any]] = {method: [] for method in args.methods}
    shown = []
    for pair in (pair for pair in read_pairs(folder) if pair.split == "test"):
        sharp, blurred = read_frame(pair.pinhole), read_frame(pair.truth).rgba
        assert sharp.depth is not None
        truth = pair.lens.blur_radius(sharp.depth, blurred.shape[1])
        shown.append([linear_to_srgb(blurred[..., :3]), coloured(truth)])
        for method in args.methods:
            work = partial(
                estimate_depth, sharp.rgba, blurred, pair.lens, method=method, model=model
            )
            found, *seconds = timed(work)
            errors = found.radius - truth, np.abs(found.radius) - np.abs(truth)
            wrong_side = np.mean((found.radius * truth < 0) & (np.abs(truth) > 1))
            sure = found.confidence > SURE
            trust = sure.mean(), is_right(found.radius, truth)[sure].sum() / max(sure.sum(), 1)
            medians = (np.median(np.abs(error)) for error in errors)
            rows[method].append([*medians, wrong_side, *trust, *seconds])
            tables.row(pair.name, method, *map(float, rows[method][-1]))
            shown[-1].append(coloured(found.radius))
    for method, found in rows.items():
        tables.row("mean", method, *np.mean(found, 0))
    return shown


def large_renders(folder: Path, shape: tuple[int, int], scratch: Path) -> list[str]:
    """Write a mosaic of the least blurred pair, and return the command's arguments for it."""
    pair = min(read_pairs(folder), key=lambda pair: sky_radius(pair.lens, 1))
    paths = [f"{scratch}/{name}.exr" for name in ("sharp", "blurred")]
    for source, path in zip((pair.pinhole, pair.truth), paths, strict=True):
        rgb = read_frame(source).rgba[..., :3]
        margins = (0, shape[0] - rgb.shape[0]), (0, shape[1] - rgb.shape[1]), (0, 0)
        write_image(path, np.pad(rgb, margins, "wrap"), bits=16)
    lens = pair.lens
    return [
        *paths,
        f"--focal-length={lens.focal_length}",
        f"--f-stop={lens.f_stop}",
        f"--focus-distance={lens.focus_distance}",
        f"--sensor-width={lens.sensor_width * shape[1] / rgb.shape[1]}",
    ]


def command_costs(arguments: list[str]) -> tuple[float, float, float]:
    """The seconds, the CPU's seconds and the peak gigabytes of one `defocal depth`."""
    command = [sys.executable, "-m", "defocal", "depth", *arguments]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("depth.py: error: defocal depth failed")
    peak = usage.ru_maxrss * 1024 / 1e9  # Linux counts KiB
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def coloured(radius: Any) -> Any:
    """White in focus, red in front of it and blue behind."""
    tint = np.where(radius[..., None] > 0, [1, 0.6, 0], [0, 0.8, 1])
    return 1 - position_of(np.abs(radius))[..., None] * tint


def save_sheet(path: Path, rows: list[list[Any]], width: int = 300) -> None:
    def small(picture: Any) -> Any:
        image = Image.fromarray(to_stored(picture, np.uint8)).convert("RGB")
        return image.resize((width, width * image.height // image.width), Image.Resampling.LANCZOS)

    sheet = np.vstack([np.hstack([small(picture) for picture in row]) for row in rows])
    Image.fromarray(sheet).save(path, quality=85)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--middlebury", type=Path, metavar="DIR", help="its six test views, under Gaussian blur")
    add("--lens", type=Path, metavar="DIR", help="the test split of a dataset of true-lens pairs")
    add("--large", type=Path, metavar="DIR", help="3 and 12 megapixels, made from such a pair")
    add("--photographs", type=Path, metavar="DIR", help="the folder dfd_indoor of real pairs")
    add("--methods", nargs="+", choices=("net", "graphcut"), default=["net", "graphcut"])
    add("--model", type=Path, metavar="FILE", help="in place of the shipped one")
    add("--pictures", type=Path, metavar="DIR", help="where to write the depth maps")
    args = parser.parse_args()
    model = DepthModel(args.model)
    for name, part in (("middlebury", middlebury), ("lens", true_lens)):
        if folder := getattr(args, name):
            rows = part(folder, model, args)
            if args.pictures:
                save_sheet(args.pictures / f"depth-{name}.jpg", rows)
    if args.photographs:
        real_pairs(args.photographs, model)
    if args.large or args.photographs:
        tables.heading("`defocal depth` on large pictures", "pictures", *TIMES, "peak GB")
    for megapixels, shape in MEGAPIXELS.items():
        for kind, folder, write in (
            ("rendered", args.large, large_renders),
            ("photographed", args.photographs, large_photographs),
        ):
            if folder:
                with tempfile.TemporaryDirectory() as scratch:
                    arguments = [*write(folder, shape, Path(scratch)), "-o", f"{scratch}/z.exr"]
                    tables.row(f"{megapixels} megapixels, {kind}", *command_costs(arguments))


if __name__ == "__main__":
    main()
