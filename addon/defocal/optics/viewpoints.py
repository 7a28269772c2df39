"""Pinhole views from points on the aperture, and the part of the aperture that each stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .aperture import APERTURE_SIZE, Aperture, aperture_extent, aperture_image
from .depth import Pixels

MOST_VIEWS = 16  # around the centre
LARGEST_RING = 7  # more views than this cover the aperture better in a spiral
# Neighbouring views share the aperture over this part of the distance between them. They see what
# is hidden from different sides, so their errors partly cancel.
OVERLAP = 0.3
LEAST_SHARE = 1e-3  # of the aperture's light; a view with less is left out

Place = tuple[float, float]  # x to the right and y up, as the camera sees it


@dataclass(frozen=True)
class Viewpoint:
    place: Place = (0.0, 0.0)  # scene units from the lens's centre
    focus: float = math.inf  # the distance at which the view lines up with the central one
    zoom: float = 1.0  # under 1, the view is wider by 1 / zoom about its middle, in as many pixels
    # `Lens.magnification` of the central camera, which the lens of a refocus need not have.
    magnification: float = 1.0


class ApertureView(NamedTuple):
    rgba: Pixels  # (H, W, 4), linear and premultiplied
    depth: Pixels  # (H, W), planar Z
    viewpoint: Viewpoint


class Share(NamedTuple):
    """A view's part of the aperture."""

    weight: float  # the shares' weights add up to 1
    aperture: Aperture  # centred on the view
    size: float  # the half-side of that aperture's image, in radii of the whole one
    part: Pixels  # over the whole aperture's image: the share of each ray that is this view's


def spread_over(aperture: Aperture, count: int) -> list[Place]:
    """In aperture radii: the centre, and `count` more, each in the middle of its own part."""
    light, x, y = (plane[::2, ::2].ravel() for plane in _sampled(aperture))
    steps = np.arange(count + 1)
    if count <= LARGEST_RING:
        # Turned so that no two share an x or a y, which upright bars would hide the same from.
        turns, distances = math.tau * (steps + 0.3) / count, 0.65 * (steps > 0)
    else:
        turns, distances = math.pi * (3 - math.sqrt(5)) * steps, 0.85 * np.sqrt(steps / count)
    places = np.stack([distances * np.cos(turns) / aperture.ratio, distances * np.sin(turns)], 1)
    for _ in range(4 if count <= LARGEST_RING else 20):  # Lloyd's algorithm
        nearest = np.hypot(x - places[:, :1], y - places[:, 1:]).argmin(axis=0)
        for index in steps[1:]:
            if (own := light * (nearest == index)).any():
                places[index] = np.average([x, y], axis=1, weights=own)
    return [(float(across), float(up)) for across, up in places]


def shares_of(aperture: Aperture, places: Sequence[Place]) -> list[Share | None]:
    """`places` are in radii of `aperture`, and may lie outside it."""
    light, x, y = _sampled(aperture)
    distances = np.array([np.hypot(x - across, y - up) for across, up in places])
    spacing = min((math.hypot(*place) for place in places if any(place)), default=1.0)
    closeness = (1 - (distances - distances.min(axis=0)) / (OVERLAP * spacing)).clip(0)
    parts = light * closeness / closeness.sum(axis=0)
    parts[parts.sum(axis=(1, 2)) < LEAST_SHARE * light.sum()] = 0
    extent = aperture_extent(aperture)

    def share(part: Pixels, own: Pixels, across: float, up: float) -> Share:
        reach = np.maximum(np.abs(x - across), np.abs(y - up))[part > 0].max()
        size = float(reach) + extent / APERTURE_SIZE
        rows, columns = (_window(middle / extent, size / extent) for middle in (-up, across))
        weight, centred = float(part.sum() / parts.sum()), Aperture(image=rows @ part @ columns.T)
        return Share(weight, centred, size, own)

    each = zip(parts, closeness / closeness.sum(axis=0), places, strict=True)
    return [share(part, own, *place) if part.any() else None for part, own, place in each]


def _sampled(aperture: Aperture) -> tuple[Pixels, Pixels, Pixels]:
    """The aperture's image, and the x and y of its pixels in aperture radii."""
    side = ((np.arange(APERTURE_SIZE) + 0.5) * 2 / APERTURE_SIZE - 1) * aperture_extent(aperture)
    x, y = np.meshgrid(side, -side)
    return aperture_image(aperture), x, y


def _window(middle: float, half: float) -> Pixels:
    """The matrix that resamples `middle` ± `half` of an image from -1 to 1 into a whole image."""
    old = np.linspace(-1, 1, APERTURE_SIZE + 1)
    new = (middle + half * old)[:, None]
    return np.maximum(np.minimum(old[1:], new[1:]) - np.maximum(old[:-1], new[:-1]), 0)
