"""What every method finds, and the side and the confidence that follow from it."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..optics.depth import Pixels
from .ladder import radius_at

Method = Literal["net", "graphcut", "dfd-net"]
Side = Literal["auto", "near", "far"]

CERTAIN = 20.0  # log odds
TOLERANCE = 1.0  # pixels of radius, within which a result counts as right
# Networks are surer than they should be of scenes unlike their training's, so their expected
# errors are multiplied by this, and their log odds divided by it.
CAUTION = 1.5


class Measurement(NamedTuple):
    """Planes with a value for each square of `side` pixels."""

    size: Pixels  # the blur's radius in pixels, without its sign
    error: Pixels  # the expected error of that, in pixels
    farness: Pixels  # the log odds of the far side of focus
    side: int
    unit: int  # pixels: the picture was measured at one over this of its size

    @classmethod
    def from_ladder(
        cls, position: Pixels, error: Pixels, farness: Pixels, unit: int, side: int
    ) -> "Measurement":
        position = position.clip(0, 1)
        spread = (radius_at(position + error) - radius_at(position - error)) / 2
        return cls(radius_at(position) * unit, spread * np.float32(unit), farness, side, unit)

    def enlarged(self, factor: int) -> "Measurement":
        """In the pixels of a picture that is `factor` times as large."""
        size, error, farness, side, unit = self
        return Measurement(factor * size, factor * error, farness, factor * side, factor * unit)


class Signed(NamedTuple):
    radius: Pixels
    sure_side: Pixels  # from 0, if either side of focus is as likely, to 1
    confidence: Pixels  # the chance that the radius is within `TOLERANCE`, and on the right side


def signed_radius(
    found: Measurement, sky: float, side: Side, is_stack: bool, usable: NDArray[np.bool_]
) -> Signed:
    """`usable` is where the pictures show the same thing."""
    size, farness = found.size, found.farness / CAUTION
    if side == "auto":
        if not is_stack:
            farness = farness * _relief(size[usable] / found.unit)
        # Nothing behind the focus plane is more blurred than the sky.
        farness = np.where((size > 1.25 * sky + found.unit) | (sky == 0), -CERTAIN, farness)
    else:
        farness = np.full_like(size, CERTAIN if side == "far" else -CERTAIN)
    radius = np.where(farness > 0, np.minimum(size, sky), -size)
    # The errors are taken to be Laplace's. What was cut off at the sky's size is an error too.
    error = CAUTION * found.error + (size - np.abs(radius)) / 2 + 1e-3
    wrong_side = 1 / (1 + np.exp(np.minimum(np.abs(farness), CERTAIN)))
    matters = np.minimum(2 * size / TOLERANCE, 1) ** 2
    confidence = (1 - np.exp(-TOLERANCE / error)) * (1 - wrong_side * matters)
    return Signed(radius, 1 - 2 * wrong_side, confidence)


def _relief(sizes: Pixels) -> float:
    """From nearly 0, if one blur fills the picture and so nothing tells its side, up to 1."""
    least, typical, most = np.quantile(sizes, [0.05, 0.5, 0.95]) if sizes.size else (0, 0, 0)
    return float(np.clip((most - least) / (0.3 + 0.2 * typical) - 1, 0.02, 1))
