"""Enlarge a coarse map of blur, with its steps laid on the picture's edges."""

import math

import cv2
import numpy as np

from ..images.resample import nearest_in_colour
from ..optics.depth import Pixels

STEP = 0.4  # pixels of radius at the measured size: neighbours further apart are two surfaces
STEP_SHARE = 0.2  # and this share of the radius besides
AROUND = [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)]


def enlarged_along(planes: Pixels, side: int, guide: Pixels, unit: float) -> Pixels:
    """hxwxC `planes`, of squares of `side` pixels, at the size of the HxWx3 linear `guide`.

    The first plane is the signed radius, as measured in pixels of size `unit`. It is doubled in
    size again and again. Slopes are interpolated. At a step, each pixel takes the values of the
    neighbour that is nearest in colour, since a mean of two depths is a surface that is not there.
    """
    if side == 1:
        return planes
    (height, width, _), (rows, columns, _) = guide.shape, planes.shape
    margins = 0, max(rows * side - height, 0), 0, max(columns * side - width, 0)
    guides = [cv2.copyMakeBorder(guide, *margins, cv2.BORDER_REPLICATE)]
    while side > 1:
        side = math.ceil(side / 2)
        size = columns * side, rows * side
        guides.append(cv2.resize(guides[-1], size, interpolation=cv2.INTER_AREA))
    coarse = guides.pop()
    while guides:
        fine = guides.pop()
        planes, coarse = _enlarged_once(planes, coarse, fine, unit), fine
    return planes[:height, :width]


def _enlarged_once(planes: Pixels, coarse: Pixels, fine: Pixels, unit: float) -> Pixels:
    (rows, columns, count), (height, width, _) = planes.shape, fine.shape
    radius = np.ascontiguousarray(planes[..., 0])
    # A second difference, to which a steep slope is no step.
    bend = np.abs(radius - cv2.blur(radius, (3, 3), borderType=cv2.BORDER_REPLICATE))
    steps = (3 * bend > STEP * unit + STEP_SHARE * np.abs(radius)).astype(np.uint8)
    y, x = np.nonzero(cv2.resize(steps, (width, height), interpolation=cv2.INTER_NEAREST_EXACT))
    row, column = (2 * y + 1) * rows // (2 * height), (2 * x + 1) * columns // (2 * width)
    candidates = (
        np.clip(row + down, 0, rows - 1) * columns + np.clip(column + across, 0, columns - 1)
        for down, across in AROUND
    )
    chosen = nearest_in_colour(np.sqrt(fine[y, x]), np.sqrt(coarse), candidates)
    result = cv2.resize(planes, (width, height), interpolation=cv2.INTER_LINEAR)
    result[y, x] = planes.reshape(-1, count)[chosen]
    return result
