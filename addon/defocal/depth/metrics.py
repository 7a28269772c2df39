"""The thesis's scores of a label map against the true one (Chowdhury 2018, section 2.3)."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import DefocalError
from .gaussian import LABELS, gaussian_blur

SSIM_SIGMA, SSIM_BORDER = 1.5, 5  # pixels, as in Wang et al. (2004)


class Scores(NamedTuple):
    nmae: float
    nrmse: float
    ssim: float


def score_labels(
    labels: NDArray[Any], truth: NDArray[Any], normalise: Literal["255", "range"] = "255"
) -> Scores:
    """Over all pixels, unknown ones too. The errors are divided by 255, as in the thesis's network
    code, or by the range of the true labels, as in its graph-cut code."""
    if labels.shape != truth.shape or truth.ndim != 2 or min(truth.shape) <= 2 * SSIM_BORDER:
        raise DefocalError(
            f"labels need one shape of 11x11 or more, not {labels.shape} and {truth.shape}"
        )
    spans = {"255": LABELS - 1, "range": float(truth.max()) - float(truth.min())}
    if not spans.get(normalise):
        raise DefocalError('normalise must be "255", or "range" for true labels that vary')
    error = labels.astype(np.float64) - truth
    mean, rms = np.abs(error).mean(), np.sqrt(np.square(error).mean())
    return Scores(
        float(mean / spans[normalise]), float(rms / spans[normalise]), _ssim(labels, truth)
    )


def _ssim(first: NDArray[Any], second: NDArray[Any]) -> float:
    x, y = first / (LABELS - 1), second / (LABELS - 1)
    moments = gaussian_blur(np.dstack([x, y, x * x + y * y, x * y]), SSIM_SIGMA)
    inner = slice(SSIM_BORDER, -SSIM_BORDER)
    mean_x, mean_y, squares, product = np.moveaxis(moments[inner, inner], 2, 0)
    both, apart = mean_x * mean_y, mean_x**2 + mean_y**2
    brightness = (2 * both + 0.01**2) / (apart + 0.01**2)
    structure = (2 * (product - both) + 0.03**2) / (squares - apart + 0.03**2)
    return float((brightness * structure).mean())
