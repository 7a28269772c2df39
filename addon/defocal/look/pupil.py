"""The aperture with a look's image, curved blades and obstruction.

A point on the pupil is in aperture radii, to the right and upwards, before any anamorphic squeeze.
"""

import math
from dataclasses import replace

import numpy as np

from ..errors import DefocalError
from ..optics.aperture import APERTURE_SIZE, Aperture, aperture_image, resampled
from ..optics.depth import Pixels
from .settings import Look

LEAST_COLOUR = 0.01  # of an image's brightest value; with less between its channels, it is grey
STRAY_LIGHT = 1e-6  # of the grey, so that a channel that the image blocks wholly still has a shape


def shaped_aperture(aperture: Aperture, look: Look) -> Aperture:
    """What is the same for every place, depth and colour, and so suits the model's own blur."""
    if look.aperture_image is not None:
        aperture = replace(aperture, image=look.aperture_image.mean(axis=2))
    if not (look.obstruction or (look.curvature and _has_blades(aperture, look))):
        return aperture
    if _has_blades(aperture, look):
        inside = (1 - outline_share(aperture, look, *grid(APERTURE_SIZE))) * _inner(aperture, look)
        light = (inside * APERTURE_SIZE / 2 + 0.5).clip(0, 1)
    else:
        light = aperture_image(replace(aperture, ratio=1.0))
    light = light * _unobstructed(aperture, look)
    if not light.any():
        raise DefocalError("the obstruction covers all of the aperture image")
    return replace(aperture, image=light)


def is_coloured(look: Look) -> bool:
    image = look.aperture_image
    if image is None or not look.aperture_colour:
        return False
    return bool(np.ptp(image, axis=2).max() > LEAST_COLOUR * image.max())


def transmission(aperture: Aperture, look: Look) -> Pixels:
    """(1 or 3, 128, 128), top row first. `aperture` is from `shaped_aperture`."""
    if look.aperture_image is None or not is_coloured(look):
        return aperture_image(replace(aperture, ratio=1.0))[None]
    rgb = resampled(look.aperture_image.transpose(2, 0, 1), APERTURE_SIZE)
    grey = rgb.mean(axis=0)
    rgb = grey + (1 - STRAY_LIGHT) * look.aperture_colour * (rgb - grey)
    return (rgb / rgb.max() * _unobstructed(aperture, look)).astype(np.float32)


def outline_share(aperture: Aperture, look: Look, x: Pixels, y: Pixels) -> Pixels:
    """How far a point is on its way from the middle to the blades: 1 on them."""
    distance = np.hypot(x, y)
    if not _has_blades(aperture, look):
        return distance
    step = math.tau / aperture.blades
    off_middle = (np.arctan2(y, x) - math.radians(aperture.rotation) + step / 2) % step - step / 2
    straight = math.cos(step / 2) / np.cos(off_middle)
    return distance / (straight + look.curvature * (1 - straight))


def grid(size: int) -> tuple[Pixels, Pixels]:
    """The x and the y of each pixel of a square image of the pupil."""
    side = ((np.arange(size) + 0.5) * 2 / size - 1).astype(np.float32)
    x, y = np.meshgrid(side, -side)
    return x, y


def _has_blades(aperture: Aperture, look: Look) -> bool:
    return aperture.blades >= 3 and look.aperture_image is None


def _inner(aperture: Aperture, look: Look) -> float:
    """The radius of the largest circle within the outline."""
    straight = math.cos(math.pi / aperture.blades) if _has_blades(aperture, look) else 1.0
    return straight + look.curvature * (1 - straight)


def _unobstructed(aperture: Aperture, look: Look) -> Pixels:
    outside = np.hypot(*grid(APERTURE_SIZE)) - look.obstruction * _inner(aperture, look)
    return (outside * APERTURE_SIZE / 2 + 0.5).clip(0, 1)
