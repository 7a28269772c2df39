"""How a picture is to be blurred, as the command's flags or the API's keywords ask."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import DefocalError, require_positive
from ..lens import STAND_IN, Lens
from ..look.settings import IDEAL, Look
from ..optics.depth import Pixels
from ..optics.radius import shaped
from .depth_pass import WHITES, DepthMapping


@dataclass(frozen=True)
class BlurSettings:
    lens: Mapping[str, Any]  # fields of Lens, over those that a file records
    focus_at: tuple[int, int] | None = None
    steady_focus: bool = False  # `focus_at` is the middle of an area
    blur: float | None = None  # the largest radius in pixels, in place of an f-stop
    look: Look = IDEAL
    mapping: DepthMapping = field(default_factory=DepthMapping)

    @property
    def aperture_alone(self) -> Lens:
        """The stand-in lens with the given aperture's shape, which is all that a radius lacks."""
        shape = self.lens.keys() & {"blades", "rotation", "ratio"}
        return replace(STAND_IN, **{name: self.lens[name] for name in shape})

    def check(self, named: Callable[[str], str]) -> None:
        """`named` spells a keyword as the user knows it: as itself, or as a flag."""
        blur, focus_at, white = named("blur"), named("focus_at"), named("white")
        mapping = self.mapping
        if mapping.kind == "radius":
            others = {blur: self.blur, focus_at: self.focus_at, white: mapping.white}
            for name, value in (others | {named("depth_range"): mapping.span}).items():
                if value is not None:
                    raise DefocalError(f"a radius sets the blur by itself: leave out {name}")
        if self.blur is not None:
            require_positive(blur, self.blur)
            # A lens's focus is a distance, and a map holds none.
            if self.focus_at is None and (mapping.white or "focus_distance" not in self.lens):
                raise DefocalError(f"{blur} needs {focus_at}, the pixel to focus on")
        if mapping.white not in (None, *WHITES):
            raise DefocalError(f"{white} is near or far, not {mapping.white!r}")
        if mapping.white and (self.blur is None or mapping.kind or mapping.span):
            raise DefocalError(
                f"{white} is for a map without distances: it needs {blur}, "
                f"and stands in place of {named('depth_kind')} and {named('depth_range')}"
            )
        if self.blur and (zone := self.look.sharp_zone) >= self.blur:
            raise DefocalError(f"{named('sharp_zone')} must be under {blur}, not {zone:g}")

    def shaped(self, radius: Pixels, mask: Pixels | None) -> Pixels:
        return shaped(radius, self.look.sharp_zone, self.blur, mask, self.look.limit)
