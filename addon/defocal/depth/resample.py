"""Pictures at a fraction of their size, and in tiles."""

import math

import numpy as np

from ..images.parts import Window
from ..optics.depth import Pixels


def padded(planes: Pixels, multiple: int) -> Pixels:
    """CxHxW with its last row and column repeated up to a multiple of pixels."""
    return np.pad(planes, [(0, 0), *((0, -n % multiple) for n in planes.shape[1:])], "edge")


def reduced(picture: Pixels, factor: int) -> Pixels:
    """The mean of each square of `factor` pixels a side, or of what there is at the border."""
    for axis in (0, 1) if factor > 1 else ():
        lines = picture.swapaxes(0, axis)
        total = lines[::factor].copy("K")
        for offset in range(1, factor):
            more = lines[offset::factor]
            total[: len(more)] += more
        total[:-1] /= factor
        total[-1] /= (len(lines) - 1) % factor + 1
        picture = total.swapaxes(0, axis)
    return picture


def tiles(height: int, width: int, side: int) -> list[Window]:
    """Windows of equal size, at most `side` a side, that cover a picture."""
    down, across = (math.ceil(n / math.ceil(n / side)) for n in (height, width))
    return [
        Window(x, y, min(across, width - x), min(down, height - y))
        for y in range(0, height, down)
        for x in range(0, width, across)
    ]
