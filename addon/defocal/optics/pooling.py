"""Lend the samples of the outer aperture views to the central one.

A stopped-down lens or a mask uses little but the central view, which has only its share of the
samples. Most of what that view shows is in the others too, moved by its parallax.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .depth import Pixels
from .planes import neighbours
from .viewpoints import Place

SAME_SURFACE = 0.7  # px, by which two views' parallaxes for one point may differ
# The difference, in square roots of light, past which a view shows something else: a glint, or
# what is seen through glass.
SAME_COLOUR = 0.2


def pooled_view(
    rgba: Pixels, parallax: Pixels, others: Iterable[tuple[Pixels, Pixels, Place]]
) -> Pixels:
    """(H, W, 4): the central view's mean with the `others`, where they show the same surface.

    A parallax is the (H, W) pixels that each point moves for a step of 1 in place. Each other view
    is its colour, its parallax and its place.
    """
    total, weight, tone = rgba.copy(), np.ones_like(parallax), np.sqrt(rgba.clip(0))
    (y, x), unevenness = np.indices(parallax.shape, np.float32), _unevenness(parallax, 1)
    for colour, own, (across, up) in others:
        rows, columns = y - np.float32(up) * parallax, x + np.float32(across) * parallax
        at = _nearest(rows, len(y)), _nearest(columns, y.shape[1])
        # A pixel on an edge mixes two surfaces, which move apart from view to view.
        apart = np.abs(own[at] - parallax) + unevenness + _unevenness(own, 2)[at]
        apart *= np.hypot(across, up) / SAME_SURFACE
        seen = _cubic(colour, rows, columns)
        unlike = np.abs(np.sqrt(seen.clip(0)) - tone).max(axis=2) / SAME_COLOUR
        trust = np.nan_to_num(np.exp(-(apart**2) - unlike**2))
        total += trust[..., None] * np.nan_to_num(seen)
        weight += trust
    return total / weight[..., None]


def _unevenness(parallax: Pixels, reach: int) -> Pixels:
    """Its range within `reach` pixels. Near the frame's edge that is unknown, and so infinite."""
    ends = np.stack([parallax, -parallax])
    for _ in range(reach):
        ends = neighbours(ends).max(axis=0)
    result, inner = np.full_like(parallax, np.inf), np.s_[reach:-reach, reach:-reach]
    result[inner] = ends.sum(axis=0)[inner]
    return result


def _nearest(places: Pixels, length: int) -> NDArray[np.int32]:
    return places.round().clip(0, length - 1).astype(np.int32)


def _cubic(rgba: Pixels, rows: Pixels, columns: Pixels) -> Pixels:
    """Catmull and Rom's, which keeps fine detail where a linear blend would soften it."""

    def taps(places: Pixels, length: int) -> list[tuple[NDArray[np.int32], Pixels]]:
        first = np.floor(places)
        t = places - first
        weights = ((2 - t) * t - 1) * t, (3 * t - 5) * t * t + 2, ((4 - 3 * t) * t + 1) * t
        steps = enumerate((*weights, (t - 1) * t * t), -1)
        return [(_nearest(first + step, length), weight / 2) for step, weight in steps]

    height, width, _ = rgba.shape
    flat, result, across = rgba.reshape(-1, 4), np.zeros_like(rgba), taps(columns, width)
    for row, down in taps(rows, height):
        for column, weight in across:
            result += (down * weight)[..., None] * flat.take(row * width + column, axis=0)
    return result
