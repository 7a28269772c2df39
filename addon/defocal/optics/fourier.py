"""Fourier transforms of many small squares at once, as products of matrices.

Up to about 100 pixels a side that is faster than numpy's FFT, stays in float32, suits any size, and
can leave out the part of a result that has wrapped around. N squares lie as
(..., rows, N, columns), so that each axis is one large product.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from .depth import Pixels

Spectra = Any  # complex64, (..., size, N, size // 2 + 1)
Basis = tuple[Any, Pixels]  # what multiplies the rows from the left, and the columns from the right


def basis(size: int, rows: Pixels | None = None, columns: Pixels | None = None) -> Basis:
    """For `transformed`. With (taps, cells) matrices, the squares are first resampled by them."""
    down, across = _forward(size)
    if rows is None or columns is None:
        return down, across
    return down[:, : len(rows)] @ rows.astype("c8"), columns.T.astype("f4") @ across[: len(columns)]


def transformed(squares: Pixels, matrices: Basis) -> Spectra:
    down, across = matrices
    *outer, rows, count, columns = squares.shape
    along_rows = (squares.reshape(-1, columns) @ across).view(np.complex64)
    return (down @ along_rows.reshape(*outer, rows, -1)).reshape(*outer, len(down), count, -1)


def restored(spectra: Spectra, kept: int) -> Pixels:
    """The last `kept` rows and columns of each square."""
    *outer, size, count, _ = spectra.shape
    down, across = _backward(size, kept)
    along_rows = (down @ spectra.reshape(*outer, size, -1)).view(np.float32)
    return (along_rows.reshape(-1, len(across)) @ across).reshape(*outer, kept, count, kept)


@lru_cache(maxsize=256)
def _forward(size: int) -> Basis:
    waves = _waves(size).astype(np.complex64)
    return waves, np.ascontiguousarray(waves[:, : size // 2 + 1]).view(np.float32)


@lru_cache(maxsize=256)
def _backward(size: int, kept: int) -> Basis:
    waves = _waves(size)[-kept:] / size
    half = waves[:, : size // 2 + 1].copy()
    half[:, 1 : (size + 1) // 2] *= 2  # each stands for its mirror image too
    across = np.ascontiguousarray(half.astype(np.complex64).view(np.float32).T)
    return waves.conj().astype(np.complex64), across


def _waves(size: int) -> Any:
    return np.exp(-2j * np.pi / size * np.outer(np.arange(size), np.arange(size)))
