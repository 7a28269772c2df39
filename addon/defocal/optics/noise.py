"""Undo what a denoiser does to the level of a picture with few samples.

With a view's few samples, Open Image Denoise shifts brightness and tint alike in every view, so
adding the views does not cancel that. The noisy pixels have no such bias, and their mean over an
area has little noise.
"""

import math

import numpy as np

from .depth import Pixels
from .planes import enlarged, pooled, window

SCALES = (12, 4, 1)  # px; the bias is measured over about these, from coarse to fine
PASSES = 3  # of a 1-2-1 filter at each scale, which add a variance of a half each
USUAL_BIAS = 0.05  # of the level; a measurement with as much noise as this is half believed
MOST_TRUST = 0.8  # some of the difference is fireflies, which are better left out
DARK = 1e-4  # keeps the ratio of two blacks finite


def unbiased(denoised: Pixels, noisy: Pixels | None) -> Pixels:
    """(H, W, 4): `denoised` with its own detail, and the level of `noisy` where that is sure."""
    if noisy is None:
        return denoised
    wanted, found = (
        np.nan_to_num(rgba.transpose(2, 0, 1)[:3].copy(), posinf=0).clip(0, 1e6)
        for rgba in (noisy, denoised)
    )
    difference = (wanted - found) / (_smoothed(found, 1) + DARK)
    variance = _smoothed((difference * difference).mean(axis=0, keepdims=True), 6)
    bias, coarser = np.zeros_like(difference), np.zeros_like(difference)
    for scale in SCALES:
        pixels = 2 * math.pi * PASSES * scale**2  # that a Gaussian of this size averages
        mean = _smoothed(difference, scale)
        bias += (mean - coarser) / (1 + variance / (pixels * USUAL_BIAS**2))
        coarser = mean
    result = denoised.copy()
    result[..., :3] *= (1 + MOST_TRUST * bias).clip(0).transpose(1, 2, 0)
    return result


def _smoothed(planes: Pixels, scale: int) -> Pixels:
    rows, columns = map(range, planes.shape[1:])
    whole = [range(length + -length % scale) for length in planes.shape[1:]]
    small = pooled(window(planes, *whole), scale) if scale > 1 else planes
    small = np.pad(small, ((0, 0), (PASSES, PASSES), (PASSES, PASSES)), "symmetric")
    for _ in range(2 * PASSES):
        small = small[:, 1:] + small[:, :-1]
        small = small[:, :, 1:] + small[:, :, :-1]
    small *= np.float32(0.25 ** (2 * PASSES))
    return enlarged(small, scale, rows, columns) if scale > 1 else small
