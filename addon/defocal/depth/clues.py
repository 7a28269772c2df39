"""What the network for photographs sees, in each cell. Training and inference both call this.

Any change to the planes needs a new `network.CLUES_FORMAT`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..optics.depth import Pixels
from .fringes import fringes
from .ladder import Blur, position_of, radius_at
from .matching import LEVELS, cell_side, match
from .planes import luma, mid_grey, pooled, slopes, smoothed

NARROW, WIDE, SKY, SIDE = 0, 1, 2, 3  # places among the planes
COLOUR = slice(4, 7)
SHOWN_LEVELS = (0, 2, 3, 4, 5, 6, 8, 10, 12, 15, 19)
PLANES = 21 + len(SHOWN_LEVELS)
LEAST_NOISE = (0.15 / 255) ** 2  # a squared tone


class Clues(NamedTuple):
    planes: Pixels  # PLANES x h x w, each of about unit size
    firmness: Pixels  # h x w, from 0 to 1: how well the cell itself shows the size of its blur
    unexplained: Pixels  # h x w: the share of the cell's detail that no blur accounts for
    side: int  # of a cell, in pixels


def clues(
    pictures: Sequence[Pixels], blurs: Sequence[Blur], sky: float, covered: Pixels | None = None
) -> Clues:
    """Of aligned and equally exposed HxWx3 pictures. `sky` is the radius at infinity, in pixels.

    Where HxW `covered` is under 1, a picture is made up, and the clues are those of a blank wall.
    """
    side, lights = cell_side(pictures[0].shape), [luma(picture) for picture in pictures]
    both = np.array([[smoothed(p, 0.7) for p in levels] for levels in match(lights, blurs)])
    is_real = pooled(covered, side) > 0.999 if covered is not None else True
    both *= is_real
    misfits = both.min(0)
    least = misfits.min(0)
    telling = least[least > LEAST_NOISE / 10]  # clipped and black parts say nothing of the noise
    noise = max(float(np.quantile(telling, 0.3)) if telling.size else 0, LEAST_NOISE)
    costs = np.log((misfits + noise) / (least + noise))
    narrow, narrow_spread = _lowest(costs, 12)
    wide, wide_spread = _lowest(np.array([smoothed(cost, 2) for cost in costs]), 40)
    near, far = np.log(both.min(1) + noise)[[0, -1]]

    grey = mid_grey(pooled(lights[0], side))
    tones = [0.3 * np.log1p(4 / grey * light) for light in (lights[0], lights[1])]
    details = [pooled(np.square(slopes(tone)).sum(0), side) * is_real for tone in tones]
    shade = pooled(tones[0], side)
    clipped = pooled((np.abs(pictures[0] - 1) < 0.03).astype(np.float32), side).max(2)
    is_stack = any(blur.offset for blur in blurs)
    fringe = weight = np.zeros_like(least)
    if not is_stack:
        fringe, weight = fringes(pictures[0], pictures[1], radius_at(wide), side)
        weight = weight * is_real / (1 + 100 * smoothed(clipped, 1))

    rows = [
        narrow,
        wide,
        min(float(position_of(np.array(sky))), 1.5),
        np.clip(4 * smoothed(near - far, 1), -4, 4),
        *np.moveaxis(0.9 * np.log1p(4 / grey * pooled(pictures[0], side)) - 1.5, 2, 0),
        np.log(narrow_spread + 0.01) + 2.5,
        np.log(wide_spread + 0.01) + 2.5,
        np.minimum(radius_at(wide) / (sky + 0.1), 2) * 2 - 1,
        np.linspace(-1, 1, len(least))[:, None],
        np.log(noise) / 3 + 4,
        np.log1p(least / noise) / 2 - 0.5,
        np.log1p(details[0] / noise) / 2 - 1,
        np.log((details[0] + noise) / (details[1] + noise)),
        np.arcsinh(100 * (shade - smoothed(shade, 1.5))) / 2,
        clipped,
        1 if is_stack else -blurs[0].scale,
        3 * np.sqrt(weight),
        30 * fringe * np.sqrt(weight),
        30 * smoothed(fringe * weight, 5) / (smoothed(weight, 5) + 0.01),
        *np.sqrt(costs[list(SHOWN_LEVELS)] + 0.01) - 0.5,
    ]
    planes = np.array([np.broadcast_to(row, least.shape) for row in rows], np.float32)
    # A wide blur wipes out the sharper picture's detail, and leaves the other's as the misfit.
    unexplained = smoothed(least, 1) / (smoothed(misfits[LEVELS // 2 :].max(0), 1) + 10 * noise)
    return Clues(planes, np.exp(-np.square(narrow_spread / 0.08)), unexplained, side)


def _lowest(costs: Pixels, steepness: float) -> tuple[Pixels, Pixels]:
    """The position on the ladder at which LEVELS x h x w `costs` are least, and its spread."""
    positions = np.linspace(0, 1, LEVELS, dtype="f4")[:, None, None]
    middle = np.clip(costs.argmin(0), 1, LEVELS - 2)[None]
    below, at, above = (np.exp(np.take_along_axis(costs, middle + n, 0)[0]) for n in (-1, 0, 1))
    offset = np.clip((below - above) / np.maximum(2 * (below + above - 2 * at), 1e-6), -1, 1)
    position = ((middle[0] + offset) / (LEVELS - 1)).astype(np.float32)
    odds = np.exp(-np.minimum(steepness * (costs - costs.min(0)), 30))
    return position, np.sqrt((odds * np.square(positions - position)).sum(0) / odds.sum(0))
