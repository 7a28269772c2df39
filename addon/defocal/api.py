"""Depth of field for arrays and for frames read from files."""

import math
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .aperture_views import defocus_views
from .errors import DefocalError, require_positive
from .frames import Frame, keywords
from .frames.deep import DeepView
from .frames.depth_pass import DepthMapping, made_up_distances
from .frames.focus import distance_at
from .frames.views import prepare
from .images.files import StrPath, naming
from .images.parts import Window, check_size
from .lens import STAND_IN, Lens, fitted
from .model.deep import defocus_samples
from .model.inference import Model
from .optics.depth import Pixels
from .optics.radius import distances_for, shaped
from .optics.viewpoints import ApertureView

_NO_LENS = "give a lens, or blur and focus_at"


def defocus(
    image: ArrayLike,
    depth: ArrayLike | None = None,
    lens: Lens | None = None,
    *,
    blur: float | None = None,
    focus_at: tuple[int, int] | None = None,
    white: str | None = None,
    radius: ArrayLike | None = None,
    sharp_zone: float = 0.0,
    mask: ArrayLike | None = None,
    model: Model | None = None,
    frame_width: float | None = None,
    pixel_aspect: float = 1.0,
) -> Pixels:
    """`image` as `lens` would have seen it: float32, in the same shape.

    `image` is HxWx3 or premultiplied HxWx4 linear light, top row first, and `depth` is HxW planar
    Z. For a crop or overscan, `frame_width` is the width in pixels that the sensor covers.
    `pixel_aspect` is a pixel's width over its height.

    In place of a lens, give the largest radius in pixels as `blur`, and a pixel's (x, y) as
    `focus_at`. If `depth` is an estimator's map, say whether `white` is "near" or "far". In place
    of both depth and lens, give each pixel's signed `radius`.

    Radii of up to `sharp_zone` pixels stay sharp, and `mask` multiplies the radius by 0 to 1.
    """
    image = np.asarray(image)
    rgba = keywords.rgba_from(image)
    mapping = DepthMapping(None if radius is None else "radius", white=white)
    settings = keywords.settings_from(lens, blur, focus_at, sharp_zone, mapping)
    whole = Window(0, 0, rgba.shape[1], len(rgba))
    frame_width = whole.width if frame_width is None else frame_width
    require_positive("the frame width", frame_width)
    require_positive("the pixel aspect", pixel_aspect)

    if radius is not None and depth is None:
        (z,), blur = distances_for([keywords.plane_from(radius, "radius", rgba)])
        lens = settings.aperture_alone
    elif radius is not None or depth is None:
        raise DefocalError("give either a depth or a radius")
    elif lens is None and blur is None:
        raise DefocalError(_NO_LENS)
    else:
        z = keywords.plane_from(depth, "depth", rgba, may_be_smaller=white is not None)
        z, lens = made_up_distances(z, white) if white else z, lens or STAND_IN
    if settings.focus_at:
        lens = replace(lens, focus_distance=distance_at(z, whole, whole, settings.focus_at))
    if blur is not None:
        lens = fitted(lens, [lens.blur_radius(z, frame_width, pixel_aspect)], blur)
    values = None if mask is None else keywords.mask_from(mask, rgba)
    signed = lens.blur_radius(z, frame_width, pixel_aspect)
    signed = shaped(signed, sharp_zone, settings.blur, values)
    return _run_model(rgba, z, signed, lens, pixel_aspect, model)[..., : image.shape[2]]


def defocus_frame(
    frame: Frame,
    lens: Lens | None = None,
    *,
    blur: float | None = None,
    focus_at: tuple[int, int] | None = None,
    white: str | None = None,
    sharp_zone: float = 0.0,
    mask: ArrayLike | StrPath | None = None,
    depth_kind: str | None = None,
    depth_range: tuple[float, float] | None = None,
    depth_scale: float | None = None,
    model: Model | None = None,
) -> Pixels:
    """A frame's RGBA through `lens`, or through the lens that its file records.

    The keywords are those of `defocus`, and `mask` may also be a file. Those that start with
    `depth_` say what the frame's depth holds, as the command's flags do: "radius" is one kind.
    """
    mapping = DepthMapping(depth_kind, depth_range, depth_scale, white)
    settings = keywords.settings_from(lens, blur, focus_at, sharp_zone, mapping)
    with naming(frame.path):
        if not (lens or blur or settings.focus_at or depth_kind == "radius" or frame.lens):
            raise DefocalError(f"the file does not record the whole lens, so {_NO_LENS}")
        require_sharp(frame)
    given: Path | Pixels | None = None
    if isinstance(mask, str | PathLike):
        given = Path(mask)
    elif mask is not None:
        given = keywords.mask_from(mask, frame.rgba)
    (view,), used, _ = prepare([frame], given, settings)
    return defocus_window(frame, view.depth, view.radius, used, frame.data_window, model, view.deep)


def defocus_window(
    frame: Frame,
    depth: Pixels,
    radius: Pixels,
    lens: Lens,
    window: Window,
    model: Model | None,
    deep: DeepView | None = None,
) -> Pixels:
    """The defocused pixels of `window`. Overscan feeds the blur, and a cut-out fades outward.

    Planar `depth` and the signed `radius` cover the data window.
    """
    data, display = frame.data_window, frame.display_window
    require_positive("the pixel aspect", frame.pixel_aspect)
    working = data.joined(window)
    if is_cut_out(frame):
        radii = radius if deep is None else np.append(deep.radii, np.float32(deep.sky))
        largest = float(np.abs(radii).max()) / frame.pixel_aspect  # in pixel widths
        reach = math.ceil(largest * max(frame.pixel_aspect, 1 / lens.ratio)) + 1
        working = working.joined(data.grown(reach).overlap(display.joined(data)))
    check_size(working.width, working.height)
    if working != data:  # what lies beyond is empty, and so infinitely far
        depth, inner = data.moved(depth, working), radius
        radius = lens.blur_radius(depth, display.width, frame.pixel_aspect)
        radius[data.within(working)] = inner
    rgba = data.moved(frame.rgba, working)
    if frame.aperture_views:
        views = [ApertureView(rgba, depth, frame.aperture_views[0].viewpoint)]
        views += [
            ApertureView(data.moved(view.rgba, working), data.moved(view.depth, working), view[2])
            for view in frame.aperture_views[1:]
            if view.viewpoint.zoom == 1 or working == data  # else it is empty beyond the window
        ]
        model, aspect = model or shipped_model(), frame.pixel_aspect
        blurred = defocus_views(
            model, views, lens, display.width, pixel_aspect=aspect, radius=radius
        )
    elif deep is None:
        blurred = _run_model(rgba, depth, radius, lens, frame.pixel_aspect, model)
    else:
        samples = deep.samples_in(working, data)
        aperture = lens.aperture.on_pixels(frame.pixel_aspect)
        blurred = defocus_samples(samples, deep.radii, rgba, radius, deep.sky, aperture)
    return working.moved(blurred, window)


def is_cut_out(frame: Frame) -> bool:
    """Whether the data window is a box around an object, with nothing beyond it.

    The other kind of small window is a render region: its rim is opaque, and the scene goes on.
    """
    data, display = frame.data_window, frame.display_window
    alpha = frame.rgba[..., 3]
    sides = (
        (data.x > display.x, alpha[:, 0]),
        (data.y > display.y, alpha[0]),
        (data.x + data.width < display.x + display.width, alpha[:, -1]),
        (data.y + data.height < display.y + display.height, alpha[-1]),
    )
    rim = [edge for inside, edge in sides if inside]
    return bool(rim) and bool(np.concatenate(rim).mean() < 0.5)


def require_sharp(frame: Frame) -> None:
    if frame.defocused:
        raise DefocalError(
            f"the layer {frame.colour.label!r} already has depth of field: "
            "start from the sharp render, or pass --blur-again"
        )


def _run_model(
    rgba: Pixels,
    depth: Pixels,
    radius: Pixels,
    lens: Lens,
    pixel_aspect: float,
    model: Model | None,
) -> Pixels:
    aperture = lens.aperture.on_pixels(pixel_aspect)
    return (model or shipped_model()).defocus(rgba, depth, lens, radius=radius, aperture=aperture)


@cache
def shipped_model() -> Model:
    return Model()
