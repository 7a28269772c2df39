"""A look's settings. The node, the command and look files are all made from this one table."""

import hashlib
import math
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..errors import DefocalError
from ..optics.aperture import APERTURE_SIZE, resampled
from ..optics.depth import Pixels
from ..optics.radius import LARGEST_RADIUS

LARGEST_IMAGE = 4 * APERTURE_SIZE  # px a side; a larger aperture image would only take time


class Setting(NamedTuple):
    rest: float
    least: float
    most: float
    unit: str
    summary: str

    @property
    def span(self) -> str:
        return f"{self.least:g} " + ("or more" if self.most == math.inf else f"to {self.most:g}")

    def check(self, name: str, value: object) -> None:
        """`name` is the setting's as the user knows it: a keyword, or a flag."""
        is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        if not (is_number and self.least <= float(value) <= self.most):  # type: ignore[arg-type]
            raise DefocalError(f"{name} must be {self.span}, not {value!r}")


def _setting(
    summary: str, least: float = 0, most: float = 1, rest: float = 0, unit: str = ""
) -> Any:
    setting = Setting(float(rest), least, most, unit, summary)
    return field(default=setting.rest, metadata={"setting": setting})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Look:
    """How a picture differs from the ideal lens's. With no arguments, it does not."""

    cats_eye: float = _setting("The lens's barrel cuts into the bokeh towards the corners")
    darkening: float = _setting("The share of the light that the cat's eye cuts off that is lost")
    spherical: float = _setting(
        "Below 0 the far bokeh is soft, and above 0 its rim is bright. The near one is the reverse",
        least=-1,
    )
    swirl: float = _setting(
        "Draws the far bokeh out around the frame's middle, and the near one away from it", least=-1
    )
    fringes: float = _setting(
        "Green fringes behind the focus plane and magenta ones before it. Below 0 they swap",
        least=-1,
    )
    curvature: float = _setting("Bends the blades, from straight to a circle")
    obstruction: float = _setting("The size of a hole in the bokeh, as of a mirror lens", most=0.9)
    aperture_colour: float = _setting("How much of the aperture image's colour is used", rest=1)
    highlight_boost: float = _setting("Brightens blurred highlights", most=8, unit="stops")
    highlight_threshold: float = _setting(
        "The linear level above which a pixel is a highlight", 0.01, math.inf, rest=0.8
    )
    tilt: float = _setting("Leans the top of the focus plane away", -89, 89, unit="degrees")
    swing: float = _setting("Turns the right of the focus plane away", -89, 89, unit="degrees")
    split_diopter: float = _setting(
        "The power of a close-up lens over a part of the frame", most=100, unit="diopters"
    )
    split_angle: float = _setting(
        "The side that the split diopter covers: 0 is right and 90 is up", -360, 360, unit="degrees"
    )
    split_position: float = _setting(
        "Moves the split diopter's edge towards that side, in halves of the frame's width", -2, 2
    )
    split_softness: float = _setting(
        "The width of the split diopter's edge, as a share of the frame's", 0.001, rest=0.1
    )
    sharp_zone: float = _setting(
        "Blurs of up to this radius stay sharp, and the rest shrink by it",
        0,
        math.inf,
        unit="pixels",
    )
    largest_blur: float = _setting(
        f"No radius is larger than this. {LARGEST_RADIUS} sets no limit",
        most=LARGEST_RADIUS,
        rest=LARGEST_RADIUS,
        unit="pixels",
    )
    # The far bokeh in place of the blades, top row first: HxW or HxWx3. It is kept as (N, N, 3).
    aperture_image: Pixels | None = None

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            setting.check(name, getattr(self, name))
            object.__setattr__(self, name, float(getattr(self, name)))
        if self.aperture_image is not None:
            object.__setattr__(self, "aperture_image", on_a_square(self.aperture_image))

    @property
    def changes(self) -> dict[str, float]:
        """The settings that are not at rest."""
        values = {name: getattr(self, name) for name in SETTINGS}
        return {name: value for name, value in values.items() if value != SETTINGS[name].rest}

    @property
    def limit(self) -> float:
        """The largest radius in pixels, which may be infinite."""
        return self.largest_blur if self.largest_blur < LARGEST_RADIUS else math.inf

    def scaled(self, factor: float) -> "Look":
        """The same look for a picture with `factor` times as many pixels along each side."""
        largest = min(self.limit * factor, LARGEST_RADIUS)
        return replace(self, sharp_zone=self.sharp_zone * factor, largest_blur=largest)

    def __repr__(self) -> str:
        """It tells any two looks apart, so a sequence's fingerprint can rest on it."""
        parts = [f"{name}={value!r}" for name, value in self.changes.items()]
        if self.aperture_image is not None:
            parts.append(f"aperture_image=<{hashlib.sha256(self.aperture_image.data).hexdigest()}>")
        return f"Look({', '.join(parts)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Look) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def on_a_square(image: object, name: str = "the aperture image") -> Pixels:
    """(N, N, 3), read-only, from HxW or HxWx3 numbers. What is not finite and positive is black."""
    try:
        pixels = np.asarray(image, np.float32)
    except (TypeError, ValueError, OverflowError):
        raise DefocalError(f"{name} must be an array of numbers") from None
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (3,)):
        raise DefocalError(f"{name} must be HxW or HxWx3, not {pixels.shape}")
    height, width = pixels.shape[:2]
    pixels = np.broadcast_to(np.atleast_3d(pixels), (height, width, 3))
    pixels = np.nan_to_num(pixels, posinf=0).clip(0)
    if not pixels.any():
        raise DefocalError(f"{name} is black: it lets no light in")
    spare = max(width - height, 0), max(height - width, 0), 0
    square = np.pad(pixels, [(n // 2, n - n // 2) for n in spare])
    square = np.ascontiguousarray(reduced(square, LARGEST_IMAGE))
    square.flags.writeable = False
    return square


def reduced(image: Pixels, size: int) -> Pixels:
    """A square (N, N, 3) image, with at most `size` pixels a side."""
    if len(image) <= size:
        return image
    return resampled(image.transpose(2, 0, 1), size).transpose(1, 2, 0)


SETTINGS: dict[str, Setting] = {
    it.name: it.metadata["setting"] for it in fields(Look) if it.metadata
}
IDEAL = Look()
