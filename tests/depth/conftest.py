"""Scenes whose blur is made here, with none of the code that estimates it."""

from types import SimpleNamespace

import numpy as np
import pytest

from defocal import Lens
from defocal.depth import defocus_by_label
from defocal.depth.gaussian import gaussian_blur
from defocal.images.encoding import srgb_to_linear, to_float

HEIGHT, WIDTH = 96, 128


def make_texture(seed, height=HEIGHT, width=WIDTH, tint=(0.4, 0.4, 0.4)):
    """Detail at every scale, like a photograph's."""
    random = np.random.default_rng(seed)
    layers = (s * gaussian_blur(random.normal(size=(height, width, 3)), s) for s in (0.7, 2, 5))
    return np.float32(tint) * np.exp(0.7 * sum(layers))


def disc_blur(picture, radius):
    """The mean of the picture shifted to each point of a disc."""
    reach = int(radius) + 1
    points = np.linspace(-radius, radius, 61)
    x, y = (
        axis[np.hypot(*np.meshgrid(points, points)) <= radius]
        for axis in np.meshgrid(points, points)
    )
    edges = np.arange(-reach - 0.5, reach + 1)
    kernel = np.histogram2d(y, x, (edges, edges))[0] / len(x)
    padded = np.pad(picture, ((reach, reach), (reach, reach), (0, 0)), "reflect")
    height, width, _ = picture.shape
    return sum(
        np.float32(share) * padded[i : i + height, j : j + width]
        for (i, j), share in np.ndenumerate(kernel)
        if share
    )


@pytest.fixture(scope="session")
def texture():
    return make_texture


@pytest.fixture(scope="session")
def disc():
    return disc_blur


@pytest.fixture(scope="session")
def card():
    """A card before a wall, each at a signed blur radius. The sky's would be 12.5 px."""

    def scene(front, back, lens=None):
        lens = lens or Lens(focal_length=50, f_stop=16 / 90, focus_distance=2)
        cover = np.zeros((HEIGHT, WIDTH, 1), np.float32)
        cover[24:, 36:92] = 1
        card, wall = make_texture(1, tint=(0.5, 0.25, 0.1)), make_texture(2, tint=(0.1, 0.2, 0.3))
        blurred = disc_blur(card * cover, abs(front))
        blurred += (1 - disc_blur(cover, abs(front))) * disc_blur(wall, abs(back))
        return SimpleNamespace(
            sharp=card * cover + wall * (1 - cover),
            blurred=blurred,
            lens=lens,
            card=np.s_[36:, 48:80],
            wall=np.s_[:, :24],
        )

    return scene


@pytest.fixture(scope="session")
def thesis():
    """The thesis's 8-bit pair: a slope, and a nearer block of another colour."""
    labels = np.tile(np.linspace(40, 140, WIDTH), (HEIGHT, 1)).astype(np.uint8)
    labels[30:70, 40:90] = 200
    picture = make_texture(3)
    picture[30:70, 40:90] *= (1.3, 0.7, 0.5)
    stored = np.rint(255 * picture.clip(0, 0.95)).astype(np.uint8)
    stored = stored, defocus_by_label(stored, labels)
    pair = [srgb_to_linear(to_float(each)) for each in stored]
    return SimpleNamespace(stored=stored, pair=pair, labels=labels)
