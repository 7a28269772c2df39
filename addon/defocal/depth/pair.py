"""Refuse pictures that cannot be differently blurred shots of one view."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DefocalError
from ..images.parts import check_size
from ..optics.depth import Pixels
from .resample import reduced

MIN_SIDE = 16  # pixels


def checked_pictures(*given: ArrayLike) -> list[Pixels]:
    """Each as HxWx3 float32."""
    names = ["sharp", "blurred", *map(ordinal, range(3, len(given) + 1))]
    pictures = [_light(name, picture) for name, picture in zip(names, given, strict=True)]
    for number, (name, picture) in enumerate(zip(names, pictures, strict=True)):
        if picture.shape != pictures[0].shape:
            first, other = (f"{p.shape[1]}x{p.shape[0]}" for p in (pictures[0], picture))
            raise DefocalError(f"the sharp picture is {first} but the {name} one is {other}")
        if any(np.array_equal(picture, earlier) for earlier in pictures[:number]):
            raise DefocalError("two of the pictures are identical: they must differ in blur")
    return pictures


def require_sharp_first(sharp: Pixels, blurred: Pixels) -> None:
    """Of two aligned pictures."""
    if _is_swapped(sharp, blurred):
        raise DefocalError("the second picture is the sharper one: give the sharp picture first")


def ordinal(number: int) -> str:
    return {2: "second", 3: "third"}.get(number, f"{number}th")


def _light(name: str, picture: ArrayLike) -> Pixels:
    """RGB, with black for negative and broken values, which a blur would spread."""
    picture = np.asarray(picture)
    if picture.ndim != 3 or picture.shape[2] not in (3, 4):
        raise DefocalError(f"the {name} picture must be HxWx3 or HxWx4, not {picture.shape}")
    if picture.dtype.kind != "f":
        raise DefocalError(
            f"the {name} picture must be linear light in floats, not {picture.dtype}"
        )
    height, width, _ = picture.shape
    if min(height, width) < MIN_SIDE:
        raise DefocalError(
            f"the {name} picture is {width}x{height}: under {MIN_SIDE} pixels a side"
        )
    check_size(width, height)
    rgb = picture[..., :3].astype(np.float32)
    rgb[~((rgb > 0) & (rgb < 1e9))] = 0
    if not rgb.any():
        raise DefocalError(f"the {name} picture is all black")
    return rgb


def _is_swapped(sharp: Pixels, blurred: Pixels) -> bool:
    """Bokeh and noise add detail, but a blur always takes some away as well."""
    before = _detail(sharp)
    change = _detail(blurred) - before
    noise = 2 * max(float(np.quantile(change, 0.1)), 0)  # adds about as much everywhere
    lost, gained = np.maximum(-change, 0).sum(), np.maximum(change - noise, 0).sum()
    return bool(gained > 5 * lost and gained > 0.15 * before.sum() + 1e-6)


def _detail(picture: Pixels) -> Pixels:
    """The squared gradient in blocks, at any exposure."""
    tone = np.sqrt(picture @ np.ones(3, np.float32))
    tone /= tone.mean()
    energy = np.square(tone[1:, 1:] - tone[:-1, 1:]) + np.square(tone[1:, 1:] - tone[1:, :-1])
    return reduced(energy, 8)
