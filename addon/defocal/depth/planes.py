"""Small operations on planes that the steps for photographs share."""

import cv2
import numpy as np

from ..optics.depth import Pixels

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG's: the signal that it keeps best


def luma(picture: Pixels) -> Pixels:
    return cv2.transform(picture, LUMA[None])


def smoothed(planes: Pixels, sigma: float) -> Pixels:
    """HxW or HxWxC under a Gaussian of `sigma` pixels."""
    return cv2.GaussianBlur(planes, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def pooled(planes: Pixels, side: int) -> Pixels:
    """The mean of each square of `side` pixels. The last row and column are repeated to fit."""
    if side == 1:
        return planes
    below, right = (-n % side for n in planes.shape[:2])
    if below or right:
        planes = cv2.copyMakeBorder(planes, 0, below, 0, right, cv2.BORDER_REPLICATE)
    size = planes.shape[1] // side, planes.shape[0] // side
    return cv2.resize(planes, size, interpolation=cv2.INTER_AREA)


def unpooled(planes: Pixels, side: int, shape: tuple[int, ...]) -> Pixels:
    """Bilinear, back to the `shape` that `pooled` was given."""
    size = planes.shape[1] * side, planes.shape[0] * side
    return cv2.resize(planes, size, interpolation=cv2.INTER_LINEAR)[: shape[0], : shape[1]]


def slopes(plane: Pixels) -> tuple[Pixels, Pixels]:
    """The change for each pixel across, and for each pixel down."""
    across, down = (cv2.Sobel(plane, -1, x, 1 - x, scale=1 / 8) for x in (1, 0))
    return across, down


def mid_grey(light: Pixels) -> float:
    """A typical level of linear light, which a few lamps hardly move."""
    return float(np.square(np.sqrt(light).mean())) + 1e-12
