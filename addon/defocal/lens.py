"""The thin lens as Cycles has it: from camera settings and depth to a blur radius."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .errors import require_positive
from .optics.aperture import Aperture
from .optics.depth import HALF_MAX, Pixels, inverse_depth
from .optics.radius import largest_of


@dataclass(frozen=True)
class Lens:
    """A camera's depth-of-field settings, in Blender's units."""

    focal_length: float  # mm
    f_stop: float
    focus_distance: float  # in the depth's units, along the view axis; may be infinite
    sensor_width: float = 36.0  # mm that the frame's width covers
    blades: int = 0
    rotation: float = 0.0  # degrees
    ratio: float = 1.0
    ortho_width: float | None = None  # for an orthographic camera, the frame's width in scene units

    def __post_init__(self) -> None:
        require_positive("focal length", self.focal_length)
        require_positive("f-stop", self.f_stop)
        require_positive("sensor width", self.sensor_width)
        if self.focus_distance != math.inf or self.ortho_width is not None:
            require_positive("focus distance", self.focus_distance)
        if self.ortho_width is not None:
            require_positive("orthographic width", self.ortho_width)
        _ = self.aperture  # checks the shape's values

    @property
    def aperture(self) -> Aperture:
        return Aperture(self.blades, self.rotation, self.ratio)

    @property
    def aperture_radius(self) -> float:
        """In scene units. Cycles takes them for metres here, whatever the unit scale."""
        focal_length = self.focal_length * 1e-3 if self.ortho_width is None else 1.0
        return focal_length / (2 * self.f_stop)

    @property
    def magnification(self) -> float:
        """The frame widths that one scene unit spans, at a distance of one unit."""
        if self.ortho_width is None:
            return self.focal_length / self.sensor_width
        return 1 / self.ortho_width

    def blur_radius(self, depth: Pixels, frame_width: float, pixel_aspect: float = 1.0) -> Pixels:
        """The signed radius, in pixels, of the circle of confusion: negative in front of focus.

        `depth` is planar Z. `frame_width` is the whole frame's, in pixels, even for a crop. Wide
        pixels make the bokeh span more rows than columns, so the radius counts rows, and
        `Aperture.on_pixels` narrows the shape back.
        """
        frame_width *= pixel_aspect
        inverse = inverse_depth(depth)
        if self.ortho_width is None:
            focal_pixels = frame_width * self.focal_length / self.sensor_width
            return np.float32(self.aperture_radius * focal_pixels) * (
                np.float32(1 / self.focus_distance) - inverse
            )
        # Parallel rays diverge without bound, so the sky's radius is as large as a depth can be.
        distance = 1 / np.maximum(inverse, np.float32(1 / HALF_MAX))
        return np.float32(self.aperture_radius * frame_width / self.ortho_width) * (
            distance / np.float32(self.focus_distance) - np.float32(1)
        )


# Where a size in pixels is given, any lens will do, since its f-stop is then fitted to that.
STAND_IN = Lens(focal_length=50, f_stop=1, focus_distance=1)


def fitted(lens: Lens, radii: Iterable[Pixels], blur: float) -> Lens:
    """`lens`, which gives `radii`, at the f-stop that makes the largest of them `blur` pixels."""
    largest = largest_of(radii)
    # Under this many pixels, the depth is flat and the radius is only rounding.
    return replace(lens, f_stop=lens.f_stop * largest / blur) if largest > 1e-4 else lens
