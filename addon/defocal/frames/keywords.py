"""The arguments of `defocus` and `defocus_frame`, checked and made into what the rest takes."""

import operator
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import DefocalError
from ..images.files import StrPath
from ..images.parts import check_size
from ..lens import Lens
from ..look.file import read_look
from ..look.settings import IDEAL, SETTINGS, Look
from ..optics.depth import Pixels
from . import maps
from .blur_settings import BlurSettings
from .depth_pass import DepthMapping


def settings_from(
    lens: Lens | None,
    blur: float | None,
    focus_at: tuple[int, int] | None,
    look: Look | StrPath | None,
    sharp_zone: float,
    mapping: DepthMapping,
) -> BlurSettings:
    if not isinstance(lens, Lens | None):
        raise DefocalError(f"the lens must be a defocal.Lens, not {type(lens).__name__}")
    if focus_at is not None:
        try:
            x, y = map(operator.index, focus_at)
        except (TypeError, ValueError):
            raise DefocalError(
                f"focus_at takes a pixel's (x, y) in whole numbers, not {focus_at!r}"
            ) from None
        focus_at = (x, y)
    look = read_look(look) if isinstance(look, str | PathLike) else IDEAL if look is None else look
    if not isinstance(look, Look):
        raise DefocalError(
            f"the look must be a defocal.Look, a preset's name or a file, not {type(look).__name__}"
        )
    SETTINGS["sharp_zone"].check("sharp_zone", sharp_zone)
    look = replace(look, sharp_zone=sharp_zone) if sharp_zone else look
    fields = asdict(lens) if lens else {}
    settings = BlurSettings(fields, focus_at, blur=blur, look=look, mapping=mapping)
    settings.check(named=str)
    return settings


def rgba_from(image: NDArray[Any]) -> Pixels:
    if image.ndim != 3 or image.shape[2] not in (3, 4) or not image.size:
        raise DefocalError(f"the image must be HxWx3 or HxWx4, not {image.shape}")
    if image.dtype.kind != "f":
        raise DefocalError(f"the image must be linear light in floats, not {image.dtype}")
    height, width, count = image.shape
    check_size(width, height)
    rgba = image.astype(np.float32, copy=False)
    return rgba if count == 4 else np.dstack([rgba, np.ones((height, width), np.float32)])


def plane_from(values: ArrayLike, what: str, rgba: Pixels, may_be_smaller: bool = False) -> Pixels:
    """HxW numbers as float32 at the size of `rgba`. `what` is their name in an error."""
    array, shape = np.asarray(values), rgba.shape[:2]
    if array.dtype.kind not in "biuf":
        raise DefocalError(f"the {what} must be an array of numbers, not of {array.dtype}")
    plane = array.astype(np.float32, copy=False)
    if plane.shape == shape:
        return plane
    if not (may_be_smaller and plane.ndim == 2 and plane.size):
        raise DefocalError(f"the {what} must have the shape {shape}, not {plane.shape}")
    return maps.enlarged_to(rgba, plane, what)


def mask_from(mask: ArrayLike, rgba: Pixels) -> Pixels:
    mask = np.asarray(mask)
    if mask.dtype.kind in "iu":  # white could be 1 or 255
        raise DefocalError(f"the mask must be bools, or floats from 0 to 1, not {mask.dtype}")
    return plane_from(mask, "mask", rgba, may_be_smaller=True)
