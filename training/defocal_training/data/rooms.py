"""Made-up rooms and streets of flat faces, drawn in a few hundredths of a second.

A network needs thousands of layouts to learn which things are near, and plain walls to learn how
far a depth carries. Path tracing that many would take days.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from defocal.depth.planes import smoothed
from defocal.optics.depth import Pixels

Vector = NDArray[Any]  # metres: x to the right, y up from the floor, z ahead
TILE, PATTERNS = 256, 48  # texels a side of each pattern, and their number
NEAREST = 0.25  # metres from the camera
LEAST_FACES = 9  # in view; an emptier picture teaches little


class Look(NamedTuple):
    colour: Vector
    pattern: int
    contrast: float  # of the pattern, in logarithms of light


class Face(NamedTuple):
    """A rectangle from `corner` along two edges."""

    corner: Vector
    across: Vector
    along: Vector
    look: Look
    outline: str = "square"  # or "round", or "ragged" like a plant


def room(height: int, width: int, random: Generator) -> tuple[Pixels, Pixels]:
    """An HxWx3 picture in linear light, and its HxW inverse depth."""
    kind = random.choice(["room", "corridor", "street", "wall"], p=[0.66, 0.18, 0.11, 0.05])
    while True:
        picture, inverse, faces = _seen(kind, height, width, random)
        if kind == "wall" or faces >= (6 if kind == "corridor" else LEAST_FACES):
            return picture, inverse


def _seen(kind: str, height: int, width: int, random: Generator) -> tuple[Pixels, Pixels, int]:
    eye = np.array([0, random.uniform(0.7, 1.7), 0])
    yaw = random.normal(0, 0.2) if kind in ("corridor", "wall") else random.uniform(-0.8, 0.8)
    pitch = random.normal(0.14, 0.14) if kind != "wall" else random.normal(0, 0.05)
    turn = _rotation(2, random.normal(0, 0.025)) @ _rotation(0, -pitch) @ _rotation(1, -yaw)
    focal = width * np.exp(random.uniform(np.log(0.75), np.log(2)))  # pixels
    projection = np.array([[focal, 0, width / 2], [0, -focal, height / 2], [0, 0, 1]]) @ turn
    faces = list(_layout(kind, yaw, width / focal / 2, random))
    return _drawn(faces, projection, eye, (height, width), random)


def _rotation(axis: int, angle: float) -> Vector:
    return cv2.Rodrigues(np.eye(3)[axis] * angle)[0]


def _look(random: Generator, plain: float) -> Look:
    """`plain` is the chance of a surface with next to no texture."""
    colour = np.exp(
        random.uniform(-3.5, 0) + random.normal(0, random.choice([0.04, 0.1, 0.2, 0.6]), 3)
    )
    contrast = 0.02 * random.random() ** 2 if random.random() < plain else random.random() ** 1.5
    return Look(colour, int(random.integers(PATTERNS)), contrast)


def _layout(kind: str, yaw: float, view: float, random: Generator) -> Iterator[Face]:
    """`view` is the tangent of half the camera's angle."""
    x, y, z = np.eye(3)
    left, right = random.uniform(0.5, 1.3, 2) if kind == "corridor" else random.uniform(0.8, 4, 2)
    end, top = random.uniform(1.5, 6), random.uniform(2.3, 3.2)
    if kind == "wall":
        yield Face(np.array([-30, -30, end]), 60 * x, 60 * y, _look(random, 0.1))
        return
    if kind == "corridor":
        end = random.uniform(3, 14)
    elif kind == "street":
        left, right, end = np.exp(random.uniform(1, 4, 3))
        top = end * random.uniform(0.1, 0.8)
    origin, size = np.array([-left, 0, -1]), np.array([left + right, top, end + 1])
    paint = _look(random, 0.85)
    paint = paint._replace(colour=np.sqrt(paint.colour))
    yield Face(origin, size * x, size * z, _look(random, 0.3))
    if kind != "street":
        yield Face(origin + size * y, size * x, size * z, _look(random, 0.7))
    walls = (origin, z, x), (origin + size * x, z, -x), (origin + size * z, x, -z)
    for corner, way, inwards in walls:
        length = size @ way
        yield Face(
            corner, length * way, top * y, paint if random.random() < 0.7 else _look(random, 0.6)
        )
        if random.random() < 0.6:  # a skirting board
            yield Face(corner + 0.01 * inwards, length * way, 0.1 * y, _look(random, 0.9))
        for layer in range(random.poisson(min(length, 12) * random.uniform(0.1, 1))):
            is_door = random.random() < 0.4
            low, tall = (0, 2.1) if is_door else (random.uniform(0.3, 1.8), random.uniform(0.1, 1))
            start = (
                corner + random.uniform(0, length) * way + low * y + (layer + 4) * 3e-3 * inwards
            )
            wide, look = random.uniform(0.05, 1) * way, _look(random, 0.8 if is_door else 0.2)
            yield Face(start, wide, tall * y, look)

    for _ in range(random.integers(2) if kind == "corridor" else random.integers(1, 9)):
        way = yaw + np.arctan(view * random.uniform(-1.3, 1.3))
        heading = np.array([np.sin(way), 0, np.cos(way)])
        reach = min(
            end / max(heading[2], 1e-3), (right if way > 0 else left) / (abs(heading[0]) + 1e-3)
        )
        distance = 1.1 + max(min(reach, 15) - 1.3, 0) * random.random() ** random.choice([0.3, 1.3])
        turn = _rotation(1, random.uniform(-1.5, 1.5) if random.random() < 0.4 else 0)
        yield from _furniture(distance * heading, turn, random)


def _furniture(foot: Vector, turn: Vector, random: Generator) -> Iterator[Face]:
    """A table, a cupboard, shelves or a figure, standing at `foot`, with things on it."""
    look, kind = _look(random, 0.7), random.choice(4, p=[0.35, 0.2, 0.2, 0.25])
    wide, deep = random.uniform(0.4, 1.8), random.uniform(0.3, 0.9)

    def box(place: tuple[float, ...], size: tuple[float, ...], look: Look = look) -> Iterator[Face]:
        edges = turn.T * np.array(size)[:, None]
        corner = foot + turn @ place - (edges[0] + edges[2]) / 2
        for axis in range(3):
            for far in (0, 1):
                yield Face(corner + far * edges[axis], edges[axis - 1], edges[axis - 2], look)

    def figure(place: tuple[float, ...], wide: float, tall: float, look: Look) -> Face:
        across, up = _rotation(1, random.normal(0, 0.4))[0] * wide, np.array([0, tall, 0])
        outline = random.choice(["round", "ragged"], p=[0.7, 0.3])
        return Face(foot + turn @ place - across / 2, across, up, look, outline)

    def clutter(level: float, tallest: float) -> Iterator[Face]:
        for _ in range(random.integers(8)):
            place = wide * random.uniform(-0.45, 0.45), level, deep * random.uniform(-0.4, 0.4)
            size = np.exp(random.uniform(np.log([0.03, 0.02, 0.02]), np.log([0.5, tallest, 0.3])))
            if random.random() < 0.65:
                yield from box(place, tuple(size), _look(random, 0.45))
            else:
                yield figure(place, size[0], max(size[:2]), _look(random, 0.45))

    if kind == 0:
        level = random.uniform(0.55, 0.9)
        yield from box((0, level - 0.04, 0), (wide, 0.04, deep))
        for across in (-0.45, 0.45):
            for along in (-0.45, 0.45):
                yield from box((across * wide, 0, along * deep), (0.05, level - 0.04, 0.05))
        yield from clutter(level, 0.6)
        yield from clutter(level, 0.2)
    elif kind == 1:
        level = random.uniform(0.3, 2)
        yield from box((0, 0, 0), (wide * 0.7, level, deep))
        yield from clutter(level, 0.5)
    elif kind == 2:
        deep, gap, count = 0.35, random.uniform(0.25, 0.45), random.integers(3, 7)
        yield from box((0, 0, deep / 2), (wide, gap * count, 0.02))
        for across in (-0.5, 0.5):
            yield from box((across * wide, 0, 0), (0.03, gap * count, deep))
        for shelf in range(count + 1):
            yield from box((0, shelf * gap - 0.03, 0), (wide, 0.03, deep))
            yield from clutter(shelf * gap, gap - 0.04)
    else:
        level = random.uniform(0.2, 0.6)
        yield from box((0, 0, 0), (0.06, level + 0.1, 0.06))
        if random.random() < 0.5:  # a seat
            yield from box((0, level - 0.07, -0.2), (0.45, 0.07, 0.45))
        yield figure((0, level, 0), random.uniform(0.3, 0.7), random.uniform(0.4, 1.3), look)


def _drawn(
    faces: list[Face], projection: Vector, eye: Vector, shape: tuple[int, int], random: Generator
) -> tuple[Pixels, Pixels, int]:
    """The picture, its inverse depth, and the number of faces that show."""
    inverse, owner = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    texels = np.zeros((2, *shape), np.float32)
    looks, light = (
        [_look(random, 1)._replace(colour=np.exp(random.normal(0, 0.3, 3)))],
        random.normal(size=3),
    )
    for face in faces:
        matrix = projection @ np.array([face.across, face.along, face.corner - eye]).T
        window = _window(matrix, shape)
        if window is None or abs(np.linalg.det(matrix)) < 1e-6:
            continue
        rows, columns = (np.arange(part.start, part.stop, dtype="f4") for part in window)
        u, v, w = (
            a * columns + (b * rows + c)[:, None] for a, b, c in np.linalg.inv(matrix).astype("f4")
        )
        seen = (w > inverse[window]) & (w < 1 / NEAREST) & (u > 0) & (u < w) & (v > 0) & (v < w)
        if not seen.any():
            continue
        u, v, w = u[seen] / w[seen], v[seen] / w[seen], w[seen]
        if face.outline != "square":
            rim = np.abs(2 * u - 1) ** 3 + np.abs(2 * v - 1) ** 3
            if face.outline == "ragged":
                rim += 0.6 * _patterns()[(v * 90).astype(int), (u * 90).astype(int), 0]
            seen[seen] = inside = rim < 1
            u, v, w = u[inside], v[inside], w[inside]
        if not len(w):
            continue
        # Texels of one to four pixels, so that the size of a pattern does not give its depth away.
        density = np.linalg.norm(projection[0]) * w.mean() / random.uniform(1, 4)
        for texel, share, edge in zip(texels, (u, v), (face.across, face.along), strict=True):
            texel[window][seen] = share * (density * np.linalg.norm(edge)) + random.uniform(0, TILE)
        inverse[window][seen], owner[window][seen] = w, len(looks)
        normal = np.cross(face.across, face.along)
        shade = np.exp(0.45 * normal @ light / np.linalg.norm(normal))
        looks.append(face.look._replace(colour=face.look.colour * shade))

    colours, patterns, contrasts = (np.array(each, "f4") for each in zip(*looks, strict=True))
    across, down = texels - np.floor(texels / (TILE - 1)) * (TILE - 1)
    pattern = cv2.remap(_patterns(), across, down + TILE * patterns[owner], cv2.INTER_LINEAR)
    # Uneven light, and the dark of corners and of what lies close behind other things.
    glow = random.standard_normal(random.integers(2, 7, 2), np.float32) * random.uniform(0.05, 0.4)
    glow = cv2.resize(glow, shape[::-1], interpolation=cv2.INTER_CUBIC)
    around = cv2.blur(cv2.blur(inverse, (21, 21)), (21, 21))
    glow -= random.uniform(0, 3) * np.clip(around / (inverse + 0.01) - 1, 0, 0.15)
    shading = np.exp(pattern * contrasts[owner][..., None] + glow[..., None])
    return colours.take(owner, 0) * shading, inverse, np.count_nonzero(np.bincount(owner.ravel()))


def _window(matrix: Vector, shape: tuple[int, int]) -> tuple[slice, slice] | None:
    """The pixels around a face, whose (u, v, 1) the `matrix` projects. None if it is not seen."""
    x, y, depth = matrix @ np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    if depth.max() < NEAREST:
        return None
    if depth.min() < 0.01:
        return slice(0, shape[0]), slice(0, shape[1])
    rows, columns = (
        slice(max(int(min(places)), 0), min(int(max(places)) + 2, length))
        for places, length in ((y / depth, shape[0]), (x / depth, shape[1]))
    )
    return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None


@functools.cache
def _patterns() -> Pixels:
    """Tiles of unit contrast, one below the other: clouds, grain, stripes, print and patches."""
    random, tiles = np.random.default_rng(0), []
    for number in range(PATTERNS):
        noise = random.standard_normal((TILE, TILE, 3), np.float32)
        tile = np.zeros_like(noise)
        if number % 4 == 0:
            slope = random.uniform(0.5, 1.3) if number else 1.3
            tile += sum(sigma**slope * smoothed(noise, sigma) for sigma in (0.7, 2, 5))
        elif number % 4 == 1:
            tile += cv2.blur(noise, tuple(random.permutation([random.integers(1, 5), 60]).tolist()))
        else:
            longest = random.uniform(8, 90, 2)
            for _ in range(random.integers(20, 500)):
                start = random.integers(TILE, size=2)
                stop = start + (longest * random.random(2) ** 3).astype(int)
                draw = cv2.rectangle if number % 4 == 2 else cv2.line
                thickness = -1 if number % 4 == 2 else int(random.integers(1, 4))
                draw(tile, start.tolist(), stop.tolist(), random.normal(size=3).tolist(), thickness)
        tile = tile[..., :1] + random.uniform(0, 0.7) ** 2 * tile
        tiles.append((tile - tile.mean()) / tile.std())
    return np.vstack(tiles).clip(-3, 3)
