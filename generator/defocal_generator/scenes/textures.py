"""Colours and tiling textures. Cycles looks an image up much faster than it evaluates noise."""

import colorsys

import numpy as np
from numpy.random import Generator

from .meshes import Array

SIZE = 256
_Y, _X = np.mgrid[:SIZE, :SIZE] / SIZE


def colour(rng: Generator) -> Array:
    """A linear albedo: mostly greys and earth tones, now and then a saturated paint."""
    earthy = rng.random() < 0.6
    hue = rng.normal(0.09, 0.05) % 1 if earthy else rng.random()
    saturation = rng.uniform(0.6, 0.95) if rng.random() < 0.12 else rng.beta(1.2, 3.5)
    return np.array(colorsys.hsv_to_rgb(hue, saturation, rng.uniform(0.25, 0.95))) ** 2.2


def leaf_colour(rng: Generator) -> Array:
    hue = rng.uniform(0.19, 0.33) if rng.random() < 0.75 else rng.uniform(0.03, 0.16)
    return np.array(colorsys.hsv_to_rgb(hue, rng.uniform(0.4, 0.8), rng.uniform(0.4, 0.7))) ** 2.2


def noise(rng: Generator, slope: float, stretch: float = 1.0) -> Array:
    """Unit-variance noise whose amplitude falls as frequency ** -slope; photographs have 1."""
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None] * stretch, np.fft.rfftfreq(SIZE))
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.standard_normal((SIZE, SIZE))) * frequency**-slope
    field = np.fft.irfft2(spectrum)
    return field / field.std()


def _stone(rng: Generator) -> Array:
    return 0.5 + noise(rng, rng.uniform(0.6, 1.5)) * rng.uniform(0.15, 0.6)


def _patches(rng: Generator) -> Array:
    return 0.5 + (noise(rng, rng.uniform(1.2, 2.2)) - rng.uniform(0, 0.8)) * 12


def _wood(rng: Generator) -> Array:
    planks = rng.integers(2, 7)
    grain = 0.5 + 0.2 * noise(rng, 1.0, 12) + rng.normal(0, 0.2, planks)[(_X * planks).astype(int)]
    return grain * (_X * planks % 1 > 0.04)


def _bricks(rng: Generator) -> Array:
    rows, columns = 2 * rng.integers(2, 8), rng.integers(3, 8)
    row = (_Y * rows).astype(int)
    x = (_X * columns + row % 2 * rng.choice([0, 0.5])) % columns
    brick = (x % 1 > 0.012 * columns) & (_Y * rows % 1 > 0.012 * rows)
    shade = np.where(brick, rng.uniform(0.5, 1, (rows, columns))[row, x.astype(int)], 0)
    return shade if rng.random() < 0.5 else 1 - shade


def _weave(rng: Generator) -> Array:
    across, along = np.sin(2 * np.pi * rng.integers(2, 20) * np.stack([_X, _Y]))
    wave = [across * along, across, np.sign(across) / 9 + np.sign(along) / 9][rng.integers(3)]
    return 0.5 + wave * rng.uniform(0.5, 6)


def _pebbles(rng: Generator) -> Array:
    """Overlapping discs with a power law of sizes: the dead-leaves model of natural images."""
    field = np.full((SIZE, SIZE), 0.2)
    for radius in np.minimum(rng.uniform(2, 5) / np.sqrt(rng.random(700)), 30):
        span = np.arange(-int(radius), int(radius) + 1)
        where = np.ix_((span + rng.integers(SIZE)) % SIZE, (span + rng.integers(SIZE)) % SIZE)
        distance = np.hypot(span[:, None], span) / radius
        shade = rng.uniform(0.1, 1.1) * (1 - 0.6 * distance**3)
        field[where] = np.where(distance < 1, shade, field[where])
    return field


def _print(rng: Generator) -> Array:
    """Lines of glyph-like marks."""
    cell = rng.choice([2, 4])
    count = SIZE // cell
    ink = rng.random((count, count)) < 0.55
    ink &= (np.arange(count)[:, None] % 8 < 5) & (np.arange(count) % 4 < 3)
    ink &= np.kron(rng.random((count // 8, count // 4)) < 0.8, np.ones((8, 4), bool))
    return np.kron(ink == (rng.random() < 0.3), np.ones((cell, cell)))


PATTERNS = (_stone, _stone, _patches, _wood, _wood, _bricks, _bricks, _weave, _pebbles, _print)


def texture(rng: Generator) -> Array:
    """A SIZE x SIZE x 3 linear albedo that tiles."""
    shade = np.clip(PATTERNS[rng.integers(len(PATTERNS))](rng), 0, 1)[..., None] ** 1.6
    light = colour(rng)
    light = (light / light.max()) ** rng.uniform(0.4, 1) * rng.uniform(0.3, 0.9)
    dark = (light if rng.random() < 0.6 else colour(rng)) * rng.uniform(0.15, 0.7) ** 2
    dirt = np.exp(noise(rng, rng.uniform(0.4, 1.3)) * rng.uniform(0, 0.3))[..., None]
    return np.minimum((dark + (light - dark) * shade) * dirt, 0.95)
