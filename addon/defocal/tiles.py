"""Cut a frame into the overlapping tiles that blur it soonest, within a bound on memory."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from .lens import Pixels

TILE_BYTES = 0.9e9
MOST_AT_ONCE = 3
# The shipped model's peak memory for a pixel: for each depth in its block, and if it is at an edge.
DEPTH_BYTES, EDGE_BYTES = 400, 3000
RUN_PIXELS = 30_000  # a run's fixed cost, as the pixels that take as long
LEAST_SIDE = 128  # px


class Span(NamedTuple):
    """One axis of a tile."""

    source: slice  # what the model sees
    kept: slice  # what it is trusted for
    within: slice  # the same, counted from the source's start


class Tiling(NamedTuple):
    tiles: list[tuple[Span, Span]]  # rows, columns
    at_once: int  # how many fit in memory


def tiling(radius: Pixels, overlap: int, multiple: int, lanes: int) -> Tiling:
    """`lanes` tiles are expected to run side by side."""
    pixel_bytes = _pixel_bytes(radius)
    # A tile that is nearly all overlap would save little memory, for much time.
    most_pixels = max(TILE_BYTES / pixel_bytes, (4 * overlap + 2 * multiple) ** 2)
    rows, columns = (_cuts(length, overlap, multiple) for length in radius.shape)

    def cost(sides: tuple[int, int]) -> tuple[float, int]:
        pixels, count = math.prod(sides), len(rows[sides[0]]) * len(columns[sides[1]])
        return max(pixels, most_pixels), math.ceil(count / lanes) * (pixels + RUN_PIXELS)

    height, width = min(product(rows, columns), key=cost)
    fitting = int(MOST_AT_ONCE * TILE_BYTES / (height * width * pixel_bytes))
    return Tiling(list(product(rows[height], columns[width])), min(max(fitting, 2), MOST_AT_ONCE))


def _cuts(length: int, overlap: int, multiple: int) -> dict[int, list[Span]]:
    """The ways to cut an axis, by their longest source.

    Sources start on the model's grid, so that its pyramids agree from tile to tile.
    """
    cells, shared = math.ceil(length / multiple), math.ceil(2 * overlap / multiple)
    cuts = {cells * multiple: [Span(*[slice(0, length)] * 3)]}
    for count in range(2, min(length // LEAST_SIDE, cells - shared) + 1):
        side = (math.ceil((cells - shared) / count) + shared) * multiple
        if side in cuts:
            continue
        starts = [(cells - shared) * i // count * multiple for i in range(count + 1)]
        edges = [0, *(start + shared * multiple // 2 for start in starts[1:-1]), length]
        cuts[side] = [
            Span(slice(first, last + shared * multiple), slice(a, b), slice(a - first, b - first))
            for (first, last), (a, b) in zip(pairwise(starts), pairwise(edges), strict=True)
        ]
    return cuts


def _pixel_bytes(radius: Pixels) -> float:
    """Estimated on every fourth row, in blocks of 24 pixels."""
    rows, columns = (length // 24 for length in radius.shape)
    if not rows * columns:
        return DEPTH_BYTES
    # In steps of a pixel near focus, and of a twelfth of the radius far from it.
    steps = 12 * np.arcsinh(radius[: rows * 24 : 4, : columns * 24] / 16)
    samples = steps[:, ::4]
    is_edge = np.any([np.abs(steps[:, shift::4] - samples) > 1 for shift in (1, 2, 3)], 0)
    is_edge[1:] |= np.abs(samples[1:] - samples[:-1]) > 1
    blocks = np.sort(np.rint(samples).reshape(rows, 6, columns, 6).swapaxes(1, 2).reshape(-1, 36))
    depths = 1 + np.count_nonzero(blocks[:, 1:] != blocks[:, :-1]) / len(blocks)
    return max(DEPTH_BYTES * depths, DEPTH_BYTES + EDGE_BYTES * float(is_edge.mean()))
