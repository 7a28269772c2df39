"""The bokeh of a lens with character, which differs by place, by side of focus and by colour.

A ray through the point p of the pupil sees a thing of signed blur radius r moved by r * q. In the
ideal lens q is p. Here:

- Spherical aberration moves q outwards on one side of focus, and inwards on the other.
- Swirl squeezes q towards the frame's middle on one side of focus, and across that on the other.
- Fringes scale q for red and blue, down on one side of focus and up on the other.
- The barrel stops the rays outside a second circle, which moves off the first towards the corners.

All of it scales with r, so the focus plane stays sharp, and a look is the same at any resolution.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..optics.aperture import APERTURE_SIZE, Aperture, aperture_extent, resampled
from ..optics.depth import Pixels
from ..optics.planes import enlarged
from ..optics.viewpoints import Place, Share
from . import pupil
from .field import Field
from .settings import Look

BARREL_SHIFT = 1.2  # barrel radii, in a corner at a cat's eye of 1: 28 % of a circle is left
SWIRL_SQUEEZE = 0.5  # in a corner at a swirl of 1
FRINGE_SCALES = (
    0.16,
    0.0,
    0.12,
)  # of red, green and blue; an achromat brings red and blue together
RIM_SHARE, RIM_POWER = 0.5, 3  # at a spherical of 1 the rim is five times as bright as the middle
COARSE = 32  # samples across the pupil, and from the frame's middle to a corner, for sums of light
LEAK = 1e-7  # of the light passes the barrel, so that no part of a pupil is ever wholly dark


class Part(NamedTuple):
    """An aperture view's part of the pupil. Its bokeh is centred on its place."""

    share: Share
    place: Place


def varying_settings(look: Look) -> list[str]:
    """The settings in use that one aperture image cannot stand for."""
    names = [name for name in ("cats_eye", "spherical", "swirl", "fringes") if getattr(look, name)]
    return names + ["aperture_colour"] * pupil.is_coloured(look)


@dataclass(frozen=True, eq=False)
class Bokeh:
    """A `side` is -1 in front of focus and 1 behind it. At 0, q is p."""

    look: Look
    aperture: Aperture  # from `shaped_aperture`
    frame: Field
    part: Part | None = None
    _planes: dict[tuple[int, int], Pixels] = field(default_factory=dict, init=False, repr=False)

    def grown(self, margin: int) -> "Bokeh":
        return replace(self, frame=self.frame.grown(margin))

    def of_view(self, share: Share, place: Place) -> "Bokeh":
        return replace(self, part=Part(share, place))

    @cached_property
    def varies(self) -> bool:
        """If not, the aperture says it all."""
        return bool(varying_settings(self.look))

    @property
    def differs_by_place(self) -> bool:
        return bool(self.look.cats_eye or self.look.swirl)

    @property
    def differs_by_colour(self) -> bool:
        return bool(self.look.fringes) or len(self._transmission) > 1

    def images(self, side: int, size: int, places: Pixels) -> Pixels:
        """(1 or 3, size, N, size): the light over q, top row first, at (2, N) `places`."""
        planes = self._seen(side, size)[:, :, None]
        if self.look.swirl and side:
            x, y = (plane[:, None] for plane in pupil.grid(size))
            planes = _sampled(
                planes[:, :, 0], *self._unswirled(x, y, side, places[:, :, None]), kept=2
            )
        light, p = planes[:-2], planes[-2:]
        if self.look.cats_eye:
            light = light * self._through_barrel(p, size, places[:, None, :, None])
        return np.broadcast_to(light, (len(light), size, places.shape[1], size))

    def passed(self, places: Pixels) -> Pixels:
        """(1 or 3, N): the light that the lens lets through to (2, N) places, in any one unit."""
        return self.images(0, COARSE, places).sum(axis=(1, 3))

    def brightness(self, places: Pixels) -> Pixels:
        """(1 or 3, N): 1, less the look's share of the light that the barrel stops."""
        left = self.passed(places) / self.passed(np.zeros((2, 1), np.float32))
        return 1 - self.look.darkening * (1 - left)

    def darkened(self, rgba: Pixels) -> Pixels:
        """In place."""
        if self.look.cats_eye and self.look.darkening:
            rgba[..., :3] *= self.mapped(self.brightness, rgba.shape[:2])
        return rgba

    def mapped(self, values_at: Callable[[Pixels], Pixels], shape: tuple[int, ...]) -> Pixels:
        """(H, W, 1 or 3) of `passed` or `brightness`, or (1, 1, 1 or 3) if it is even."""
        if not self.look.cats_eye:
            return values_at(np.zeros((2, 1), np.float32)).T[None]
        step = max(round(self.frame.half_diagonal / COARSE), 1)
        rows, columns = ((np.arange(-1, length / step + 1) + 0.5) * step for length in shape)
        places = self.frame.places(rows[:, None], columns).swapaxes(0, 1)
        coarse = np.stack([values_at(row) for row in places], axis=1)
        return enlarged(coarse, step, *(range(step, step + n) for n in shape)).transpose(1, 2, 0)

    def edges(self, side: int, size: int, channel: int) -> tuple[Pixels, Pixels]:
        """Where the rows and the columns of those images begin and end, in the model's radii."""
        scale = 1 - side * self.look.fringes * FRINGE_SCALES[channel]
        q = np.linspace(-scale, scale, size + 1, dtype=np.float32)
        (across, up), unit = self.part.place if self.part else (0, 0), self._unit
        return side * (q + up) / unit, side * (q / self.aperture.ratio - across) / unit

    def reach(self, side: int) -> float:
        """The farthest that light goes along either axis, in the model's radii."""
        lit = self._seen(side, APERTURE_SIZE)[:-2].any(axis=0)
        slack = math.ceil(SWIRL_SQUEEZE * abs(self.look.swirl) * APERTURE_SIZE / 2)
        farthest = 0.0
        for axis in range(2):
            first, last = np.flatnonzero(lit.any(axis=1 - axis))[[0, -1]]
            ends = np.clip([first - slack, last + 1 + slack], 0, APERTURE_SIZE)
            for channel in range(3):
                edges = self.edges(side, APERTURE_SIZE, channel)[axis]
                farthest = max(farthest, float(np.abs(edges[ends]).max()))
        return farthest

    def detail(self) -> float:
        """The pupil's longer half-axis, in the model's radii."""
        return aperture_extent(self.aperture) / self._unit

    @property
    def _unit(self) -> float:
        """The model's radius over the lens's."""
        return self.part.share.size if self.part else aperture_extent(self.aperture)

    @cached_property
    def _transmission(self) -> Pixels:
        return pupil.transmission(self.aperture, self.look)

    @cached_property
    def _barrel(self) -> float:
        """Its radius. An image may be lit into its corners."""
        is_lit = self._transmission.max(axis=0) >= 0.5 * self._transmission.max()
        return float(np.hypot(*pupil.grid(APERTURE_SIZE))[is_lit].max(initial=1))

    def _seen(self, side: int, size: int) -> Pixels:
        """(1 or 3 + 2, size, size) over q on the axis: the light, and the x and the y of its p."""
        if (side, size) not in self._planes:
            if size == APERTURE_SIZE:
                light = self._light(side)
            else:
                light = resampled(self._seen(side, APERTURE_SIZE)[:-2], size)
            x, y, _ = self._sources(side, size)
            self._planes[side, size] = np.concatenate([light, [x, y]], dtype=np.float32)
        return self._planes[side, size]

    def _light(self, side: int) -> Pixels:
        x, y, density = self._sources(side, APERTURE_SIZE)
        light = _sampled(self._transmission, x, y) * density
        if self.part:
            extent = aperture_extent(self.aperture)
            light *= _sampled(
                self.part.share.part[None], x / self.aperture.ratio / extent, y / extent
            )
        return light

    def _sources(self, side: int, size: int) -> tuple[Pixels, Pixels, Pixels]:
        """For each q: the p that lands there, and the area of the pupil that does, per area."""
        x, y = pupil.grid(size)
        amount = side * self.look.spherical
        weight, power = (RIM_SHARE * amount, RIM_POWER) if amount > 0 else (amount, 1)
        # Measured against the outline, so that the blades stay where they are and their rim shines.
        rim = pupil.outline_share(self.aperture, self.look, x, y).clip(0, 1) ** (2 * power)
        stretch = np.sqrt(1 - weight + weight * rim)
        return x * stretch, y * stretch, np.maximum(1 - weight + weight * (power + 1) * rim, LEAK)

    def _unswirled(self, x: Pixels, y: Pixels, side: int, places: Pixels) -> tuple[Pixels, Pixels]:
        right, up = places if side * self.look.swirl > 0 else (-places[1], places[0])
        squeeze = SWIRL_SQUEEZE * abs(self.look.swirl)  # times the place's squared length
        along = (x * right + y * up) * (squeeze / (1 - squeeze * (right * right + up * up)))
        return x + along * right, y + along * up

    def _through_barrel(self, p: Pixels, size: int, places: Pixels) -> Pixels:
        """From 0 to 1. The barrel just clears the pupil on the axis."""
        # The pupil's own soft edge has counted once already, so it is drawn in by as much.
        clear = self._barrel - 1 / size
        p = p * (clear / np.maximum(np.sqrt(p[0] * p[0] + p[1] * p[1]), clear))
        x, y = p + np.float32(BARREL_SHIFT * self._barrel * self.look.cats_eye) * places
        return ((self._barrel - np.sqrt(x * x + y * y)) * (size / 2) + 0.5).clip(LEAK, 1)


def _sampled(planes: Pixels, x: Pixels, y: Pixels, kept: int = 0) -> Pixels:
    """Square (C, N, N) images of the pupil, bilinearly at these points.

    They are 0 beyond the square, but for the last `kept`, whose edges continue.
    """
    size = planes.shape[1]
    padded, ring = np.pad(planes, ((0, 0), (1, 2), (1, 2)), "edge"), [0, -2, -1]
    padded[: len(planes) - kept, ring] = padded[: len(planes) - kept, :, ring] = 0
    flat = padded.reshape(len(planes), -1)
    down, across = ((at * (size / 2) + (size + 1) / 2).clip(0, size + 1) for at in (-y, x))
    top, left = np.floor(down), np.floor(across)
    index, down, across = (top * (size + 3) + left).astype(np.intp), down - top, across - left

    def along_row(start: int) -> Pixels:
        first = flat[:, start:].take(index, 1)
        return first + (flat[:, start + 1 :].take(index, 1) - first) * across

    upper = along_row(0)
    return upper + (along_row(size + 3) - upper) * down
