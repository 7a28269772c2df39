"""From frames and their settings to what the model needs: each view's radius, and the lens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import DefocalError
from ..images import camera
from ..images.files import naming
from ..lens import STAND_IN, Lens, fitted
from ..look.field import Field
from ..look.focus import blur_radius, focused_on
from ..look.settings import IDEAL, Look
from ..optics.depth import Pixels
from ..optics.radius import distances_for
from .blur_settings import BlurSettings
from .deep import DeepView, deep_view
from .depth_pass import (
    DepthMapping,
    depth_kind,
    planar_z,
    remarks,
    require_likely_kind,
    require_one_unit,
    stored_radius,
)
from .focus import distance_at
from .maps import read_mask
from .reading import Frame

_MENDED = "mended the depth's anti-aliased edges; --keep-depth-edges leaves them"


@dataclass(frozen=True, eq=False)
class View:
    """The arrays are HxW, over the frame's data window."""

    frame: Frame
    depth: Pixels  # planar Z
    radius: Pixels  # signed, in pixels
    deep: DeepView | None


def prepare(
    frames: Sequence[Frame], mask: Path | Pixels | None, settings: BlurSettings
) -> tuple[list[View], Lens, list[str]]:
    """The views, their lens, and notes for the user. `mask` is a file, or HxW values."""
    notes: list[str] = []
    if settings.mapping.kind == "radius":
        depths, lens = _from_radii(frames, settings)
    elif settings.blur is not None:
        depths, lens, notes = _from_blur(frames, settings, settings.blur)
    else:
        depths, lens, notes = _from_lens(frames, settings)
    views = []
    for frame, depth in zip(frames, depths, strict=True):
        if frame.aperture_views and replace(settings.mapping, keep_edges=False) != DepthMapping():
            raise DefocalError(
                f"{frame.path}: aperture views always hold planar Z in their lens's units, so no "
                "kind, range or scale of depth applies"
            )
        part = frame.parts[frame.colour.rgb[0].part]
        values = read_mask(mask, part, frame.rgba) if isinstance(mask, Path) else mask
        deep = deep_view(frame, lens, settings.mapping, settings.look, settings.shaped, values)
        radius = settings.shaped(_radius(frame, depth, lens, settings.look), values)
        views.append(View(frame, depth, radius, deep))
    if frames[0].depth_is_enlarged:
        notes.append("enlarged the depth to the picture's size")
    return views, lens, notes


def _from_lens(
    frames: Sequence[Frame], settings: BlurSettings
) -> tuple[list[Pixels], Lens, list[str]]:
    first = frames[0]
    # Mapping the depth takes a lens, and the focus may come from that depth.
    given = {**settings.lens, **({"focus_distance": 1.0} if settings.focus_at else {})}
    with naming(first.path):
        lens, taken = first.lens_with(**given), camera.taken(first.camera, given)
    depths, lens, mending = _focused(frames, lens, settings)
    if "focus_distance" in taken:
        with naming(first.depth_path):
            require_one_unit(first, depths[0], lens, settings.mapping)
    notes = [
        f"took --{name.replace('_', '-')} {reading.value:g} from {reading.source}"
        for name, reading in taken.items()
    ]
    if "focal_length" in taken and "sensor_width" not in {*taken, *given}:
        notes.append(f"assumed --sensor-width {lens.sensor_width:g}, which the file does not tell")
    return depths, lens, notes + mending + remarks(first, depths[0], lens, settings.mapping)


def _from_blur(
    frames: Sequence[Frame], settings: BlurSettings, blur: float
) -> tuple[list[Pixels], Lens, list[str]]:
    first, given = frames[0], {**settings.lens, "f_stop": 1.0}
    if settings.focus_at:
        # With a focus past 1, a depth within 0..1 is questioned, and not taken for a close-up.
        given["focus_distance"] = 2.0
    with naming(first.path):
        try:
            lens = first.lens_with(**given)
        except DefocalError as error:
            if depth_kind(first, settings.mapping) in ("distance", "mist"):
                raise DefocalError(
                    f"a depth along each ray needs the field of view, and {error}"
                ) from error
            lens = replace(STAND_IN, **given)
    depths, lens, notes = _focused(frames, lens, settings)
    lens = _fitted(frames, depths, lens, blur, settings.look)
    return depths, lens, notes + remarks(first, depths[0], lens, settings.mapping)


def _from_radii(frames: Sequence[Frame], settings: BlurSettings) -> tuple[list[Pixels], Lens]:
    with naming(frames[0].depth_path):
        depths, largest = distances_for([stored_radius(f, settings.mapping) for f in frames])
    return depths, _fitted(frames, depths, settings.aperture_alone, largest, IDEAL)


def _focused(
    frames: Sequence[Frame], lens: Lens, settings: BlurSettings
) -> tuple[list[Pixels], Lens, list[str]]:
    first = frames[0]
    with naming(first.depth_path):
        passes = [planar_z(frame, lens, settings.mapping) for frame in frames]
        depths = [depth for depth, _ in passes]
        if settings.focus_at:
            windows = first.data_window, first.display_window
            focus = distance_at(depths[0], *windows, settings.focus_at, settings.steady_focus)
            whole = Field.of(first.display_window, first.display_window, first.pixel_aspect)
            lens = focused_on(lens, settings.look, whole, settings.focus_at, focus)
        else:
            require_likely_kind(first, lens, settings.mapping)
    return depths, lens, [_MENDED] if any(is_mended for _, is_mended in passes) else []


def _fitted(
    frames: Sequence[Frame], depths: Sequence[Pixels], lens: Lens, blur: float, look: Look
) -> Lens:
    radii = (_radius(frame, depth, lens, look) for frame, depth in zip(frames, depths, strict=True))
    return fitted(lens, radii, blur)


def _radius(frame: Frame, depth: Pixels, lens: Lens, look: Look) -> Pixels:
    field = Field.of(frame.data_window, frame.display_window, frame.pixel_aspect)
    return blur_radius(lens, look, field, depth)
