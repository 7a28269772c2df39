"""Shapes as batches of quad grids, so that a lawn costs as few numpy calls as one blade."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Mesh:
    points: Array  # (grids, rows, columns, 3)
    tint: ArrayLike = 1.0  # multiplies the material's colour; broadcasts to `points`
    smooth: bool = True

    def placed(self, position: ArrayLike, scale: ArrayLike = 1.0, yaw: float = 0.0) -> "Mesh":
        cos, sin = np.cos(yaw), np.sin(yaw)
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return replace(self, points=(self.points * scale) @ turn + position)

    def tinted(self, tint: ArrayLike) -> "Mesh":
        return replace(self, tint=tint)

    def quads(self) -> Array:
        index = np.arange(self.points.size // 3).reshape(self.points.shape[:3])
        corners = index[:, :-1, :-1], index[:, :-1, 1:], index[:, 1:, 1:], index[:, 1:, :-1]
        return np.stack(corners, -1).reshape(-1, 4)

    def uv(self) -> Array:
        """Texture coordinates in scene units: the mean distance along each grid's two axes."""
        uv = np.zeros_like(self.points)
        across = np.linalg.norm(np.diff(self.points, axis=2), axis=-1).mean(1, keepdims=True)
        along = np.linalg.norm(np.diff(self.points, axis=1), axis=-1).mean(2, keepdims=True)
        uv[:, :, 1:, 0] = across.cumsum(2)
        uv[:, 1:, :, 1] = along.cumsum(1)
        return uv


def unit(vectors: ArrayLike) -> Array:
    return vectors / (np.linalg.norm(np.asarray(vectors), axis=-1, keepdims=True) + 1e-12)


def panel(corner: ArrayLike, across: ArrayLike, along: ArrayLike) -> Mesh:
    steps = np.arange(2.0)
    grid = steps[None, :, None] * np.asarray(across) + steps[:, None, None] * np.asarray(along)
    return Mesh(np.add(grid, corner)[None])


def box() -> Mesh:
    """A unit cube that stands on the origin."""
    faces = []
    for axis in range(3):
        normal, across, along = np.roll(np.eye(3), -axis, 0)
        faces += [panel((0, 0, 0), along, across).points, panel(normal, across, along).points]
    return Mesh(np.concatenate(faces) - (0.5, 0.5, 0))


def lathe(radii: ArrayLike, heights: ArrayLike, sides: int = 32) -> Mesh:
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    radius, height = np.asarray(radii)[:, None], np.asarray(heights)[:, None]
    axes = np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height)
    return Mesh(np.stack(axes, -1)[None], smooth=sides > 10)


def spheres(centres: ArrayLike, radii: ArrayLike, sides: int = 12) -> Mesh:
    angle = np.linspace(0, np.pi, sides // 2 + 1)
    ball = lathe(np.sin(angle), -np.cos(angle), sides).points
    return Mesh(ball * np.reshape(radii, (-1, 1, 1, 1)) + np.reshape(centres, (-1, 1, 1, 3)))


def tubes(paths: Array, radii: ArrayLike, sides: int = 4) -> Mesh:
    """Round strands along `paths` (strands, points, 3); `radii` broadcasts to (strands, points)."""
    tangent = unit(np.gradient(paths, axis=1))
    # The direction in which a path spreads least is the one its tangent keeps furthest from.
    pole = np.linalg.eigh(tangent.transpose(0, 2, 1) @ tangent)[1][:, None, :, 0]
    first = unit(np.cross(tangent, pole))
    second = np.cross(tangent, first)
    angle = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = first[:, :, None] * np.cos(angle) + second[:, :, None] * np.sin(angle)
    return Mesh(paths[:, :, None] + ring * np.asarray(radii)[..., None, None])


def ribbons(paths: Array, half_widths: ArrayLike, facing: Array) -> Mesh:
    """Flat strands, such as blades and leaves, whose faces turn towards `facing` (strands, 3)."""
    side = unit(np.cross(np.gradient(paths, axis=1), facing[:, None]))
    side = side * np.asarray(half_widths)[..., None]
    return Mesh(np.stack([paths - side, paths + side], 2))


def arcs(roots: Array, reach: Array, bend: Array, points: int = 5) -> Array:
    """Parabolic paths from `roots` to `roots + reach + bend`."""
    t = np.linspace(0, 1, points)[:, None]
    return roots[:, None] + reach[:, None] * t + bend[:, None] * t**2
