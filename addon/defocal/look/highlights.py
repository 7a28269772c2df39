"""Gives clipped highlights back some of the brightness that makes a bokeh."""

import numpy as np

from ..optics.depth import Pixels
from .settings import Look

KNEE = 0.25  # the boost is whole this far above the threshold, which at 0.8 is where a JPEG clips
FADE = (1.0, 4.0)  # px of radius over which it sets in, so that what is sharp stays as it is


def boosted(rgba: Pixels, radius: Pixels, look: Look) -> Pixels:
    """(H, W, 4), before the blur by the signed (H, W) `radius`."""
    if not look.highlight_boost:
        return rgba
    level = level_of(rgba)
    rows, columns = np.nonzero(level > look.highlight_threshold)
    # The anti-aliased edge of a sharp, bright thing has the depth of what is beside it.
    sizes = np.pad(np.abs(radius), 1, "edge")
    least = np.min([sizes[rows + y, columns + x] for y in range(3) for x in range(3)], axis=0)
    result = rgba.copy()
    result[rows, columns, :3] *= gain(level[rows, columns], least, look)[:, None]
    return result


def level_of(rgba: Pixels) -> Pixels:
    """The brightest channel, since a coloured light clips in that one first."""
    return np.maximum(np.maximum(rgba[..., 0], rgba[..., 1]), rgba[..., 2])


def gain(level: Pixels, radius: Pixels, look: Look) -> Pixels:
    brightness = smoothstep((level / look.highlight_threshold - 1) / KNEE)
    blur = smoothstep((np.abs(radius) - FADE[0]) / (FADE[1] - FADE[0]))
    return np.exp2(look.highlight_boost * brightness * blur)


def smoothstep(values: Pixels) -> Pixels:
    unit = np.clip(values, 0, 1)
    return unit * unit * (3 - 2 * unit)
