"""Depth from real f/8 and f/2.8 pairs, against a depth sensor. `depth.py --photographs` runs it.

The pairs are the `train` folders of `dfd_datasets/dfd_indoor`, in the GitHub repository
marcelampc/d3net_depth_estimation (Carvalho et al., 2018). Its `test` folders are not read.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tables
from PIL import Image
from scipy.stats import spearmanr

from defocal import DepthModel, Lens, defocus, estimate_depth, read_frame
from defocal.depth.shots import registered
from defocal.images.encoding import linear_to_srgb

WIDE = Lens(focal_length=35, f_stop=2.8, focus_distance=1.7, sensor_width=23.6)
NARROW = replace(WIDE, f_stop=8)
SURE = 0.7  # the confidence above which a pixel counts as confident
BORDER = 24  # pixels that refocusing is not scored on
COLUMNS = (
    "rank correlation",
    "size error, px",
    "relative error",
    "a constant's",
    "confident",
    "of those, right",
    "refocused, dB",
    "by the sensor",
    "not at all",
)


def is_right(radius: Any, truth: Any) -> Any:
    """Within a pixel, and on the right side of focus if the truth has half a pixel of blur."""
    return (np.abs(radius - truth) < 1) & ((radius * truth > 0) | (np.abs(truth) < 0.5))


def files(folder: Path) -> list[tuple[Path, ...]]:
    """Each pair's sharp picture, blurred picture and depth in mm, in the order of taking."""
    places = ("N8", "rgb"), ("N2_8", "rgb"), ("N8", "depth")
    found = [sorted(folder.glob(f"dfd_dataset_indoor_{n}/{kind}/train/*")) for n, kind in places]
    if not found[0]:
        sys.exit(f"depth.py: error: {folder} has no dfd_dataset_indoor_N8/rgb/train")
    return list(zip(*found, strict=True))


def is_held_out(number: int) -> bool:
    """Every third run of nine pairs, since neighbours often show one room. No choice in the
    method was made by looking at these."""
    return number // 9 % 3 == 1


def scores(paths: tuple[Path, ...], model: DepthModel) -> list[float]:
    sharp, blurred = (np.ascontiguousarray(read_frame(path).rgba[..., :3]) for path in paths[:2])
    sensor = np.asarray(Image.open(paths[2]), np.float32) / 1000
    found = estimate_depth(sharp, blurred, WIDE, sharp_lens=NARROW, model=model)
    known = sensor > 0
    z, depth, radius = sensor[known], found.depth[known], found.radius[known]
    truth, sure = WIDE.blur_radius(sensor, sensor.shape[1])[known], found.confidence[known] > SURE
    wanted = registered([sharp, blurred]).pictures[1]

    def psnr(picture: Any) -> float:
        error = linear_to_srgb(picture.clip(0, 1)) - linear_to_srgb(wanted.clip(0, 1))
        return -10 * np.log10(np.square(error[BORDER:-BORDER, BORDER:-BORDER]).mean())

    return [
        spearmanr(depth, z).statistic,
        np.median(np.abs(np.abs(radius) - np.abs(truth))),
        np.mean(np.minimum(np.abs(depth - z) / z, 10)),  # or one pixel of sky would be all of it
        np.mean(np.abs(np.median(z) - z) / z),
        sure.mean(),
        (sure & is_right(radius, truth)).mean(),
        psnr(defocus(sharp, found.depth, WIDE)),
        psnr(defocus(sharp, np.where(known, sensor, np.median(z)), WIDE)),
        psnr(sharp),
    ]


def real_pairs(folder: Path, model: DepthModel) -> None:
    rows = np.array([scores(paths, model) for paths in files(folder)])
    held_out = np.array([is_held_out(number) for number in range(len(rows))])
    tables.heading("Depth from real photographs", "pairs", *COLUMNS)
    for name, part in ("seen", rows[~held_out]), ("held out", rows[held_out]), ("all", rows):
        means = part.mean(0)
        means[5] /= means[4]
        tables.row(f"{len(part)} {name}", *means, digits=3)


def large_photographs(folder: Path, shape: tuple[int, int], scratch: Path) -> list[str]:
    """Write a mosaic of the first pair as JPEGs, and return the command's arguments for it.

    Its blur is slight for its size, which is the slowest case.
    """
    first, second = (read_frame(path).rgba[..., :3].copy() for path in files(folder)[0][:2])
    paths = [f"{scratch}/{name}.jpg" for name in ("sharp", "blurred")]
    margins = (0, shape[0] - first.shape[0]), (0, shape[1] - first.shape[1]), (0, 0)
    for picture, path, turn in zip(
        registered([first, second]).pictures, paths, (0, 0.5), strict=True
    ):
        stored = np.rint(255 * linear_to_srgb(picture.clip(0, 1))).astype(np.uint8)
        mosaic = Image.fromarray(np.pad(stored, margins, "symmetric"))
        mosaic.rotate(turn, Image.Resampling.BICUBIC).save(path, quality=95)
    sensor = WIDE.sensor_width * shape[1] / first.shape[1]
    lens = "--focal-length=35 --f-stop=2.8 --sharp-f-stop=8 --focus-distance=1.7"
    return [*paths, *lens.split(), f"--sensor-width={sensor}"]
