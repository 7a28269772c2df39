"""Blur measured in a camera's photographs, for the whole scene at once."""

import math
from collections.abc import Sequence

import numpy as np

from ..optics.depth import Pixels
from .beliefs import pooled_alike
from .clues import WIDE, Clues, clues
from .ladder import Blur, radius_at
from .measurement import CAUTION, Measurement
from .network import DepthModel
from .planes import luma, mid_grey, pooled, smoothed
from .shots import Shots
from .surfaces import flattened

FIRST_PIXELS = 400_000  # at most, for a first look that tells how wide the blur is
# Pixels of radius. A picture is reduced until its widest blurs are about this size: it has no more
# to tell when it is larger, and a lens's flaws and the noise count for more.
BEST_RADIUS = 6.0
ALIKE = 0.03  # the difference of tone within which two cells may show one surface


def gather_clues(
    shots: Shots, blurs: Sequence[Blur], sky: float, refine: bool
) -> tuple[Clues, int]:
    """The clues, and the factor by which the pictures were reduced for them.

    With `refine`, a slight blur is measured again on larger pictures.
    """

    def at(factor: int) -> Clues:
        small = [pooled(picture, factor) for picture in shots.pictures]
        narrower = [blur.reduced(factor) for blur in blurs]
        return clues(small, narrower, sky / factor, pooled(shots.covered, factor))

    coarsest = math.ceil(math.sqrt(shots.covered.size / FIRST_PIXELS))
    found = at(coarsest)
    sizes = radius_at(found.planes[WIDE][found.firmness > 0.5])
    widest = coarsest * float(np.quantile(sizes, 0.9)) if sizes.size else math.inf
    if not refine or widest >= coarsest * BEST_RADIUS / 2:
        return found, coarsest
    factor = max(round(widest / BEST_RADIUS), 1)
    return (found if factor == coarsest else at(factor)), factor


def measure_cells(found: Clues, factor: int, model: DepthModel) -> Measurement:
    # The network's mistakes on a scene and on its mirror image differ, so their mean is better.
    mirrored = model.measure_cells(found.planes[..., ::-1])[..., ::-1]
    position, error, farness = (model.measure_cells(found.planes) + mirrored) / 2
    return Measurement.from_ladder(position, error, farness, factor, side=factor * found.side)


def settled(
    radius: Pixels, found: Measurement, trust: Pixels, sky: float, picture: Pixels
) -> Pixels:
    """The cells' signed `radius`, with what is doubtful replaced by the planes around it.

    `trust`, from 0 to 1, is what speaks for a cell besides its expected error.
    """
    weight = np.square(0.1 / (found.error / found.unit + 0.05)) * (trust + 0.01)
    colours = pooled(picture, found.side)
    tone = np.sqrt(colours * (0.2 / mid_grey(colours)))
    # Sharing among neighbours of one shade draws the network's soft steps to the picture's edges.
    sums = pooled_alike(np.stack([weight * radius, weight]), luma(tone), ALIKE, (1, 2, 4))
    radius = np.minimum(flattened(sums[0] / sums[1] / found.unit, weight, tone) * found.unit, sky)
    # Near the sky's radius, a little too much is many times too far, and a little too little does
    # small harm. So the least relative error of depth lies nearer than the likeliest radius.
    doubt = min(CAUTION * float(np.median(found.error)), sky / 4)
    return radius - doubt**2 / (sky - radius + doubt + 1e-6)


def stillness(pictures: Sequence[Pixels], found: Clues, factor: int) -> Pixels:
    """For each cell, from 1 down to 0 where something moved or changed between the photographs."""
    shades = np.array([smoothed(pooled(luma(p), factor * found.side), 2.5) for p in pictures])
    change = np.ptp(np.log(shades + 0.1 * mid_grey(shades[0])), axis=0)
    return 1 / (1 + (found.unexplained / 0.3) ** 4 + (change / 0.25) ** 4)
