"""Carry a blur radius across plain surfaces, as planes.

A plane in space has a radius that is linear in the picture, so it is what does not bend.
"""

import cv2
import numpy as np

from ..optics.depth import Pixels

# Against a weight of 1 for a cell that is well measured: how much a surface resists bending, and
# leaning, which keeps it from running away where nothing is measured.
STIFFNESS, TENSION = 3.0, 2.0
EDGE = 0.06  # the change of tone between cells at which a surface may end
UNSEEN_EDGE = 0.005  # how far it may end where the tone does not change
STEP = 0.08  # the step in radius, as a share of the typical one, at which it does end there
RAMP = 5  # cells over which the network spreads a step
ROUNDS = 120  # of conjugate gradients


def flattened(radius: Pixels, weight: Pixels, tone: Pixels) -> Pixels:
    """The surface that bends least and keeps to hxw `radius` by `weight`. `tone` is hxwx3."""
    step = STEP * (float(np.abs(radius).mean()) + 0.5)
    around = np.ones((RAMP, RAMP), np.uint8)
    rise = cv2.morphologyEx(radius.astype(np.float32), cv2.MORPH_GRADIENT, around) / step
    weight = weight / (1 + 0.03 * rise**2)  # a cell on such a ramp belongs to one of its ends
    links = []  # how firmly each cell is joined to the one below, and to the next across
    for axis in (0, 1):
        is_edge = 1 - np.exp(-np.square(np.diff(tone, axis=axis)).mean(2) / EDGE**2)
        links.append(1 / (1 + (is_edge + UNSEEN_EDGE) * np.delete(rise, 0, axis) ** 2) ** 2)
    down, across = links
    stiffness = {
        (0, 0): np.minimum(down[1:], down[:-1]),
        (1, 1): np.minimum(across[:, 1:], across[:, :-1]),
        (0, 1): 2 * np.minimum.reduce([down[:, 1:], down[:, :-1], across[1:], across[:-1]]),
    }

    def forces(surface: Pixels) -> Pixels:
        """The gradient of the energy's quadratic part."""
        total = weight * surface
        for (first, second), firmness in stiffness.items():
            bend = STIFFNESS * firmness * np.diff(np.diff(surface, axis=first), axis=second)
            total += _spread(_spread(bend, second), first)
        for axis, link in enumerate(links):
            total += _spread(TENSION * link * np.diff(surface, axis=axis), axis)
        return total

    surface = radius.astype(np.float32)
    direction = residual = weight * radius - forces(surface)
    for _ in range(ROUNDS):
        pushed, before = forces(direction), float(np.vdot(residual, residual))
        if before < 1e-8:
            break
        length = before / float(np.vdot(direction, pushed))
        surface, residual = surface + length * direction, residual - length * pushed
        direction = residual + float(np.vdot(residual, residual)) / before * direction
    return surface


def _spread(differences: Pixels, axis: int) -> Pixels:
    """The transpose of `np.diff`."""
    zero = np.float32(0)
    return -np.diff(differences, axis=axis, prepend=zero, append=zero)
