"""Blur and composite the layers of one size in small regions, each with the bokeh of its place."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..cores import runs, side_by_side
from ..look.bokeh import Bokeh
from ..optics import fourier
from ..optics.depth import Pixels
from ..optics.layer_blur import FADE_PAST, cell_shares, continued, presence, radius_in_taps
from ..optics.planes import window
from .wide import BLOCK, CELL

# Regions from the frame's middle to a corner. A cat's eye moves by 6 % of its radius between two.
REGIONS = 20
# A small region spends most of its time on its surroundings, so a small frame has fewer: until
# their spacing, in pixels, is down to this. But a tiny one, which takes no time, has this many.
ECONOMICAL_SPACING, LEAST_REGIONS = 24, 10
MOST_TAPS = 40  # from one region to the next; a larger one would hold too many layers
# Taps over which two regions are cross-faded. A wide bokeh spans several, and its outline would
# wobble between them, so there the fade runs from one's middle to the next one's.
FEATHER = 8
# A bokeh's image has this many cells a side for every 8.5 taps of a layer's radius, or part of it.
IMAGE_CELLS, IMAGE_TAPS, MOST_CELLS = 32, 8.5, 96
CHUNK_PIXELS = 30_000  # of the regions that are transformed together, in the processor's cache
LEAST_COVERAGE = 1e-6  # under this, a blurred layer holds only the transform's rounding


class Regions:
    """For each group of channels, a picture with one pixel for each square of `scale` of a frame's.

    A group shares one bokeh, so its picture is its channels and then its own coverage.
    """

    def __init__(
        self, bokeh: Bokeh, groups: Sequence[list[int]], shape: Sequence[int], scale: int
    ) -> None:
        self._bokeh, self._groups, self._scale = bokeh, groups, scale
        self.shape = [math.ceil(length / scale) for length in shape]
        self._spacing, self._feather = _grid(bokeh, scale)
        self._side = self._spacing + self._feather
        # One region lies on the frame's middle, so a render border gets the whole frame's regions.
        starts = []
        for middle, length in zip(bokeh.frame[:2], self.shape, strict=True):
            first = -(round(self._spacing / 2 - middle / scale) % self._spacing)
            starts.append(np.arange(first, length, self._spacing) - self._feather // 2)
        self._starts = np.stack(np.meshgrid(*starts, indexing="ij")).reshape(2, -1)
        self._places = bokeh.frame.places(*(self._starts + self._side / 2) * scale)
        self._images: dict[tuple[int, int, int], Pixels] = {}  # by side, size and region
        self._reaches = {side: bokeh.reach(side) for side in (-1, 1)}
        count, side = self._starts.shape[1], self._side
        self._pictures = [np.zeros((count, len(g) + 1, side, side), np.float32) for g in groups]
        self._is_used = np.zeros(count, bool)

    def add(self, planes: Pixels, blocks: Any, radius: float) -> None:
        """Put a layer in front. `planes` are as `blurred_layer` takes them, over all of `shape`.

        `blocks` are the (2, N) rows and columns of the frame's blocks that hold any of it.
        """
        side, extent = int(np.sign(radius)), radius_in_taps(radius, self._scale)
        reach = math.ceil(extent * self._reaches[side] - 0.5) if side else 0
        size = self._side + 2 * reach
        bases = []
        for group in self._groups if side else ():
            edges = self._bokeh.edges(side, _image_size(self._bokeh, extent), group[0])
            shares = (cell_shares(extent * each, 2 * reach + 1) for each in edges)
            bases.append(fourier.basis(size, *shares))
        reached = self._reached(blocks, reach)
        self._is_used[reached] = True
        chunks = [reached[run] for run in runs(len(reached), CHUNK_PIXELS // size**2 + 1)]
        side_by_side(partial(self._add_to, planes, radius, reach, bases), chunks)

    def pictures(self) -> list[Pixels]:
        """The regions, cross-faded."""
        side, before = self._side, -self._starts.min(axis=1)
        ramp = ((np.arange(side) + 0.5) / (self._feather or 0.5)).clip(0, 1).astype(np.float32)
        fades = []
        for starts in self._starts:  # the outermost have no neighbour to share with
            rising = np.where((starts == starts.min())[:, None], 1, ramp)
            fades.append(rising * np.where((starts == starts.max())[:, None], 1, ramp[::-1]))

        def stitched(regions: Pixels) -> Pixels:
            whole = np.zeros((regions.shape[1], *self._starts.max(axis=1) + before + side), "f4")
            for index in np.flatnonzero(self._is_used):
                y, x = self._starts[:, index] + before
                fade = fades[0][index, :, None] * fades[1][index]
                whole[:, y : y + side, x : x + side] += regions[index] * fade
            return whole[:, *map(slice, before, before + self.shape)]

        return side_by_side(stitched, self._pictures)

    def _reached(self, blocks: Any, reach: int) -> Any:
        """The regions that light from those blocks falls in."""
        counts = np.zeros(blocks.max(axis=1) + 2, np.int32)
        counts[*blocks + 1] = 1
        counts = counts.cumsum(0).cumsum(1)
        ends = np.array(counts.shape)[:, None] - 1
        top, left = ((self._starts - reach) * self._scale // BLOCK).clip(0, ends)
        bottom, right = (-(-(self._starts + self._side + reach) * self._scale // BLOCK)).clip(
            0, ends
        )
        held = counts[bottom, right] - counts[top, right] - counts[bottom, left] + counts[top, left]
        return np.flatnonzero(held)

    def _add_to(
        self, planes: Pixels, radius: float, reach: int, bases: list[fourier.Basis], regions: Any
    ) -> None:
        fades, coverage = radius <= FADE_PAST, len(planes) - 2
        squares = self._squares(planes, regions, reach, spare=fades)
        if fades:
            squares[-1] = presence(squares[coverage])
        if radius:
            spectra = fourier.transformed(squares, fourier.basis(squares.shape[1]))
            images = self._images_of(radius, regions)
        for index, (group, picture) in enumerate(zip(self._groups, self._pictures, strict=True)):
            wanted = [*group, *range(coverage, len(squares))]
            if radius:
                kernels = fourier.transformed(images[index % len(images)], bases[index])
                kernels *= 1 / np.maximum(kernels[:1, :, :1].real, 1e-30)  # each adds up to 1
                products = spectra[wanted]
                products *= kernels
                blurred = fourier.restored(products, self._side)
                blurred[: len(group) + 1] *= blurred[len(group)] > LEAST_COVERAGE
            else:
                blurred = squares[wanted]
            layer = continued(blurred[:-1], blurred[-1:]) if fades else continued(blurred, None)
            layer, behind = layer.transpose(2, 0, 1, 3), picture[regions]
            behind *= np.ascontiguousarray(1 - layer[:, -1:])
            behind += layer
            picture[regions] = behind

    def _squares(self, planes: Pixels, regions: Any, reach: int, spare: int) -> Pixels:
        """What each region's blur reads, as `fourier` takes it, and `spare` more planes."""
        size, (height, width) = self._side + 2 * reach, self.shape
        squares = np.empty((len(planes) + spare, size, len(regions), size), np.float32)
        for index, (y, x) in enumerate((self._starts[:, regions] - reach).T.tolist()):
            top, left = max(y, 0), max(x, 0)
            part = planes[:, top : y + size, left : x + size]
            if y < 0 or x < 0 or y + size > height or x + size > width:
                part = window(
                    part, range(y - top, y - top + size), range(x - left, x - left + size)
                )
            squares[: len(planes), :, index] = part
        return squares

    def _images_of(self, radius: float, regions: Any) -> Pixels:
        """As `Bokeh.images`, made once for all the layers. Without a difference, there is one."""
        kind = int(np.sign(radius)), _image_size(self._bokeh, radius_in_taps(radius, self._scale))
        wanted = regions.tolist() if self._bokeh.differs_by_place else [0]
        if new := [region for region in wanted if (*kind, region) not in self._images]:
            made = self._bokeh.images(*kind, self._places[:, new])
            self._images.update({(*kind, region): made[:, :, i] for i, region in enumerate(new)})
        return np.stack([self._images[*kind, region] for region in wanted], axis=2)


def _grid(bokeh: Bokeh, scale: int) -> tuple[int, int]:
    """The spacing and the feather, in taps. They follow no setting's value, so nothing jumps."""
    if not bokeh.differs_by_place:
        return MOST_TAPS, 0
    reach = bokeh.frame.half_diagonal
    pixels = max(reach / REGIONS, min(ECONOMICAL_SPACING, reach / LEAST_REGIONS))
    spacing = min(max(round(pixels / scale), FEATHER), MOST_TAPS)
    return spacing, FEATHER if scale < CELL else spacing


def _image_size(bokeh: Bokeh, taps: float) -> int:
    """A view's part is only some of the image. Its edges inside the pupil are soft already."""
    cells = IMAGE_CELLS * math.ceil(taps / IMAGE_TAPS) * math.sqrt(bokeh.detail())
    return min(round(cells), MOST_CELLS)
