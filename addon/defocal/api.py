"""Depth of field for arrays and for frames read from files."""

import math
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .aperture_views import defocus_views
from .errors import DefocalError, require_positive
from .frames import Frame, keywords
from .frames.depth_pass import DepthMapping, made_up_distances
from .frames.focus import distance_at
from .frames.views import View, prepare
from .images.files import StrPath, naming
from .images.parts import Window, check_size
from .lens import STAND_IN, Lens, fitted
from .look.bokeh import FRINGE_SCALES
from .look.field import Field
from .look.focus import blur_radius, focused_on
from .look.pupil import shaped_aperture
from .look.settings import IDEAL, Look
from .model.deep import defocus_samples
from .model.inference import Model
from .optics.depth import Pixels
from .optics.radius import distances_for
from .optics.viewpoints import ApertureView, Viewpoint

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
    look: Look | StrPath | None = None,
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

    `look` is a `Look`, a preset's name or a look file. A crop lies in the frame's middle.
    Radii of up to `sharp_zone` pixels stay sharp, and `mask` multiplies the radius by 0 to 1.
    """
    image = np.asarray(image)
    rgba = keywords.rgba_from(image)
    mapping = DepthMapping(None if radius is None else "radius", white=white)
    settings = keywords.settings_from(lens, blur, focus_at, look, sharp_zone, mapping)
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
    look, field = settings.look, Field.around(z.shape, frame_width, pixel_aspect)
    if pixel := settings.focus_at:
        lens = focused_on(lens, look, field, pixel, distance_at(z, whole, whole, pixel))
    if blur is not None:  # a given radius is what the look's focus then adds to
        lens = fitted(lens, [blur_radius(lens, look if radius is None else IDEAL, field, z)], blur)
    values = None if mask is None else keywords.mask_from(mask, rgba)
    signed = settings.shaped(blur_radius(lens, look, field, z), values)
    model, views = model or shipped_model(), [ApertureView(rgba, z, Viewpoint())]
    blurred = defocus_views(
        model, views, lens, frame_width, pixel_aspect=pixel_aspect, look=look, radius=signed
    )
    return blurred[..., : image.shape[2]]


def defocus_frame(
    frame: Frame,
    lens: Lens | None = None,
    *,
    blur: float | None = None,
    focus_at: tuple[int, int] | None = None,
    white: str | None = None,
    look: Look | StrPath | None = None,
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
    settings = keywords.settings_from(lens, blur, focus_at, look, sharp_zone, mapping)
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
    return defocus_window(view, used, settings.look, frame.data_window, model)


def defocus_window(
    view: View, lens: Lens, look: Look, window: Window, model: Model | None
) -> Pixels:
    """The defocused pixels of `window`. Overscan feeds the blur, and a cut-out fades outward."""
    frame, depth, radius, deep = view.frame, view.depth, view.radius, view.deep
    data, display = frame.data_window, frame.display_window
    require_positive("the pixel aspect", frame.pixel_aspect)
    working = data.joined(window)
    if is_cut_out(frame):
        radii = radius if deep is None else np.append(deep.radii, np.float32(deep.sky))
        largest = float(np.abs(radii).max()) / frame.pixel_aspect  # in pixel widths
        largest *= 1 + max(FRINGE_SCALES) * abs(look.fringes)
        reach = math.ceil(largest * max(frame.pixel_aspect, 1 / lens.ratio)) + 1
        working = working.joined(data.grown(reach).overlap(display.joined(data)))
    check_size(working.width, working.height)
    field = Field.of(working, display, frame.pixel_aspect)
    if working != data:  # what lies beyond is empty, and so infinitely far
        depth, inner = data.moved(depth, working), radius
        radius = blur_radius(lens, look, field, depth).clip(-look.limit, look.limit)
        radius[data.within(working)] = inner
    rgba = data.moved(frame.rgba, working)
    if deep is None or frame.aperture_views:
        centre = frame.aperture_views[0].viewpoint if frame.aperture_views else Viewpoint()
        views = [ApertureView(rgba, depth, centre)]
        views += [
            ApertureView(data.moved(view.rgba, working), data.moved(view.depth, working), view[2])
            for view in frame.aperture_views[1:]
            if view.viewpoint.zoom == 1 or working == data  # else it is empty beyond the window
        ]
        model, aspect = model or shipped_model(), frame.pixel_aspect
        blurred = defocus_views(
            model,
            views,
            lens,
            display.width,
            pixel_aspect=aspect,
            look=look,
            field=field,
            radius=radius,
        )
    else:
        samples = deep.samples_in(working, data)
        aperture = shaped_aperture(lens.aperture.on_pixels(frame.pixel_aspect), look)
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


@cache
def shipped_model() -> Model:
    return Model()
