"""Undo what a denoiser does to the level of a picture with few samples."""

import numpy as np

from .depth import Pixels

# With a view's few samples, Open Image Denoise shifts brightness and tint alike in every view, so
# adding the views does not cancel that. The noisy pixels have no such bias, and over some pixels
# and several views they have little noise.
PASSES = 8  # of a 1-2-1 filter, which make a Gaussian of 2 px
TRUST = 0.6  # in the noisy level, against the denoised one
DARK = 1e-4  # keeps the ratio of two blacks at 1


def unbiased(denoised: Pixels, noisy: Pixels | None) -> Pixels:
    """(H, W, 4): `denoised` with its own detail, but most of the way at the level of `noisy`."""
    if noisy is None:
        return denoised
    wanted, found = (
        _smooth(np.nan_to_num(p[..., :3], posinf=0).clip(0)) for p in (noisy, denoised)
    )
    result = denoised.copy()
    result[..., :3] *= 1 + TRUST * ((wanted + DARK) / (found + DARK) - 1)
    return result


def _smooth(rgb: Pixels) -> Pixels:
    rgb = np.pad(rgb, ((PASSES, PASSES), (PASSES, PASSES), (0, 0)), "symmetric")
    for _ in range(2 * PASSES):
        rgb = rgb[1:] + rgb[:-1]
        rgb = rgb[:, 1:] + rgb[:, :-1]
    return rgb * np.float32(0.25 ** (2 * PASSES))
