"""Blur the layers that are too wide for a model's tiles, over the whole frame at a reduced size.

So tiles overlap by little whatever the radius, and any radius costs about the same.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..optics.canvas import Canvas, Corner
from ..optics.layer_blur import layer_kernel, limited, over, with_limits
from ..optics.planes import Planes, enlarged, zeros

BLOCK = 8  # px a side; a model lists the layers that each block holds
CELL = 4  # px a side; it gives their means over the block's four cells
LEAST_TAPS = 16  # in a radius, once it spans that many cells: fewer would soften a bokeh's rim


class Entries(NamedTuple):
    """Layers in blocks, as a model lists them: block by block, and each from front to back."""

    cells: Planes  # (C + 2, entries, 4): colour times coverage, coverage, and the unhidden share
    places: Any  # (3, entries), in numpy: the block's row and column, and the layer's radius


Layers = dict[float, Entries]  # by radius; those too narrow to be wide are together at 0


class _Layer(NamedTuple):
    radius: float
    planes: Planes  # (C + 2, rows, columns) of cells, as `blurred_layer` takes them
    first: Corner  # the row and column of the first cell that it has
    last: Corner

    def within(self, corner: Corner, end: Corner) -> Planes:
        return self.planes[:, *map(slice, corner, end)]

    @property
    def pooling(self) -> int:
        return pooling_for(self.radius)


def pooling_for(radius: float) -> int:
    """The cells along each side of a pixel, at the size where a wide layer is blurred."""
    return 2 ** max(int(math.log2(abs(radius) / CELL / LEAST_TAPS)), 0)


def by_layer(entries: Entries, past: float) -> Layers:
    """A layer is wide if its radius is over `past`."""
    cells, places = entries
    radius = np.where(np.abs(places[2]) > past, places[2], 0)
    # A block's first narrow layer stands for them all: it tells what is unhidden from there on.
    is_first = np.diff(np.stack([*places[:2], radius]), prepend=-1).any(axis=0)
    order = np.flatnonzero(is_first)[np.argsort(radius[is_first], kind="stable")]
    radii, starts = np.unique(radius[order], return_index=True)
    parts = (Entries(cells[:, part], places[:, part]) for part in np.split(order, starts[1:]))
    return dict(zip(radii.tolist(), parts, strict=False))


def wide_picture(
    tiles: Sequence[Layers], shape: Sequence[int], aperture: Planes, side: int
) -> Planes:
    """The wide layers in front of focus (`side` -1) or behind it (1), in `shape` cells.

    The picture of C + 1 planes comes with its limits, as `with_limits` gives them. A side with no
    wide layer gives None.
    """
    if not any(radius * side > 0 for tile in tiles for radius in tile):
        return None
    like = next(entries.cells for tile in tiles for entries in tile.values())
    picture = zeros(like, len(like) - 1, *shape)
    for pooling, layers in groupby(_layers(tiles, like, shape, side), lambda layer: layer.pooling):
        picture = over(_composited(layers, like, shape, pooling, aperture), picture)
    return with_limits(picture)


def with_wide(
    picture: Planes, sides: Sequence[Planes], backdrop: Planes, rows: range, columns: range
) -> Planes:
    """The finished (C, rows, columns), from a model's picture of them and the two wide pictures.

    The model's ends with its coverage, and shows the backdrop wherever it is not covered.
    """
    colour, (near, far) = picture[:-1], sides
    if far is not None:
        far = limited(enlarged(far, CELL, rows, columns))
        behind = far[:-1] - far[-1:] * enlarged(backdrop, BLOCK, rows, columns)
        colour = colour + (1 - picture[-1:]) * behind
    if near is not None:
        near = limited(enlarged(near, CELL, rows, columns))
        colour = near[:-1] + (1 - near[-1:]) * colour
    return colour


def _layers(
    tiles: Sequence[Layers], like: Planes, shape: Sequence[int], side: int
) -> Iterator[_Layer]:
    """One side's, from back to front."""
    (height, width), beyond = shape, zeros(like, math.prod(shape))
    for radius in sorted({radius for tile in tiles for radius in tile}, reverse=True):
        parts = [tile[radius] for tile in tiles if radius in tile]
        corners = [2 * part.places[:2].astype(int) for part in parts]
        indices = [(y * width + x)[:, None] + [0, 1, width, width + 1] for y, x in corners]
        if radius * side > 0:
            planes = zeros(like, len(like), height * width)
            for part, index in zip(parts, indices, strict=True):
                planes[:, index] = part.cells
            planes[-1] = beyond
            held = np.hstack(corners)
            yield _Layer(radius, planes.reshape(-1, height, width), held.min(1), held.max(1) + 1)
        for part, index in zip(parts, indices, strict=True):
            beyond[index] = part.cells[-1]


def _composited(
    layers: Iterable[_Layer], like: Planes, shape: Sequence[int], pooling: int, aperture: Planes
) -> Planes:
    """Layers from back to front, all with one pooling, as one picture of `shape` cells."""
    canvas = Canvas(like, len(like) - 1, shape, pooling)
    for layer in layers:
        kernel = layer_kernel(aperture, layer.radius, CELL * pooling)
        canvas.add(layer.within, (layer.first, layer.last), kernel, layer.radius, in_front=True)
    return canvas.at_full_size(canvas.picture)
