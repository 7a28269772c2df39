"""A focus that changes across the frame: a tilted plane, and a split diopter."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import DefocalError
from ..lens import Lens
from ..optics.depth import Pixels
from .field import Field
from .highlights import smoothstep
from .settings import Look

NEAREST, FARTHEST = 1e-6, 1e8  # scene units, between which a focus is looked for


def moves_focus(look: Look) -> bool:
    return bool(look.tilt or look.swing or look.split_diopter)


def blur_radius(lens: Lens, look: Look, field: Field, depth: Pixels) -> Pixels:
    """`Lens.blur_radius` of an (H, W) array, with the look's focus."""
    radius = lens.blur_radius(depth, field.width, field.pixel_aspect)
    return radius + focus_shift(lens, look, field, depth.shape) if moves_focus(look) else radius


def focus_shift(lens: Lens, look: Look, field: Field, shape: tuple[int, ...]) -> Pixels:
    """(H, W): what the look adds to the signed radius at each pixel, whatever the depth there."""
    rows, columns = (np.arange(length) + 0.5 for length in shape)
    return _shift_at(lens, look, field, rows[:, None], columns)


def focused_on(lens: Lens, look: Look, field: Field, pixel: tuple[int, int], z: float) -> Lens:
    """`lens` with the focus that makes the depth `z` sharp at the array's pixel (x, y)."""
    if not moves_focus(look):
        return replace(lens, focus_distance=z)

    def radius(focus: float) -> float:
        tried = replace(lens, focus_distance=focus)
        own = tried.blur_radius(np.array([z], np.float32), field.width, field.pixel_aspect)
        return float(own[0] + _shift_at(tried, look, field, pixel[1] + 0.5, pixel[0] + 0.5))

    near, far = NEAREST, FARTHEST
    if radius(near) < 0 or radius(far) > 0.5:
        cause = "tilt and swing" if radius(near) < 0 else "split diopter"
        raise DefocalError(f"with this {cause}, no focus distance makes that pixel sharp")
    for _ in range(32):  # bisection of the logarithm, down to float32's last digit
        middle = math.sqrt(near * far)
        near, far = (middle, far) if radius(middle) > 0 else (near, middle)
    return replace(lens, focus_distance=far)


def _shift_at(lens: Lens, look: Look, field: Field, rows: Any, columns: Any) -> Pixels:
    right, up = field.offsets(rows, columns)
    # The plane turns about its point on the axis. Its 1/z is linear across the frame, and the same
    # sum comes out for an orthographic camera.
    lean = math.tan(math.radians(look.tilt)) * up + math.tan(math.radians(look.swing)) * right
    shift = np.float32(-lens.aperture_radius / lens.focus_distance) * lean
    if look.split_diopter:
        angle, width = math.radians(look.split_angle), field.width * field.pixel_aspect
        along = (math.cos(angle) * right + math.sin(angle) * up) / width - look.split_position / 2
        closer = np.array([1 / (1 / lens.focus_distance + look.split_diopter)], np.float32)
        full = -lens.blur_radius(closer, field.width, field.pixel_aspect)[0]
        shift = shift + full * smoothstep(along / look.split_softness + 0.5)
    return shift.astype(np.float32)
