"""Moves a picture by fractions of a pixel, without softening it."""

import math

import numpy as np

from .depth import Pixels

LOBES = 3  # of the Lanczos filter
PHASES = 256  # steps in a pixel, where each pixel moves by an amount of its own
_OFFSETS = np.arange(1 - LOBES, 1 + LOBES)


def shifted(picture: Pixels, axis: int, start: float, length: int) -> Pixels:
    """`length` pixels along `axis`, from a fractional `start`. The edges continue outwards."""

    def at(offset: int) -> Pixels:
        return picture.take(np.arange(offset, offset + length), axis, mode="clip")

    if abs(start - round(start)) < 0.01:
        return at(round(start))
    offsets = math.floor(start) + _OFFSETS
    taps = _lanczos(offsets - start)
    result = sum(np.float32(t) * at(o) for t, o in zip(taps, offsets, strict=True))
    return _without_rings(result, at(math.floor(start)), at(math.ceil(start)))  # type: ignore[arg-type]


def warped(picture: Pixels, axis: int, starts: Pixels) -> Pixels:
    """As `shifted` for (H, W, 4), with a start for each pixel of the result."""
    height, width, _ = picture.shape
    flat, taps = picture.reshape(-1, 4), _lanczos(_OFFSETS - np.arange(PHASES)[:, None] / PHASES)
    result, taps = np.empty((*starts.shape, 4), np.float32), taps.T.astype(np.float32)
    for top in range(0, len(starts), 16):  # in the processor's cache
        some = starts[top : top + 16]
        y, x = np.ogrid[top : top + len(some), : some.shape[1]]
        whole, phase = np.divmod(np.rint(some * PHASES).astype(np.intp), PHASES)
        pixels = []
        for offset in _OFFSETS:
            at = (whole + (x if axis else y) + offset).clip(0, (height, width)[axis] - 1)
            pixels.append(flat.take(y * width + at if axis else at * width + x, axis=0))
        total = sum(t.take(phase)[..., None] * p for t, p in zip(taps, pixels, strict=True))
        result[top : top + 16] = _without_rings(total, *pixels[LOBES - 1 : LOBES + 1])  # type: ignore[arg-type]
    return result


def _lanczos(distances: np.ndarray) -> np.ndarray:
    taps = np.sinc(distances) * np.sinc(distances / LOBES)
    return taps / taps.sum(axis=-1, keepdims=True)


def _without_rings(result: Pixels, before: Pixels, after: Pixels) -> Pixels:
    """The filter's negative lobes would draw a black ring about a glint."""
    least = np.minimum(before, after)
    return np.maximum(result, least - 0.5 * np.abs(least))
