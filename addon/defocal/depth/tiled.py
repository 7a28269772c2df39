"""Blur measured pixel by pixel, in tiles, for pictures that differ in nothing else."""

import math

import numpy as np

from ..images.parts import Window
from ..images.resample import enlarged
from ..optics.depth import Pixels
from ..progress import Report
from .costs import Costs
from .features import Setting
from .graphcut import cut_steps, graph_cut
from .ladder import MAX_RADIUS, Ladder, LensLadder, radius_at
from .measurement import Measurement, Method
from .network import DepthModel
from .pair import MIN_SIDE
from .resample import reduced, tiles

TILE, OVERLAP = 768, 48  # pixels; they bound the memory
BLEND = 16  # pixels on each side of a tile's border, over which it fades into the next
OVERVIEW = 80_000  # pixels at most, so that the network sees the whole scene at once


def measure_pixels(
    pair: tuple[Pixels, Pixels],
    ladder: LensLadder,
    sky: float,
    method: Method,
    model: DepthModel,
    progress: Report | None,
) -> Measurement:
    """`sky` is the blur radius at infinity."""
    height, width, _ = pair[0].shape

    def measured(factor: int, method: Method, progress: Report | None) -> Pixels:
        small = reduced(pair[0], factor), reduced(pair[1], factor)
        return in_tiles(small, ladder, sky / factor, method, model, progress)

    # The overview tells how far the picture must be reduced for its blur to fit the ladder.
    coarsest = math.ceil(math.sqrt(height * width / OVERVIEW))
    coarsest = min(coarsest, min(height, width) // MIN_SIDE)
    factor, overview = 1, None
    if coarsest > 1:
        overview = measured(coarsest, "net", None)
        widest = float(np.quantile(radius_at(overview[0]), 0.95)) * coarsest
        factor = min(max(math.ceil(widest / (0.8 * MAX_RADIUS)), 1), coarsest)
    position, error, farness = measured(factor, method, progress)
    if overview is not None:
        farness = (farness + 2 * enlarged(overview[2], coarsest / factor, farness.shape)) / 3
    return Measurement.from_ladder(position, error, farness, factor, side=factor)


def in_tiles(
    pair: tuple[Pixels, Pixels],
    ladder: Ladder,
    sky: float,
    method: Method,
    model: DepthModel | None,
    progress: Report | None,
) -> Pixels:
    """3xHxW: the position on the ladder, its expected error, and the log odds of the far side."""
    height, width, _ = pair[0].shape
    whole, windows = Window(0, 0, width, height), tiles(height, width, TILE)
    steps = cut_steps(ladder) if method == "graphcut" else 1
    counter = iter(range(steps * len(windows) + 1))

    def advance() -> None:
        if progress:
            progress(next(counter), steps * len(windows))

    advance()
    result, total = np.zeros((3, height, width), np.float32), np.zeros((height, width), np.float32)
    for window in windows:
        source = window.grown(max(OVERLAP, ladder.reach + BLEND)).overlap(whole)
        sharp, blurred = (picture[source.within(whole)] for picture in pair)
        planes = np.zeros((3, source.height, source.width), np.float32)
        if model is not None:
            setting = Setting(sky, source.y / height, (source.y + source.height) / height)
            planes = model.measure(sharp, blurred, ladder, setting)
        if method == "graphcut":
            cut = graph_cut(Costs(sharp, blurred, ladder), advance)
            planes[1] += np.abs(cut - planes[0])  # the network's error is that of its own result
            planes[0] = cut
        else:
            advance()
        share = np.outer(
            _fade(window.y - source.y, window.height, source.height),
            _fade(window.x - source.x, window.width, source.width),
        )
        result[:, *source.within(whole)] += share * planes
        total[source.within(whole)] += share
    return result / total


def _fade(start: int, length: int, count: int) -> Pixels:
    """`count` weights, which pass one half at both ends of a tile's `length`."""
    places = np.arange(count, dtype="f4") + 0.5 - start
    return np.clip(0.5 + np.minimum(places, length - places) / (2 * BLEND), 0, 1)
