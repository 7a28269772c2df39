"""Carry a blur radius across plain surfaces, as planes.

A plane in space has a radius that is linear in the picture, so it is what does not bend.
"""

import numpy as np

from ..optics.depth import Pixels

STIFFNESS = 15.0  # of a surface, against a weight of 1 for a cell that is well measured
EDGE = 0.03  # the change of tone between cells at which a surface may end
STEP = 0.15  # the step in radius, as a share of the typical one, at which it does end there
ROUNDS = 120  # of conjugate gradients


def flattened(radius: Pixels, weight: Pixels, tone: Pixels) -> Pixels:
    """The surface that bends least and keeps to hxw `radius` by `weight`. `tone` is hxwx3."""
    step = STEP * (float(np.abs(radius).mean()) + 0.5)
    links = []  # how firmly each cell is joined to the one below, and to the next across
    for axis in (0, 1):
        is_edge = 1 - np.exp(-np.square(np.diff(tone, axis=axis)).mean(2) / EDGE**2)
        links.append(1 / (1 + (is_edge + 0.02) * (np.diff(radius, axis=axis) / step) ** 2) ** 2)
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
