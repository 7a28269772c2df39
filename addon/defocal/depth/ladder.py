"""The blurs to try, from least to most. A position on the ladder runs from 0 to 1."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..optics.aperture import Aperture, aperture_extent, aperture_image
from ..optics.depth import Pixels
from .gaussian import SIGMA_RANGE, gaussian_weights, label_sigmas

MAX_RADIUS = 32.0  # pixels; a picture with more blur is reduced first
KNEE = 2.0  # pixels; radii are evenly spaced below it, and in equal ratios above


def radius_at(position: NDArray[Any]) -> Pixels:
    return KNEE * np.expm1(position * math.log1p(MAX_RADIUS / KNEE))


def position_of(radius: NDArray[Any]) -> Pixels:
    return np.log1p(radius / KNEE) / math.log1p(MAX_RADIUS / KNEE)


@dataclass(frozen=True)
class GaussianLadder:
    """The thesis's blur. Position 0 is label 255."""

    sigma_range: tuple[float, float] = SIGMA_RANGE
    encoded: bool = True  # whether the blur acted on sRGB values, rather than on light
    levels = 48
    exact = True  # each pixel is one blur of the sharp picture, even at an edge

    def __post_init__(self) -> None:
        label_sigmas(self.sigma_range)  # checks the range

    @property
    def reach(self) -> int:
        return math.ceil(4 * self.sigma_range[1])

    @property
    def anchors(self) -> NDArray[Any]:
        """The positions that are really blurred. In equal ratios they interpolate best."""
        least, most = (sigma + 0.1 for sigma in self.sigma_range)
        count = max(math.ceil(math.log(most / least) / 0.2) + 1, 4)
        return (np.geomspace(least, most, count) - least) / (most - least)

    def transfer(self, position: float, down: Pixels, across: Pixels) -> Pixels:
        """The blur's gain at these frequencies, in radians a pixel."""
        weights = gaussian_weights(float(np.interp(position, (0, 1), self.sigma_range)))
        steps = np.arange(len(weights), dtype="f4")
        return np.outer(
            *(2 * np.cos(np.outer(f, steps)) @ weights - weights[0] for f in (down, across))
        )


@dataclass(frozen=True)
class LensLadder:
    """A thin lens's blur, by the size of its radius alone."""

    aperture: Aperture
    encoded = False
    levels = 32
    exact = False

    @property
    def reach(self) -> int:
        return math.ceil(MAX_RADIUS * min(aperture_extent(self.aperture), 4))

    @property
    def anchors(self) -> NDArray[Any]:
        return np.linspace(0, 1, 18)

    def transfer(self, position: float, down: Pixels, across: Pixels) -> Pixels:
        return bokeh_transfer(self.aperture, float(radius_at(np.array(position))), down, across)


Ladder = GaussianLadder | LensLadder


class Blur(NamedTuple):
    """One picture's signed radius, as `scale * radius + offset` of the main picture's."""

    scale: float = 1.0
    offset: float = 0.0  # pixels
    aperture: Aperture = Aperture()

    def reduced(self, factor: float) -> "Blur":
        return self._replace(offset=self.offset / factor)


def bokeh_transfer(aperture: Aperture, radius: float, down: Pixels, across: Pixels) -> Pixels:
    """A lens blur's gain at these frequencies, in radians a pixel.

    Only the real part: the mean of the near and the far bokeh, which are 180° apart.
    """
    shape, size = _shape(aperture), radius * aperture_extent(aperture)
    offsets = (np.arange(len(shape), dtype="f4") * 2 + 1 - len(shape)) * (size / len(shape))
    rows, columns = np.outer(down, offsets), np.outer(offsets, across)
    return np.cos(rows) @ shape @ np.cos(columns) - np.sin(rows) @ shape @ np.sin(columns)


def interpolation(anchors: NDArray[Any], positions: NDArray[Any]) -> Pixels:
    """Cubic weights, anchors by positions."""
    weights = np.zeros((len(anchors), len(positions)), np.float32)
    first = np.clip(np.searchsorted(anchors, positions) - 2, 0, len(anchors) - 4)
    for i in range(4):
        others = anchors[[first + j for j in range(4) if j != i],]
        lagrange = np.prod((positions - others) / (anchors[first + i] - others), axis=0)
        weights[first + i, np.arange(len(positions))] = lagrange
    return weights


@functools.lru_cache(4)
def _shape(aperture: Aperture) -> Pixels:
    image = aperture_image(aperture)
    halved = image.reshape(len(image) // 2, 2, -1, 2).sum((1, 3))
    return halved / halved.sum()
