"""Pairs of a pinhole render and its thin-lens truth: decoded, cropped and turned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from defocal.dataset import Pair
from defocal.errors import DefocalError
from defocal.frames import read_frame
from defocal.frames.aperture_views import views_in
from defocal.lens import Lens
from defocal.optics.depth import Pixels
from defocal.optics.viewpoints import ApertureView

Item = dict[str, Tensor]  # one crop as a task trains on it: the model's inputs, and the truth


@dataclass(frozen=True, eq=False)
class DecodedPair:
    rgba: Pixels
    depth: Pixels
    truth: Pixels
    lens: Lens
    views: Sequence[ApertureView] = ()

    @property
    def radius(self) -> Pixels:
        return self.lens.blur_radius(self.depth, self.depth.shape[1])


def decode_pair(pair: Pair, with_views: bool = False) -> DecodedPair:
    frame, truth = read_frame(pair.pinhole), read_frame(pair.truth).rgba
    if frame.depth is None:
        raise DefocalError(f"{pair.pinhole} has no depth channel")
    if truth.shape != frame.rgba.shape:
        raise DefocalError(f"{pair.truth} is not the size of {pair.pinhole}")
    views = views_in(pair.views) if with_views and pair.views else []
    if with_views and not (views and views[0].depth.shape == frame.depth.shape):
        raise DefocalError(f"{pair.views} holds no aperture views of the size of {pair.pinhole}")
    return DecodedPair(frame.rgba, frame.depth, truth, pair.lens, views)


def crop_window(
    shape: Sequence[int], side: int, random: np.random.Generator | None
) -> tuple[slice, slice]:
    """A random square, or the middle one; less where the picture is smaller."""
    spare = [max(length - side, 0) for length in shape[:2]]
    top, left = (n // 2 if random is None else int(random.integers(n + 1)) for n in spare)
    return slice(top, top + side), slice(left, left + side)


def reoriented(item: Item, random: np.random.Generator) -> Item:
    """One of the eight flips and quarter turns, of every picture alike, the aperture included."""
    flips = [axis for axis in (-1, -2) if random.random() < 0.5]
    turn = random.random() < 0.5
    return {
        name: (value.transpose(-1, -2) if turn else value).flip(flips).contiguous()
        for name, value in item.items()
    }
