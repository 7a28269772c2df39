"""The side of focus, from the faint colour that a real lens gives to blurred edges.

An achromatic lens focuses green a little closer to itself than red and blue. So green is the more
blurred behind the focus plane, and the less blurred in front of it. Stopping down hides that.
"""

import numpy as np

from ..optics.depth import Pixels
from .planes import luma, mid_grey, pooled, smoothed, unpooled

MAGENTA = np.array([0.5, -1, 0.5], np.float32)
SIGMA = 2.0  # pixels: the finest colour that a JPEG keeps well
RADII = (0, 1, 2, 4, 8, 16)  # pixels; blurs between them are blended
SIGMA_PER_RADIUS = 0.47  # a Gaussian that is about as wide as a disc


def fringes(sharp: Pixels, blurred: Pixels, size: Pixels, side: int) -> tuple[Pixels, Pixels]:
    """For each cell of `side` pixels, the fringe, which is positive behind focus, and its weight.

    The HxWx3 pictures are aligned and equally exposed. `size` is each cell's blur radius.
    """
    radius = unpooled(smoothed(size, 1), side, sharp.shape)
    grey = mid_grey(pooled(sharp, side))
    expected = np.zeros_like(sharp)
    for each, hat in zip(RADII, np.eye(len(RADII)), strict=True):
        if (share := np.interp(radius, RADII, hat).astype(np.float32)).any():
            layer = smoothed(sharp, SIGMA_PER_RADIUS * each) if each else sharp
            expected += share[..., None] * layer
    expected, seen = (np.sqrt(picture * (0.2 / grey) + 0.003) for picture in (expected, blurred))
    seen *= unpooled(_ratio(pooled(expected, side), pooled(seen, side)), side, sharp.shape)

    def mean(plane: Pixels) -> Pixels:
        return smoothed(pooled(plane, side), 1)

    # A change of blur shows as the picture's second derivative.
    bend = _band(luma(expected))
    bend -= smoothed(bend, SIGMA)
    tint, own_tint = _band((seen - expected) @ MAGENTA), _band(expected @ MAGENTA)
    contrast = mean(bend * bend) + 1e-10
    # Noise, and an edge between two colours, can pass for a fringe.
    variance = (4e-7 + 0.05 * mean(own_tint * own_tint)) / contrast + 0.03**2
    return np.clip(mean(tint * bend) / contrast, -0.2, 0.2), 0.03**2 / variance


def _ratio(wanted: Pixels, seen: Pixels) -> Pixels:
    return smoothed(wanted, 2) / smoothed(seen, 2)


def _band(plane: Pixels) -> Pixels:
    return smoothed(plane, SIGMA) - smoothed(plane, 2 * SIGMA)
