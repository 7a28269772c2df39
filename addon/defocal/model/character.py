"""A model's layers through a lens with character, in place of the second half of its graph.

The steps are the graph's, at the same sizes, so the picture is next to the model's own when the
settings are next to rest. tests/look holds the two together.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..cores import one_blas_thread, runs, side_by_side
from ..look.bokeh import Bokeh
from ..optics.depth import Pixels
from ..optics.layer_blur import BURYING, over, with_limits
from ..optics.planes import enlarged, neighbours, pooled, window
from ..optics.spacing import layer_radius
from ..progress import Report
from .finish import STRIP, as_rgba
from .regions import Regions
from .wide import BLOCK, CELL, Entries, by_layer, pooling_for, with_wide

STEPS, SURFACE_STEPS = 100, 30  # of the progress: all, and those that go to the model
FULL_SIZE, HALF_SIZE = layer_radius(12) + 0.1, layer_radius(32) + 0.1  # px of radius
SOFTENING = 5  # px a side, over which doubtful detail is spread

Band = tuple[int, int]  # the scale, and the side of focus: -1, 1, or 0 for the band around it


class SharpLayer(NamedTuple):
    """Each of a layer's N blocks is a row of pixels here."""

    blocks: Any  # (2, N): their rows and columns
    planes: Pixels  # (C + 2, N, pixels), as in `Entries`, at the size at which it is blurred
    unhidden: Pixels  # (1, N, 64): the last of those at full size, for the layers in front


SharpLayers = dict[float, SharpLayer]  # by radius


def sharp_layers(entries: Entries) -> SharpLayers:
    """From a tile's at full size, which would take several times the memory."""
    layers = {}
    for radius, (cells, places) in by_layer(entries, past=0).items():
        cell = min(_band_of(radius)[0], CELL)
        planes = cells @ _means(cell) if cell > 1 else cells
        layers[radius] = SharpLayer(places[:2].astype(int), planes, cells[-1:].copy())
    return layers


@one_blas_thread
def with_character(
    tiles: list[SharpLayers],
    doubt: Pixels,
    inputs: dict[str, Pixels],
    bokeh: Bokeh,
    rows: range,
    columns: range,
    progress: Report,
) -> Pixels:
    """(rows, columns, 4). `tiles` are emptied on the way."""
    channels, radius = len(inputs["colour"]), inputs["radius"]
    # Alpha has no colour, so it goes with green.
    groups = [[0], [1, 3][: channels - 2], [2]] if bokeh.differs_by_colour else [[*range(channels)]]
    bands = dict(_bands(tiles, radius.shape[1:], bokeh, groups, progress))
    buried = _buried(radius)
    finishers = [
        _Finisher({band: each[index] for band, each in bands.items()}, inputs, group, buried, doubt)
        for index, group in enumerate(groups)
    ]
    order = np.argsort(np.concatenate(groups))
    least = 0 if inputs["colour"].min() >= 0 else None  # rounding alone would make it negative

    def colour_of(some: range) -> Pixels:
        colour = np.concatenate([each.colour(some, columns) for each in finishers])[order]
        return colour if least is None else np.maximum(colour, least)

    return as_rgba(colour_of, channels, rows, len(columns))


def _band_of(radius: float) -> Band:
    if abs(radius) < FULL_SIZE:
        return 1, 0
    return 2 if abs(radius) < HALF_SIZE else CELL * pooling_for(radius), int(np.sign(radius))


def _bands(
    tiles: list[SharpLayers],
    shape: Sequence[int],
    bokeh: Bokeh,
    groups: list[list[int]],
    progress: Report,
) -> Iterator[tuple[Band, list[Pixels]]]:
    """From back to front, each with the picture of each group."""
    radii = sorted({radius for tile in tiles for radius in tile}, reverse=True)
    beyond, channels = np.zeros((1, *shape), np.float32), sum(map(len, groups))
    for (scale, side), some in groupby(radii, _band_of):
        regions, cell = Regions(bokeh, groups, shape, scale), min(scale, CELL)
        planes = np.zeros((channels + 2, *(length // cell for length in shape)), np.float32)
        planes[-1:] = pooled(beyond, cell)
        for radius in some:
            progress(
                SURFACE_STEPS + (STEPS - SURFACE_STEPS) * radii.index(radius) // len(radii), STEPS
            )
            parts = [tile.pop(radius) for tile in tiles if radius in tile]
            blocks, small, unhidden = (np.hstack(each) for each in zip(*parts, strict=True))
            _put(planes[:-1], blocks, small[:-1])
            whole = [range(length * scale // cell) for length in regions.shape]
            reduced = planes if scale == cell else pooled(window(planes, *whole), scale // cell)
            regions.add(reduced, blocks, radius)
            _put(planes[:-1], blocks, np.zeros_like(small[:-1, :1]))
            _put(planes[-1:], blocks, small[-1:])
            _put(beyond, blocks, unhidden)
        yield (scale, side), regions.pictures()


@cache
def _means(cell: int) -> Pixels:
    """The matrix from a block's pixels to the means of its squares of `cell` pixels a side."""
    pixels = np.eye(BLOCK**2, dtype=np.float32).reshape(-1, BLOCK, BLOCK)
    return pooled(pixels, cell).reshape(BLOCK**2, -1)


def _put(planes: Pixels, blocks: Any, cells: Pixels) -> None:
    """Write (C, N, side²) `cells` into (2, N) `blocks`."""
    side = round(cells.shape[2] ** 0.5)
    squares = planes.reshape(len(planes), -1, side, planes.shape[2] // side, side).swapaxes(2, 3)
    squares[:, blocks[0], blocks[1]] = cells.reshape(len(cells), -1, side, side)


def _buried(radius: Pixels) -> Pixels | None:
    """For each cell: 1 well inside a widely blurred near thing, where all that shows is guessed."""
    if radius.min() >= -BURYING[0]:
        return None
    rows = np.maximum.reduce([radius[:, offset::CELL] for offset in range(CELL)])
    most = np.maximum.reduce([rows[:, :, offset::CELL] for offset in range(CELL)])
    return ((-neighbours(most).max(axis=0) - BURYING[0]) / (BURYING[1] - BURYING[0])).clip(0, 1)


def _doubled(planes: Pixels, rows: range, columns: range) -> Pixels:
    """A part of a picture `with_limits`, at twice its size. The limits are not interpolated."""
    count = len(planes) // 3
    limits = planes[count:].take(np.array(rows) // 2, 1).take(np.array(columns) // 2, 2)
    crisp = enlarged(planes[:count], 2, rows, columns)
    return np.minimum(np.maximum(crisp, limits[:count]), limits[count:])


class _Finisher:
    """Stacks the bands of one group of channels at full size, a strip at a time."""

    def __init__(
        self,
        bands: dict[Band, Pixels],
        inputs: dict[str, Pixels],
        group: list[int],
        buried: Pixels | None,
        doubt: Pixels,
    ) -> None:
        self._backdrop, self._buried, self._doubt = inputs["backdrop"][group], buried, doubt
        height, width = doubt.shape[1:]
        cells = range(height // CELL), range(width // CELL)

        def with_its_limits(key: Band) -> Pixels | None:
            if key[0] == 2:
                return with_limits(bands[key]) if key in bands else None
            picture = None
            for (scale, side), each in bands.items():
                if scale >= CELL and side == key[1]:
                    each = enlarged(each, scale // CELL, *cells)
                    picture = each if picture is None else over(each, picture)
            return None if picture is None else with_limits(picture)

        keys = [(2, -1), (2, 1), (CELL, -1), (CELL, 1)]
        self._near, far, *self._wide = side_by_side(with_its_limits, keys)
        self._rest = bands.get((1, 0), np.zeros((len(group) + 1, height, width), np.float32))

        def add_far(far: Pixels, strip: slice) -> None:
            behind = _doubled(far, range(height)[strip], range(width))
            self._rest[:, strip] = over(self._rest[:, strip], behind)

        if far is not None:
            side_by_side(partial(add_far, far), runs(height, STRIP))
        if buried is not None:
            self._smooth = neighbours(neighbours(pooled(self._rest, CELL)).mean(0)).mean(0)

    def colour(self, rows: range, columns: range) -> Pixels:
        picture = self._softened(rows, columns)
        if self._near is not None:
            picture = over(_doubled(self._near, rows, columns), picture)
        picture[:-1] += (1 - picture[-1:]) * enlarged(self._backdrop, BLOCK, rows, columns)
        return with_wide(picture, self._wide, self._backdrop, rows, columns)

    def _softened(self, rows: range, columns: range) -> Pixels:
        """Two pixels trade light by the product of their doubts, so none is gained or lost."""
        reach = SOFTENING // 2
        outer = [range(axis.start - reach, axis.stop + reach) for axis in (rows, columns)]
        area = np.s_[:, outer[0].start : outer[0].stop, outer[1].start : outer[1].stop]
        picture, doubt = self._rest[area], self._doubt[area]
        if self._buried is not None and (buried := enlarged(self._buried, CELL, *outer)).any():
            picture = picture + buried * (enlarged(self._smooth, CELL, *outer) - picture)

        def around(planes: Pixels) -> Pixels:
            down = sum(planes[:, y : y + len(rows)] for y in range(SOFTENING))
            return sum(down[:, :, x : x + len(columns)] for x in range(SOFTENING))  # type: ignore

        inner = np.s_[:, reach:-reach, reach:-reach]
        trade = around(doubt * picture) - around(doubt) * picture[inner]
        return picture[inner] + doubt[inner] / SOFTENING**2 * trade
