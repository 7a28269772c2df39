"""Give one photograph the exposure, white balance, vignetting and tone curve of another."""

import math
from typing import NamedTuple

import numpy as np

from ..optics.depth import Pixels
from .planes import LUMA, luma, mid_grey, pooled, slopes, smoothed, unpooled

SAMPLES = 2500  # squares of the picture, each far wider than most blurs
KNOTS = np.arange(-3.0, 3.0)  # of the tone curve, in logarithms of the light over mid-grey
DARK = 0.02  # of mid-grey: below it a ratio is mostly noise


class Exposed(NamedTuple):
    picture: Pixels
    unevenness: float  # the spread over the frame of the gain's logarithm, as from vignetting


def exposed_like(reference: Pixels, other: Pixels, covered: Pixels) -> Exposed:
    """Of two aligned HxWx3 pictures in linear light. `covered` is 0 where `other` is made up."""
    gain, unevenness = _gain(luma(reference), luma(other), covered)
    picture = other * gain[..., None]
    side = math.ceil(math.sqrt(covered.size / SAMPLES))
    wanted, seen = (pooled(each, side).reshape(-1, 3) for each in (reference, picture))
    dark = DARK * mid_grey(wanted)
    balance = np.median((wanted + dark) / (seen + dark), 0)
    picture *= (balance / (balance @ LUMA)).astype(np.float32)
    return Exposed(picture, unevenness)


def _gain(reference: Pixels, other: Pixels, covered: Pixels) -> tuple[Pixels, float]:
    """Its logarithm is a polynomial of the place plus a broken line of the tone."""
    side = math.ceil(math.sqrt(reference.size / SAMPLES))
    small = [pooled(plane, side) for plane in (reference, other)]
    greys = [mid_grey(plane) for plane in small]
    wanted, tone = (
        np.log(smoothed(plane, 0.8) / grey + DARK) for plane, grey in zip(small, greys, strict=True)
    )
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in tone.shape), indexing="ij")
    x, y = (axis * n / max(tone.shape) for axis, n in zip((x, y), tone.shape[::-1], strict=True))
    places = np.dstack([x, y, x * x, x * y, y * y, (x * x + y * y) ** 2])
    tones = np.dstack([np.interp(tone, KNOTS, hat) for hat in np.eye(len(KNOTS))])
    terms = np.dstack([places, tones]).reshape(tone.size, -1)
    # Across an edge, blur changes the ratio as well.
    trust = (pooled(covered, side) ** 4 / (1 + np.square(np.hypot(*slopes(wanted)) / 0.05))).ravel()
    bends = np.diff(np.eye(terms.shape[1])[-len(KNOTS) :], axis=0)
    stiffness = 2e-3 * (trust.sum() + 1) * (bends.T @ bends + 1e-2 * np.eye(terms.shape[1]))
    ratio, weight = (wanted - tone).ravel(), trust
    for _ in range(4):  # reweighted, so that what moved or clipped does not count
        fit = np.linalg.solve(terms.T * weight @ terms + stiffness, terms.T @ (weight * ratio))
        weight = trust / (1 + np.square((terms @ fit - ratio) / 0.03))
    field = (places @ fit[: places.shape[2]]).astype(np.float32)
    curve = np.interp(np.log(other / greys[1] + DARK), KNOTS, fit[-len(KNOTS) :]).astype(np.float32)
    gain = np.exp(curve + unpooled(field, side, other.shape)) * np.float32(greys[0] / greys[1])
    return gain, float(field.std())
