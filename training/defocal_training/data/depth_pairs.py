"""Sharp and defocused pairs with their true blur: what both depth tasks share."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from defocal.api import defocus, shipped_model
from defocal.dataset import Pair, read_pairs
from defocal.depth.gaussian import (
    LABELS,
    SIGMA_RANGE,
    defocus_by_label,
    disparity_labels,
    label_sigmas,
)
from defocal.frames import read_frame
from defocal.images.encoding import linear_to_srgb, srgb_to_linear, to_float, to_srgb8, to_stored
from defocal.images.files import read_parts
from defocal.lens import Lens
from defocal.lens_choice import largest_blur, random_lens, sky_radius
from defocal.optics.depth import Pixels

from .pairs import DecodedPair, crop_window, decode_pair

Blur = Literal["gaussian", "lens"]
Pixels8 = NDArray[np.uint8]

MIDDLEBURY_SPLITS = dict.fromkeys(("Art", "Books", "Reindeer"), "test")
MIDDLEBURY_SPLITS |= dict.fromkeys(("Dolls", "Lampshade1"), "validation")
MIDDLEBURY_DRAWS = 8  # windows from each view, which is much larger than one; more are varied
DISC_PER_SIGMA = 2.0  # a disc of this radius has a unit Gaussian's variance


@dataclass(frozen=True)
class View:
    """A Middlebury photograph and its disparity, whose 0 is unknown."""

    name: str
    picture: Path
    labels: Path


@dataclass(frozen=True)
class Example:
    source: Pair | View
    blur: Blur | Literal["card"]
    draw: int = 0

    @property
    def random(self) -> Generator:
        """The same on every reading."""
        name = self.source.name.encode()
        return np.random.default_rng([zlib.crc32(name), self.blur == "lens", self.draw])


class DepthPair(NamedTuple):
    """HxWx3 linear pictures, with the true signed radius or, without a lens, the true sigma."""

    sharp: Pixels
    blurred: Pixels
    size: Pixels
    lens: Lens | None = None
    sky: float = 0.0  # the radius at infinity

    def cut(self, window: tuple[slice, slice]) -> "DepthPair":
        return DepthPair(self.sharp[window], self.blurred[window], self.size[window], *self[3:])


def sources(folder: Path, split: str) -> list[Pair] | list[View]:
    """Of a generated dataset, or of a folder of Middlebury scenes with viewN.png and dispN.png."""
    if not (disparities := sorted(folder.glob("*/disp?.png"))):
        return [pair for pair in read_pairs(folder) if pair.split == split]
    return [
        View(f"{path.parent.name}{path.stem[4:]}", path.with_stem(f"view{path.stem[4:]}"), path)
        for path in disparities
        if MIDDLEBURY_SPLITS.get(path.parent.name, "train") == split
    ]


def examples(folder: Path, split: str, blurs: Sequence[Blur], refocused: int = 0) -> list[Example]:
    """Each generated training pair is also seen through `refocused` other lenses."""
    lenses = 1 + refocused if split == "train" else 1
    return [
        Example(source, blur, draw)
        for source in sources(folder, split)
        for blur in blurs
        for draw in range(
            MIDDLEBURY_DRAWS if isinstance(source, View) else lenses if blur == "lens" else 1
        )
    ]


@functools.lru_cache(64)
def labelled(source: Pair | View) -> tuple[Pixels8, Pixels8]:
    """An 8-bit picture and its labels. A generated scene's are its disparity, as Middlebury's."""
    if isinstance(source, View):
        (part,) = read_parts(source.labels)
        return to_srgb8(read_frame(source.picture).rgba), next(iter(part.channels.values()))
    decoded = decode_pair(source)
    return to_srgb8(decoded.rgba), disparity_labels(decoded.depth)


def gaussian_pair(
    picture: Pixels8, labels: Pixels8, sigma_range: tuple[float, float] = SIGMA_RANGE
) -> DepthPair:
    blurred = defocus_by_label(picture, labels, sigma_range)
    sigma = label_sigmas(sigma_range)[labels].astype(np.float32)
    return DepthPair(_linear(picture), _linear(blurred), sigma)


@functools.lru_cache(32)
def lens_pair(source: Pair | View) -> DepthPair:
    """Cycles' lens for a generated scene. For a photograph, Defocal's, behind the focus plane,
    with discs as wide as the thesis's Gaussians."""
    if isinstance(source, Pair):
        return _depth_pair(decode_pair(source))
    return _disc_pair(*labelled(source))


def _disc_pair(picture: Pixels8, labels: Pixels8) -> DepthPair:
    sky = DISC_PER_SIGMA * SIGMA_RANGE[1]
    lens = Lens(50, sky_radius(Lens(50, 1, 1), labels.shape[1]) / sky, focus_distance=1)
    radius = (DISC_PER_SIGMA * label_sigmas()[labels]).astype(np.float32)
    rgba = np.dstack([_linear(picture), np.ones_like(radius)])
    blurred = shipped_model().defocus(rgba, np.ones_like(radius), lens, radius=radius)
    return DepthPair(rgba[..., :3], _linear(to_srgb8(blurred)), radius, lens, sky)


def _refocused_pair(source: Pair, random: Generator) -> DepthPair:
    """Through a new lens, by Defocal's blur, so that a scene's look does not give its side away."""
    decoded = decode_pair(source)
    blur = largest_blur(random, decoded.depth.shape[1])
    lens = random_lens(random, source.lens, decoded.depth, blur, first=False)
    truth = defocus(decoded.rgba, decoded.depth, lens)
    return _depth_pair(replace(decoded, truth=truth, lens=lens))


def _depth_pair(pair: DecodedPair) -> DepthPair:
    sharp, blurred = (np.nan_to_num(p[..., :3], posinf=0).clip(0) for p in (pair.rgba, pair.truth))
    return DepthPair(sharp, blurred, pair.radius, pair.lens, sky_radius(pair.lens, sharp.shape[1]))


def photographed(pair: DepthPair, stops: float, noise: float, random: Generator) -> DepthPair:
    """As two 8-bit files, with the blurred one `stops` brighter and `noise` grey levels in both."""

    def saved(light: Pixels) -> Pixels:
        grain = random.standard_normal(light.shape, np.float32) * np.float32(noise / 255)
        return _linear(to_stored(linear_to_srgb(light) + grain, np.uint8))

    exposed = pair.blurred * np.float32(2**stops)
    return pair._replace(sharp=saved(pair.sharp), blurred=saved(exposed))


def training_pair(
    example: Example, side: int, sigma_range: tuple[float, float]
) -> tuple[DepthPair, tuple[float, float]]:
    """A window of an example, and where it starts and ends as shares of the frame's height."""
    random = example.random
    is_varied = isinstance(example.source, View) and example.draw >= MIDDLEBURY_DRAWS
    if example.blur == "lens" and not is_varied:
        if isinstance(example.source, Pair) and example.draw:
            pair = _refocused_pair(example.source, random)
        else:
            pair = lens_pair(example.source)
        height = len(pair.size)
        window = crop_window(pair.size.shape, side, random)
        pair = pair.cut(window)
    else:
        picture, labels = labelled(example.source)
        height = len(labels)
        window = crop_window(labels.shape, side, random)
        picture, labels = picture[window], labels[window]
        if isinstance(example.source, Pair):
            picture, labels = _roughened(picture, labels, random)
        elif is_varied:
            picture, labels = _varied(picture, labels, random)
        if example.blur == "lens":
            pair = _disc_pair(picture, labels)
        else:
            pair = gaussian_pair(picture, labels, sigma_range)
    return pair, (window[0].start / height, (window[0].start + len(pair.size)) / height)


def _roughened(picture: Pixels8, labels: Pixels8, random: Generator) -> tuple[Pixels8, Pixels8]:
    """A render made more like a scanned photograph: grain, any span of labels, and holes."""
    grain = random.normal(0, random.uniform(0.3, 2), picture.shape)
    contrast = random.uniform(0.15, 1)
    picture = np.rint(picture.mean() * (1 - contrast) + picture * contrast + grain).clip(0, 255)
    low = random.uniform(0, 120)
    labels = np.rint(low + labels / (LABELS - 1) * random.uniform(40, LABELS - 1 - low))
    # A scanner misses a strip beside each step in depth, and a few spots.
    shadow = np.roll(labels, -random.integers(1, 5), 1) > labels + 8
    cells = random.random([n // 8 + 1 for n in labels.shape]) < random.uniform(0, 0.7)
    labels[shadow & cells.repeat(8, 0).repeat(8, 1)[: len(labels), : labels.shape[1]]] = 0
    for _ in range(random.integers(8)):
        (top, left), (height, width) = random.integers(labels.shape), random.geometric(0.3, 2)
        labels[top : top + height, left : left + width] = 0
    return picture.astype(np.uint8), labels.astype(np.uint8)


def _varied(picture: Pixels8, labels: Pixels8, random: Generator) -> tuple[Pixels8, Pixels8]:
    """The same shapes in other colours and light, and at other depths. Holes stay holes."""
    gains = np.exp(random.normal(0, 0.2) + random.normal(0, 0.08, 3))
    picture = np.rint(picture[..., random.permutation(3)] * gains).clip(0, 255)
    relief = (labels - np.median(labels)) * random.uniform(0.5, 1.5)
    moved = np.rint(random.uniform(30, 230) + relief).clip(1, LABELS - 1)
    return picture.astype(np.uint8), np.where(labels > 0, moved, 0).astype(np.uint8)


def _linear(picture: Pixels8) -> Pixels:
    return srgb_to_linear(to_float(picture))
