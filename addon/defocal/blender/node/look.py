"""A look as a node's properties, which take keyframes."""

import bpy
import numpy as np
from bpy.props import FloatProperty
from bpy.types import Context, Image, PropertyGroup

from ...errors import DefocalError
from ...look.settings import SETTINGS, Look, Setting, on_a_square
from ...optics.depth import Pixels
from ..state import STATE

_LABELS = {"cats_eye": "Cat's Eye"}
_SOFT_MOST = {"highlight_threshold": 10, "sharp_zone": 100, "split_diopter": 10}
_LARGEST = float(np.finfo(np.float32).max)


def _changed(self: PropertyGroup, context: Context) -> None:
    STATE.edits.note()


def _property(name: str, setting: Setting) -> object:
    is_amount = not setting.unit and setting.most <= 1
    most = min(setting.most, _LARGEST)
    return FloatProperty(
        name=_LABELS.get(name, name.replace("_", " ").title()),
        description=setting.summary + (f". In {setting.unit}" if setting.unit else ""),
        default=setting.rest,
        min=setting.least,
        max=most,
        soft_max=_SOFT_MOST.get(name, most),
        step=100 if setting.unit in ("degrees", "pixels") else 3,
        subtype="FACTOR" if is_amount else "NONE",
        update=_changed,
    )


class LookSettings:
    """Mixed into a node's settings."""


LookSettings.__annotations__ = {name: _property(name, each) for name, each in SETTINGS.items()}


def read(chosen: PropertyGroup) -> Look:
    """Without the aperture image."""
    values = {}
    for name, setting in SETTINGS.items():
        value = float(str(np.float32(getattr(chosen, name))))  # the 0.8 that was typed
        values[name] = min(max(value, setting.least), setting.most)
    return Look(**values)  # type: ignore[arg-type]


def pixels_of(image: Image) -> Pixels:
    """An aperture image, as a look holds it."""
    name, (width, height) = f'the aperture image "{image.name}"', image.size
    if not width:
        raise DefocalError(f"{name} cannot be loaded")
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    rgb = pixels[::-1, :, :3] if image.channels >= 3 else pixels[::-1, :, 0]
    if image.channels == 4 and not image.is_float:  # only float pixels are premultiplied
        rgb = rgb * pixels[::-1, :, 3:]
    return on_a_square(rgb, name)


def image_of(pixels: Pixels, name: str) -> Image:
    """The other way, packed into the .blend file."""
    image = bpy.data.images.new(name, *pixels.shape[:2], float_buffer=True, is_data=True)
    image.pixels.foreach_set(np.dstack([pixels[::-1], np.ones_like(pixels[..., 0])]).ravel())
    image.pack()
    return image
