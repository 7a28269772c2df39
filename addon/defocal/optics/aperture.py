"""The aperture's shape, and the small image of it that models take."""

import math
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from ..errors import DefocalError, require_positive
from .depth import Pixels

APERTURE_SIZE = 128  # pixels a side
MAX_BLADES = 16  # Blender's own limit


@dataclass(frozen=True)
class Aperture:
    """The shape of the bokeh behind the focus plane. In front of it, the shape is turned 180°."""

    blades: int = 0  # under 3 is a circle
    rotation: float = 0.0  # degrees
    ratio: float = 1.0  # anamorphic: divides the shape's width
    # Transmission over the square around the unit circle, top row first. It replaces the blades.
    image: Pixels | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.blades not in range(MAX_BLADES + 1):
            raise DefocalError(f"blades must be from 0 to {MAX_BLADES}, not {self.blades}")
        if not (isinstance(self.rotation, Real) and math.isfinite(self.rotation)):
            raise DefocalError(f"rotation must be a finite angle, not {self.rotation}")
        require_positive("ratio", self.ratio)

    def on_pixels(self, aspect: float) -> "Aperture":
        """The shape on pixels `aspect` times as wide as tall, for a radius that counts rows."""
        return replace(self, ratio=self.ratio * aspect)


def aperture_extent(aperture: Aperture) -> float:
    """The bokeh's longer half-axis, in blur radii."""
    return max(1.0, 1 / aperture.ratio)


def aperture_image(aperture: Aperture) -> Pixels:
    """A far point's bokeh, top row first, over a square of half-side `aperture_extent`."""
    stretch = aperture_extent(aperture) * aperture.ratio, aperture_extent(aperture)
    shape = _polygon(aperture) if aperture.image is None else _transmission(aperture.image)
    rows, columns = _resampling(shape.shape[0], stretch[1]), _resampling(shape.shape[1], stretch[0])
    image = rows @ shape @ columns.T
    return (image / image.max()).astype(np.float32)


def resampled(images: Pixels, size: int) -> Pixels:
    """Square (..., N, N) images as (..., size, size), each pixel the mean of what it covers."""
    overlap = _resampling(images.shape[-1], 1, size) * (size / 2)
    return (overlap @ images @ overlap.T).astype(np.float32)


def _polygon(aperture: Aperture) -> Pixels:
    side = (np.arange(APERTURE_SIZE) + 0.5) * 2 / APERTURE_SIZE - 1
    x, y = side[None, :], -side[:, None]
    if aperture.blades < 3:
        inside = 1 - np.hypot(x, y)
    else:
        # In Cycles the middle of a blade, not a corner, lies at `rotation` from +x.
        normals = np.radians(aperture.rotation + np.arange(aperture.blades) * 360 / aperture.blades)
        outwards = np.max([x * np.cos(angle) + y * np.sin(angle) for angle in normals], axis=0)
        inside = np.cos(np.pi / aperture.blades) - outwards
    return np.clip(inside * APERTURE_SIZE / 2 + 0.5, 0, 1)


def _transmission(image: Pixels) -> Pixels:
    if image.ndim != 2 or not np.isfinite(image).all() or not (image > 0).any():
        raise DefocalError("the aperture image must be one finite channel that is not all black")
    return np.maximum(image, 0)


def _resampling(count: int, squeeze: float, size: int = APERTURE_SIZE) -> Pixels:
    """The overlap of `count` cells, squeezed about the centre, with each pixel of the image."""
    cells = np.linspace(-1, 1, count + 1) / squeeze
    pixels = np.linspace(-1, 1, size + 1)[:, None]
    return np.maximum(np.minimum(cells[1:], pixels[1:]) - np.maximum(cells[:-1], pixels[:-1]), 0)
