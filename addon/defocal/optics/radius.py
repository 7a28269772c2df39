"""An artist's changes to the signed blur radius, which no real lens could make."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from .depth import Pixels

LARGEST_RADIUS = 1000  # pixels; far past any useful blur, and it keeps Inf out of the sums


def masked(radius: Pixels, mask: Pixels | None) -> Pixels:
    """A mask of 1 keeps the blur, and one of 0 or NaN leaves the pixel sharp."""
    return radius if mask is None else radius * np.nan_to_num(mask).clip(0, 1)


def with_sharp_zone(radius: Pixels, zone: float) -> Pixels:
    """Every radius less `zone` pixels, so that the blur sets in smoothly at the zone's ends."""
    return radius - radius.clip(-zone, zone) if zone else radius


def shaped(
    radius: Pixels, zone: float, blur: float | None, mask: Pixels | None, limit: float = math.inf
) -> Pixels:
    """With its sharp zone, its limit and its mask. A largest radius of `blur` outlasts the zone."""
    radius = with_sharp_zone(radius, float(zone))
    if blur and zone:
        radius *= blur / (blur - zone)
    return masked(radius if limit == math.inf else radius.clip(-limit, limit), mask)


def largest_of(radii: Iterable[Pixels]) -> float:
    return max(float(max(radius.max(), -radius.min())) for radius in radii)


def distances_for(radii: Sequence[Pixels]) -> tuple[list[Pixels], float]:
    """Depths that give these radii with the focus at 1, and the largest radius. NaN is in focus.

    The largest lies at infinity if it is behind the focus.
    """
    radii = [np.nan_to_num(radius).clip(-LARGEST_RADIUS, LARGEST_RADIUS) for radius in radii]
    largest = largest_of(radii) or 1.0
    with np.errstate(divide="ignore"):
        return [1 / (1 - radius / largest) for radius in radii], largest
