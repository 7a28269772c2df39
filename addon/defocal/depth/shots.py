"""Bring photographs of one view onto the first one's pixels and exposure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import DefocalError
from ..optics.depth import Pixels
from .align import broad_likeness, find_alignment, warped
from .exposure import exposed_like
from .pair import ordinal
from .planes import luma

LEAST_LIKENESS = 0.5  # unrelated pictures correlate far less, and those of one view far more
LEAST_BROAD_LIKENESS = 0.85  # photographs of different rooms reach 0.7
# Up to these, two pictures are as alike as a renderer makes them.
STILL = 0.25  # pixels of shift
EVEN = 0.025  # of the gain's spread over the frame


class Shots(NamedTuple):
    pictures: list[Pixels]  # HxWx3 linear light, aligned and equally exposed
    covered: Pixels  # HxW: 1 where every photograph shows the pixel, else 0
    were_alike: bool  # whether they had needed no more than one gain for each colour


def registered(pictures: Sequence[Pixels]) -> Shots:
    first, *others = pictures
    done, covered, were_alike = [first], np.ones(first.shape[:2], np.float32), True
    for number, other in enumerate(others, 2):
        # Neighbours in a stack of focus distances are the most alike.
        lights = luma(done[-1]), luma(other)
        alignment = find_alignment(*lights)
        if alignment.likeness < LEAST_LIKENESS and broad_likeness(*lights) < LEAST_BROAD_LIKENESS:
            raise DefocalError(
                f"the {ordinal(number)} picture does not show the same view as the first, "
                "or the camera moved too far, or the blur leaves too little of it"
            )
        moved, inside = warped(other, alignment.homography)
        exposed = exposed_like(first, moved, inside)
        # The first picture stands in where this one ends, so that the rim makes no false edge.
        done.append(np.where(inside[..., None] > 0, exposed.picture, done[-1]))
        covered *= inside
        were_alike &= alignment.shift < STILL and exposed.unevenness < EVEN
    return Shots(done, covered, were_alike)
