"""What a real camera would make of a scene, with all that spoils depth from defocus."""

import functools
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from defocal.depth.ladder import Blur
from defocal.depth.planes import mid_grey, smoothed
from defocal.images.encoding import linear_to_srgb, srgb_to_linear
from defocal.optics.aperture import Aperture, aperture_image
from defocal.optics.depth import Pixels

MAX_RADIUS = 22  # pixels
STACKS = 0.15  # the share of sets whose photographs have different focus distances


class Photographs(NamedTuple):
    pictures: list[Pixels]  # HxWx3, decoded as sRGB
    blurs: list[Blur]  # as the photographer would state them
    radius: Pixels  # the truth, for the second picture
    sky: float  # its radius at infinity


def photographs(picture: Pixels, inverse: Pixels, random: Generator) -> Photographs:
    """Of an HxWx3 picture in linear light and its HxW inverse depth."""
    # People mostly focus on something near, and now and then they miss everything.
    focus = float(np.quantile(inverse[::4, ::4], 1 - random.beta(0.8, 1.8)))
    focus = max(focus, 0.1 * float(inverse.max()), 1e-3)
    focus *= np.exp(random.normal(0.08, 0.3) if random.random() < 0.6 else 0)
    sky = np.exp(random.uniform(np.log(2), np.log(9 if random.random() < 0.7 else 30)))
    sky = float(
        min(sky, MAX_RADIUS / np.quantile(np.abs(1 - inverse[::4, ::4] / focus), 0.98).clip(0.1))
    )
    radius = np.clip(sky * (1 - inverse / focus), -MAX_RADIUS - 6, MAX_RADIUS + 6).astype("f4")

    first = random.choice(
        [0, random.uniform(0.08, 0.45), random.uniform(0.45, 0.7)], p=[0.13, 0.72, 0.15]
    )
    blurs = [Blur(float(first)), Blur()]
    told = [Blur(0), Blur()] if random.random() < 0.15 else blurs
    if random.random() < STACKS:
        other = Blur(1, random.choice([-1, 1]) * random.uniform(1.2, 1.5 + 0.4 * sky))
        told = blurs = [other, Blur()] if random.random() < 0.6 else [*blurs, other]

    picture = smoothed(picture, random.uniform(0.4, 0.7))
    picture *= np.exp(random.normal(-1.6, 0.6)) / mid_grey(picture)
    camera = _Camera(radius, sky, random)
    pictures = [camera.shoot(picture, blur, is_first=not n) for n, blur in enumerate(blurs)]
    return Photographs(pictures, told, radius, sky)


class _Camera:
    def __init__(self, radius: Pixels, sky: float, random: Generator) -> None:
        self._random = random
        height, width = radius.shape
        self._places = np.mgrid[:height, :width].astype(np.float32)[::-1]
        x, y = self._places
        self._off_axis = ((2 * x - width) ** 2 + (2 * y - height) ** 2) / float(
            width**2 + height**2
        )
        # The stated lens is a little off, and its plane of focus is curved.
        self._radius = radius * random.normal(1.02, 0.03) + random.normal(0, 0.15) * self._off_axis
        self._blades = int(random.choice([0, 0, 6, 7]))
        # Pixels by which green's radius exceeds red's and blue's. A few lenses have it reversed.
        self._green = (
            min(sky, 8)
            * random.uniform(0.01, 0.06)
            * random.choice([1, 0, -0.5], p=[0.75, 0.2, 0.05])
        )
        self._noise = np.exp(random.uniform(np.log(0.2), np.log(3.5))) / 255
        self._contrast = random.uniform(0, 0.6) * (random.random() < 0.8)
        self._sharpening = random.uniform(0, 0.8) * (random.random() < 0.5)
        self._quality = int(random.integers(65, 98)) if random.random() < 0.8 else None

    def shoot(self, picture: Pixels, blur: Blur, is_first: bool) -> Pixels:
        random = self._random
        radius = blur.scale * self._radius + blur.offset
        light = _defocused(picture, radius, self._blades) if blur.scale else picture.copy()
        if blur.scale == 1:  # wide open
            # A disc's blur changes with its radius r as r / 4 times the Laplacian.
            bend = cv2.Laplacian(smoothed(light[..., 1], 0.8), -1)
            fringe = self._green / 4 * smoothed(radius, 1) * bend
            light += fringe[..., None] * np.array([-0.6, 0.4, -0.6], np.float32)
            soft = random.uniform(0, 0.5) * (0.3 + self._off_axis[..., None])
            light += soft * (smoothed(light, 0.8) - light)
            light *= (1 - random.uniform(0, 0.4) * self._off_axis)[..., None]
        if not is_first:
            light = self._moved(light)
            light *= np.exp(random.normal(0, 0.2) + random.normal(0, 0.03, 3), dtype="f4")
        return self._developed(np.maximum(light, 0))

    def _moved(self, light: Pixels) -> Pixels:
        """What alignment leaves: a slight shift, parallax, and things that moved by themselves."""
        random, (height, width) = self._random, self._radius.shape
        nearness = smoothed(
            (np.median(self._radius) - self._radius) / (self._radius.std() + 0.3), 1.5
        )
        parallax = random.normal(0, random.choice([0.05, 0.2, 0.6], p=[0.5, 0.35, 0.15]), 2)
        places = [
            place + random.normal(0, 0.1) + amount * nearness
            for place, amount in zip(self._places, parallax.tolist(), strict=True)
        ]
        if random.random() < 0.1:
            top, left, tall, wide = random.integers([height, width, height // 2, width // 3])
            for place in places:
                place[top : top + tall, left : left + wide] += random.normal(0, 8)
        return cv2.remap(light, places[0], places[1], cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)

    def _developed(self, light: Pixels) -> Pixels:
        tone = linear_to_srgb(np.minimum(light, 1))
        tone += self._contrast * (tone * tone * (3 - 2 * tone) - tone)
        grain = self._random.standard_normal(tone.shape, np.float32)
        tone += self._noise * self._random.uniform(0.7, 1.4) * grain * (1.3 - tone)
        tone += self._sharpening * (tone - smoothed(tone, 0.8))
        stored = np.rint(255 * tone.clip(0, 1)).astype(np.uint8)
        if self._quality:
            _, file = cv2.imencode(
                ".jpg", stored[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, self._quality]
            )
            stored = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB))
        return cv2.LUT(stored, srgb_to_linear(np.arange(256, dtype="f4") / 255))


def _defocused(picture: Pixels, radius: Pixels, blades: int) -> Pixels:
    """Layers from back to front, each divided by the blurred share of what lies at it or beyond.

    It is Defocal's own blur without the network, which would take ten times as long.
    """
    steps = np.arcsinh(radius / 3) * 5  # layers are 0.6 px apart near focus, and 20 % far from it
    layers = range(int(np.ceil(steps.max())), int(np.floor(steps.min())) - 1, -1)
    result, beyond = picture.copy(), np.zeros_like(radius)
    for layer in layers:
        share = np.maximum(1 - np.abs(steps - layer), 0)
        beyond += share
        left, top, wide, tall = cv2.boundingRect((share > 0).astype(np.uint8))
        if not wide:
            continue
        kernel = _bokeh(layer, blades)
        reach = len(kernel) - 1
        window = np.s_[
            max(top - reach, 0) : top + tall + reach, max(left - reach, 0) : left + wide + reach
        ]
        planes = cv2.cvtColor(picture[window], cv2.COLOR_RGB2RGBA) * share[window][..., None]
        planes = cv2.filter2D(planes, -1, kernel)
        planes /= np.maximum(cv2.filter2D(beyond[window], -1, kernel), 0.02)[..., None]
        result[window] = planes[..., :3] + (1 - planes[..., 3:]) * result[window]
    return result


@functools.cache
def _bokeh(layer: int, blades: int) -> Pixels:
    """The aperture's shape, as it acts on a picture that is smooth between its pixels."""
    radius, shape = 3 * np.sinh(layer / 5), aperture_image(Aperture(blades, 10))
    reach = int(np.ceil(abs(radius))) + 1
    points = (np.arange(len(shape)) * 2 + 1 - len(shape)) / len(shape) * radius
    apart = np.abs(np.arange(-reach, reach + 1)[:, None] - points)
    # Keys' cubic, which adds no blur of its own as a linear weight would.
    near, far = (1.5 * apart - 2.5) * apart**2 + 1, ((2.5 - 0.5 * apart) * apart - 4) * apart + 2
    weights = np.where(apart < 1, near, far * (apart < 2))
    kernel = weights @ shape @ weights.T
    return (kernel / kernel.sum()).astype(np.float32)
