"""Composite blurred layers at a reduced size, each only where its light reaches."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .layer_blur import blurred_layer, over
from .planes import Planes, enlarged, pooled, window, zeros

Corner = Any  # a row and a column, in numpy


class Canvas:
    """A picture of C + 1 planes, with one pixel for each square of `scale` of a frame's."""

    def __init__(self, like: Planes, planes: int, shape: Sequence[int], scale: int) -> None:
        self._shape, self._scale = shape, scale
        # A ring of one square around the frame keeps its outermost pixels, which continue outwards.
        self._size = np.array([math.ceil(length / scale) + 2 for length in shape])
        self.picture = zeros(like, planes, *self._size)

    def add(
        self,
        read: Callable[[Corner, Corner], Planes],
        held: tuple[Corner, Corner],
        kernel: Planes,
        radius: float,
        in_front: bool,
    ) -> None:
        """Blur a layer, and put it in front of those so far, or behind them.

        `held` is its first and last pixel. `read` gives the planes that `blurred_layer` takes, from
        one corner of the frame's pixels to just before another.
        """
        scale, reach = self._scale, len(kernel) // 2
        # The squares that its light reaches, and around them those that its blur reads.
        first = np.maximum(held[0] // scale - reach, 0)
        stop = np.minimum(held[1] // scale + 3 + reach, self._size)
        low, high = np.maximum(first - reach, 0), np.minimum(stop + reach, self._size)
        start, end = (low - 1) * scale, (high - 1) * scale
        corner = np.maximum(start, 0)
        planes = read(corner, np.minimum(end, self._shape))
        planes = pooled(window(planes, *map(range, start - corner, end - corner)), scale)
        planes = window(planes, *map(range, first - reach - low, stop + reach - low))
        new, old = (
            blurred_layer(planes, kernel, radius),
            window(self.picture, *map(range, first, stop)),
        )
        self.picture[:, *map(slice, first, stop)] = over(new, old) if in_front else over(old, new)

    def at_full_size(self, planes: Planes) -> Planes:
        """`planes` lie as `picture` does."""
        if self._scale == 1:
            return planes[:, 1:-1, 1:-1]
        inside = (range(self._scale, self._scale + length) for length in self._shape)
        return enlarged(planes, self._scale, *inside)
