"""A model's stitched picture as the finished frame."""

from collections.abc import Callable

import numpy as np

from ..cores import one_blas_thread, runs, side_by_side
from ..optics.depth import Pixels
from .wide import CELL, Layers, wide_picture, with_wide

STRIP = 32  # rows that are finished together, in the processor's cache


@one_blas_thread
def finished(
    picture: Pixels, layers: list[Layers], inputs: dict[str, Pixels], rows: range, columns: range
) -> Pixels:
    """(rows, columns, 4), with the wide layers of each tile added, if there are any."""
    channels, shape = len(inputs["colour"]), [length // CELL for length in picture.shape[1:]]
    sides = side_by_side(
        lambda side: wide_picture(layers, shape, inputs["aperture"], side),
        (-1, 1) if layers else (),
    )

    def colour_of(some: range) -> Pixels:
        colour = picture[:, some.start : some.stop, columns.start : columns.stop]
        return with_wide(colour, sides, inputs["backdrop"], some, columns) if sides else colour

    return as_rgba(colour_of, channels, rows, len(columns))


def as_rgba(colour_of: Callable[[range], Pixels], channels: int, rows: range, width: int) -> Pixels:
    """(rows, width, 4), from the (`channels`, some rows, width) of each strip."""
    result = np.empty((len(rows), width, 4), np.float32)

    def finish(strip: slice) -> None:
        colour = colour_of(rows[strip])
        if channels == 4:  # a split pixel can give a surface more alpha than it has coverage
            colour = colour[:4] / np.maximum(colour[3], 1)
        for channel in range(4):
            result[strip, :, channel] = colour[channel] if channel < channels else 1

    side_by_side(finish, runs(len(rows), STRIP))
    return result
