"""A frame's aperture views as one multi-part EXR. docs/aperture-views.md gives the layout."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DefocalError, require_positive
from ..images import lens_record
from ..images.files import is_exr, naming, read_parts, write_parts
from ..images.lens_record import LensRecord
from ..images.parts import Part, Window
from ..lens import Lens
from ..optics.viewpoints import MOST_VIEWS, ApertureView, Viewpoint

FORMAT_VERSION = 1
MOST_PARTS = MOST_VIEWS + 2  # with the central and the wide view
_VERSION = "defocalViewsVersion"
_PLACE, _FOCUS = "defocalViewPlace", "defocalViewFocus"
_ZOOM, _MAGNIFICATION = "defocalViewZoom", "defocalViewMagnification"


def write_views(
    path: Path,
    views: Sequence[ApertureView],
    lens: Lens,
    data_window: Window,
    display_window: Window,
    pixel_aspect: float = 1.0,
) -> None:
    """The first view is the central one, and all cover `data_window`."""
    with naming(path):
        if not is_exr(path):
            raise DefocalError("only an EXR can hold aperture views")
    write_parts(path, view_parts(views, lens, data_window, display_window, pixel_aspect))


def view_parts(
    views: Sequence[ApertureView],
    lens: Lens,
    data_window: Window,
    display_window: Window,
    pixel_aspect: float = 1.0,
    first_name: str = "",
) -> list[Part]:
    parts = []
    for index, (rgba, depth, viewpoint) in enumerate(views):
        # Blender takes a part's name for a pass, and cannot show one of five channels. So a named
        # part's channels are named as those of a view layer.
        name = f"view{index}" if index else first_name
        header: dict[str, Any] = {
            "name": name,
            _PLACE: np.array(viewpoint.place, np.float32),
            _FOCUS: float(viewpoint.focus),
            _ZOOM: float(viewpoint.zoom),
            _MAGNIFICATION: float(viewpoint.magnification),
        }
        if not index:
            header |= {_VERSION: FORMAT_VERSION, lens_record.ATTRIBUTE: LensRecord(lens).to_text()}
        planes = dict(zip(_channel_names(name), [*rgba.transpose(2, 0, 1), depth], strict=True))
        parts.append(Part(header, planes, data_window, display_window, pixel_aspect))
    return parts


def views_in(path: Path) -> list[ApertureView]:
    """Empty for any other kind of file."""
    parts = read_parts(path)
    with naming(path):
        return views_among(parts)


def views_among(parts: Sequence[Part]) -> list[ApertureView]:
    version = parts[0].header.get(_VERSION)
    if version is None:
        return []
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise DefocalError(
            f"the aperture views have format {version!r}, and this Defocal reads "
            f"{FORMAT_VERSION}: upgrade it"
        )
    chosen = [parts[0], *(part for part in parts[1:] if _PLACE in part.header)]
    if len(chosen) > MOST_PARTS:
        raise DefocalError(f"{len(chosen)} aperture views are past the limit of {MOST_PARTS}")
    views = []
    for part in chosen:
        with naming(f"the view {part.header.get('name', '')!r}"):
            if part.data_window != parts[0].data_window:
                raise DefocalError("its data window differs from the first view's")
            views.append(ApertureView(*_pixels(part), _viewpoint(part.header)))
    if any(views[0].viewpoint.place) or views[0].viewpoint.zoom != 1:
        raise DefocalError("the first aperture view must have the place 0, 0 and the zoom 1")
    wide = [view.viewpoint for view in views if view.viewpoint.zoom != 1]
    if len(wide) > 1 or any(any(viewpoint.place) for viewpoint in wide):
        raise DefocalError("only one aperture view may have a zoom, and its place must be 0, 0")
    return views


def without_views(parts: Sequence[Part]) -> list[Part]:
    """What a file keeps once its first view has been replaced by the finished picture."""
    header = {k: v for k, v in parts[0].header.items() if not k.startswith("defocalView")}
    return [replace(parts[0], header=header), *(p for p in parts[1:] if _PLACE not in p.header)]


def _channel_names(part: str) -> list[str]:
    """Of red, green, blue, alpha and depth."""
    if not part:
        return list("RGBAZ")
    return [*(f"{part}.Combined.{name}" for name in "RGBA"), f"{part}.Depth.Z"]


def view_channels(part: Part) -> dict[str, str]:
    """The names under which a view's part holds R, G, B, A and Z, as far as it has them."""
    names = zip("RGBAZ", _channel_names(part.header.get("name", "")), strict=True)
    stored = {plain: full if full in part.channels else plain for plain, full in names}
    return {plain: name for plain, name in stored.items() if name in part.channels}


def _pixels(part: Part) -> tuple[Any, Any]:
    channels = {plain: part.channels[name] for plain, name in view_channels(part).items()}
    if missing := [name for name in "RGBZ" if name not in channels]:
        raise DefocalError(f"it has no channel {missing[0]}")
    depth = channels["Z"].astype(np.float32, copy=False)
    rgba = np.ones((*depth.shape, 4), np.float32)
    for index, name in enumerate("RGBA"):
        if name in channels:
            rgba[..., index] = channels[name]
    return rgba, depth


def _viewpoint(header: dict[str, Any]) -> Viewpoint:
    try:
        across, up = map(float, header[_PLACE])
        focus, magnification = float(header[_FOCUS]), float(header[_MAGNIFICATION])
        zoom = float(header.get(_ZOOM, 1))
    except KeyError as error:
        raise DefocalError(f"it has no attribute {error}") from error
    except (TypeError, ValueError) as error:
        raise DefocalError(f"{_PLACE} must be two numbers, and its other attributes one") from error
    if not (math.isfinite(across + up) and focus > 0 and 0.1 <= zoom <= 1):
        raise DefocalError(
            "its place must be finite, its focus above 0, and its zoom from 0.1 to 1"
        )
    require_positive(_MAGNIFICATION, magnification)
    return Viewpoint((across, up), focus, zoom, magnification)
