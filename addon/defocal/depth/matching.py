"""How badly each depth explains a set of photographs, in each cell of a grid."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..optics.aperture import Aperture
from ..optics.depth import Pixels
from .ladder import MAX_RADIUS, Blur, bokeh_transfer, radius_at
from .planes import mid_grey, pooled, slopes, smoothed

LEVELS = 20  # sizes of blur that are tried, on each side of focus
CELLS = 11_000  # in a picture of any size, so that the network sees every scene at one scale
MARGIN = int(MAX_RADIUS) // 2  # pixels, mirrored around a picture for its Fourier transform
# What a neighbourhood may differ by besides blur: pixels across, pixels down, and contrast.
SLACK = np.array([0.7, 0.7, 0.15], np.float32)[:, None, None]
SLACK_SIGMA = 2.0  # cells


def cell_side(shape: tuple[int, ...]) -> int:
    """In pixels."""
    return max(round(math.sqrt(shape[0] * shape[1] / CELLS)), 2)


def match(lights: Sequence[Pixels], blurs: Sequence[Blur]) -> Pixels:
    """sides x LEVELS x h x w: the mean squared misfit of tone in front of focus, and behind it.

    `lights` are aligned HxW planes of equal exposure. Each is compared with the next, by blurring
    each of the two with the other's bokeh: at the right depth, that makes them equal.
    """
    radii = radius_at(np.linspace(0, 1, LEVELS)).tolist()
    # Photographs with one focus distance look the same from both sides, so they get one side only.
    sides = (-1, 1) if any(blur.offset for blur in blurs) else (1,)
    total: Pixels | float = 0.0
    for index in range(len(lights) - 1):
        pair = _Pair(lights[index : index + 2], blurs[index : index + 2])
        total = total + np.array([[pair.misfit(side * r) for r in radii] for side in sides])
    return np.asarray(total) / (len(lights) - 1)


class _Pair:
    def __init__(self, lights: Sequence[Pixels], blurs: Sequence[Blur]) -> None:
        height, width = self._shape = lights[0].shape
        self._blurs, self._side = blurs, cell_side(self._shape)
        self._size = rows, columns = [
            2 * cv2.getOptimalDFTSize(n // 2 + MARGIN + 1) for n in self._shape
        ]
        margins = MARGIN, rows - height - MARGIN, MARGIN, columns - width - MARGIN
        grey = mid_grey(pooled(lights[0], self._side))
        self._spectra = [
            cv2.dft(cv2.copyMakeBorder(light / grey, *margins, cv2.BORDER_REFLECT))
            for light in lights
        ]
        # Shading that differs between the photographs is broad, and defocus is not.
        down, across = _frequencies(rows, columns)
        sigma = 2 * self._side
        broad = np.outer(*(np.exp(-0.5 * np.square(sigma * f)) for f in (down, across)))
        high_pass = _packed(1 - broad)
        self._spectra = [spectrum * high_pass for spectrum in self._spectra]
        # About the slope of sRGB, in whose units a photograph's noise is nearly even.
        level = smoothed(lights[0] + lights[1], 2) / (2 * grey) + 0.1
        self._weight = 0.2 / np.sqrt(level + 0.1 * level * level)

        detail = smoothed(self._picture(self._spectra[0] + self._spectra[1]) / 2, 0.7)
        self._terms = [term * self._weight for term in (*slopes(detail), detail)]
        self._products = np.array([[self._cells(a * b) for a in self._terms] for b in self._terms])
        wide = np.array([[smoothed(each, SLACK_SIGMA) for each in row] for row in self._products])
        ridge = np.diag(1e-6 / SLACK.ravel() ** 2).astype(np.float32)
        inverse = np.linalg.inv(wide.transpose(2, 3, 0, 1) + ridge)
        self._inverse = np.ascontiguousarray(inverse.transpose(2, 3, 0, 1))

    def misfit(self, radius: float) -> Pixels:
        first, second = (
            _transfer(blur.aperture, abs(blur.scale * radius + blur.offset), *self._size)
            for blur in self._blurs
        )
        # Scaled so that noise costs the same at every depth, or the widest blur would always win.
        crossed = second * self._spectra[0] - first * self._spectra[1]
        crossed /= np.sqrt(first * first + second * second + 1e-4)
        residual = self._picture(crossed) * self._weight
        # Less what a small shift or a change of contrast explains: parallax, or a tone curve.
        along = np.array([self._cells(residual * term) for term in self._terms])
        wide = np.array([smoothed(each, SLACK_SIGMA) for each in along])
        slack = np.clip((self._inverse * wide).sum(1), -SLACK, SLACK)
        explained = (slack * (2 * along - (self._products * slack).sum(1))).sum(0)
        return np.maximum(self._cells(residual * residual) - explained, 0)

    def _picture(self, spectrum: Pixels) -> Pixels:
        whole = cv2.idft(spectrum, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
        return whole[MARGIN : MARGIN + self._shape[0], MARGIN : MARGIN + self._shape[1]]

    def _cells(self, plane: Pixels) -> Pixels:
        return pooled(plane, self._side)


def _frequencies(rows: int, columns: int) -> tuple[Pixels, Pixels]:
    """In radians a pixel."""
    down, across = np.fft.fftfreq(rows), np.fft.rfftfreq(columns)
    return (2 * np.pi * down).astype(np.float32), (2 * np.pi * across).astype(np.float32)


def _transfer(aperture: Aperture, radius: float, rows: int, columns: int) -> Pixels:
    return _packed(bokeh_transfer(aperture, radius, *_frequencies(rows, columns)))


def _packed(gain: Pixels) -> Pixels:
    """A real gain at `_frequencies`, laid out like OpenCV's spectrum of even height and width."""
    packed = gain.repeat(2, 1)[:, 1:-1]
    packed[:, [0, -1]] = gain[(np.arange(len(gain)) + 1) // 2][:, [0, -1]]
    return packed
