"""The part of a lens that another program's attributes tell."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..lens import Lens
from .parts import Window
from .programs import PROGRAMS, Program

FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm; EXIF's equivalent focal length refers to it
_MM_IN_UNIT = {2.0: 25.4, 3.0: 10.0, 4.0: 1.0}  # by EXIF's number for a unit of resolution
_LENS_FIELDS = ("focal_length", "sensor_width", "f_stop", "focus_distance")


@dataclass(frozen=True)
class Reading:
    value: float  # in the units of `Lens`
    source: str  # the program and the attribute


# By the fields of `Lens`, and "field_of_view" for the focal length over the sensor's width.
Camera = Mapping[str, Reading]


def from_header(header: Mapping[str, Any], display: Window) -> Camera:
    """A value that is not a positive number is how programs say "unknown", and is passed over."""
    camera: dict[str, Reading] = {}
    for program in PROGRAMS:
        if str(header.get("Software", "")).startswith(program.software):
            camera = _readings(program, header, display) | camera
    return camera


def taken(camera: Camera, given: Mapping[str, Any]) -> dict[str, Reading]:
    """The fields of `Lens` that the camera adds to the `given` ones."""
    fields = {name: camera[name] for name in _LENS_FIELDS if name in camera}
    if "focal_length" in given:  # a phone's sensor would turn an 85 mm lens into a telescope
        fields.pop("sensor_width", None)
    elif "focal_length" not in fields and (view := camera.get("field_of_view")):
        width = given.get("sensor_width", Lens.sensor_width)
        fields["focal_length"] = Reading(view.value * width, f"{view.source}, on {width:g} mm")
        fields.pop("sensor_width", None)
    return {name: reading for name, reading in fields.items() if name not in given}


def _readings(program: Program, header: Mapping[str, Any], display: Window) -> dict[str, Reading]:
    found: dict[str, Reading] = {}
    for quantity, names in program.camera.items():
        for name in names:
            with suppress(KeyError, TypeError, ValueError):
                value = float(header[name]) if np.ndim(header[name]) == 0 else math.nan
                is_focus = quantity == "focus_distance"
                if 0 < value < math.inf or (is_focus and value == math.inf):
                    value *= program.unit if is_focus else 1
                    found.setdefault(quantity, Reading(value, f"{program.name}'s {name}"))
    focal, sensor = found.get("relative_focal_length"), found.get("relative_sensor_width")
    if focal and sensor:
        found["field_of_view"] = Reading(focal.value / sensor.value, focal.source)
    # Redshift's manual says radians, where its users' scripts read degrees. No angle of view has
    # more than pi radians, so a larger number is certain, and a smaller one is passed over.
    if (angle := found.get("horizontal_degrees")) and math.pi < angle.value < 180:
        ratio = 0.5 / math.tan(math.radians(angle.value) / 2)
        found["field_of_view"] = Reading(ratio, angle.source)
    # Without its size, a photograph's sensor could be anything from 4 to 54 mm wide.
    if (real := found.get("real_focal_length")) and (diagonal := _sensor_diagonal(found)):
        width = diagonal.value * display.width / math.hypot(display.width, display.height)
        found |= {"focal_length": real, "sensor_width": Reading(width, diagonal.source)}
    if "world_to_ndc" in program.camera:
        (view,), (ndc,) = program.camera["world_to_camera"], program.camera["world_to_ndc"]
        if projected := _projected_ratio(header.get(view), header.get(ndc)):
            found["field_of_view"] = Reading(projected, f"{program.name}'s {ndc}")
    return found


def _sensor_diagonal(found: Camera) -> Reading | None:
    """In mm, from the equivalent focal length or else, as Canon tells it, the pixels' density."""
    if equivalent := found.get("equivalent_focal_length"):
        crop = equivalent.value / found["real_focal_length"].value
        return Reading(FULL_FRAME_DIAGONAL / crop, equivalent.source)
    with suppress(KeyError):
        pixels = math.hypot(found["sensor_columns"].value, found["sensor_rows"].value)
        unit, density = _MM_IN_UNIT[found["sensor_unit"].value], found["sensor_density"]
        return Reading(pixels * unit / density.value, density.source)
    return None


def _projected_ratio(world_to_camera: Any, world_to_ndc: Any) -> float | None:
    """Focal length over sensor width, from 4x4 matrices for row vectors and NDC of width 2."""
    if not np.shape(world_to_camera) == np.shape(world_to_ndc) == (4, 4):
        return None
    with suppress(ValueError, ZeroDivisionError):  # a singular or an orthographic camera
        projection = np.linalg.solve(world_to_camera, world_to_ndc).tolist()
        ratio = abs(projection[0][0] / projection[2][3]) / 2
        if 0 < ratio < 1e4:  # past that, rounding is all that keeps the rays from being parallel
            return ratio
    return None
