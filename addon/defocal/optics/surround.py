"""What lies beyond the frame, from one wider view, as each view on the aperture would see it."""

import math
from collections.abc import Callable

import numpy as np

from .depth import Pixels
from .planes import neighbours
from .viewpoints import ApertureView, Place


class Surround:
    """A band around the frame, at the frame's own scale."""

    def __init__(self, wide: ApertureView, parallax: Callable[[Pixels], Pixels], margin: int):
        """`parallax` turns depth into the pixels that a point moves for a step of 1 in place."""
        zoom, shape = wide.viewpoint.zoom, wide.depth.shape
        # An anti-aliased fringe has the depth of what is behind, and must move with the front.
        moved = neighbours(parallax(wide.depth)[None]).min(axis=0)[0]
        self._shape, self._margin = shape, margin
        # Things from as far inside and outside the band as it is wide can move into it.
        y, x = np.indices([length + 4 * margin for length in shape], np.int32) - 2 * margin
        inside = np.minimum(np.minimum(y, shape[0] - 1 - y), np.minimum(x, shape[1] - 1 - x))
        self._y, self._x = y[inside < margin], x[inside < margin]
        down, across = (
            ((at + 0.5 - length / 2) * zoom + length / 2 - 0.5).clip(0, length - 1)
            for at, length in zip((self._y, self._x), shape, strict=True)
        )
        nearest = down.round().astype(int), across.round().astype(int)
        order = np.argsort(-moved[nearest])  # from back to front
        self._y, self._x, self._moved = self._y[order], self._x[order], moved[nearest][order]
        self._rgba = _bilinear(wide.rgba, down[order], across[order])
        self._depth = wide.depth[nearest][order]

    def around(self, view: ApertureView, place: Place, margin: int) -> tuple[Pixels, Pixels]:
        """The view's colour and depth, with `margin` more pixels on each side."""
        height, width = self._shape
        y = np.rint(self._y - place[1] * self._moved).astype(int) + margin
        x = np.rint(self._x + place[0] * self._moved).astype(int) + margin
        seen = np.full((height + 2 * margin, width + 2 * margin), -1, np.int32)
        lands = (y >= 0) & (y < seen.shape[0]) & (x >= 0) & (x < seen.shape[1])
        np.maximum.at(seen, (y[lands], x[lands]), np.flatnonzero(lands).astype(np.int32))
        is_band = np.pad(np.zeros(self._shape, bool), margin, constant_values=True)
        _fill_gaps(seen, is_band, place)

        rgba = np.pad(view.rgba, ((margin, margin), (margin, margin), (0, 0)), "edge")
        depth = np.pad(view.depth, margin, "edge")
        is_band &= seen >= 0
        rgba[is_band], depth[is_band] = self._rgba[seen[is_band]], self._depth[seen[is_band]]
        return rgba, depth


def _fill_gaps(seen: np.ndarray, wanted: np.ndarray, place: Place) -> None:
    """A gap opens where a near thing has moved aside, and the far one lies towards `place`."""
    step = math.hypot(*place)
    y, x = np.nonzero(wanted & (seen < 0))
    landed, distance = seen.copy(), 1.0
    while step and len(y) and distance < max(seen.shape):
        found = landed[
            (y - round(distance * place[1] / step)).clip(0, seen.shape[0] - 1),
            (x + round(distance * place[0] / step)).clip(0, seen.shape[1] - 1),
        ]
        seen[y, x] = found
        y, x, distance = y[found < 0], x[found < 0], 1.25 * distance + 1


def _bilinear(rgba: Pixels, down: Pixels, across: Pixels) -> Pixels:
    top, left = down.astype(int), across.astype(int)
    bottom, right = np.minimum(top + 1, len(rgba) - 1), np.minimum(left + 1, rgba.shape[1] - 1)
    y, x = ((at - start).astype(np.float32)[:, None] for at, start in ((down, top), (across, left)))
    upper, lower = (rgba[row, left] * (1 - x) + rgba[row, right] * x for row in (top, bottom))
    return upper * (1 - y) + lower * y
