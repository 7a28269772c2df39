"""Depth from differently blurred pictures of one view: arrays in, arrays out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..cores import one_blas_thread
from ..errors import DefocalError, require_positive
from ..lens import Lens
from ..optics.depth import Pixels
from ..progress import Report
from .gaussian import LABELS, SIGMA_RANGE
from .ladder import Blur, GaussianLadder
from .measurement import Method, Side
from .network import DFD_NET, DepthModel
from .pair import checked_pictures, require_sharp_first
from .tiled import in_tiles

SKY = 1e10  # Blender's depth for infinitely far


@dataclass(frozen=True, eq=False)
class DepthMap:
    """HxW float32 planes."""

    depth: Pixels  # planar Z, in the focus distance's units; 1e10 is infinitely far
    radius: Pixels  # of the blur, in pixels: negative in front of the focus plane
    confidence: Pixels  # the chance that the radius is right to a pixel, sign and all


@one_blas_thread
def estimate_depth(
    sharp: ArrayLike,
    blurred: ArrayLike,
    lens: Lens,
    *,
    sharp_lens: Lens | None = None,
    more: Sequence[tuple[ArrayLike, Lens]] = (),
    method: Method = "net",
    side: Side = "auto",
    model: DepthModel | None = None,
    frame_width: float | None = None,
    pixel_aspect: float = 1.0,
    progress: Report | None = None,
) -> DepthMap:
    """The depth at each pixel of `sharp`, given the same view through `lens`.

    The pictures are HxWx3 or premultiplied HxWx4 linear light, top row first. They need not be
    aligned or equally exposed. `sharp_lens` is the first picture's, if that was no pinhole; it may
    be focused elsewhere. `more` holds further pictures with their lenses. `side` says that
    everything is in front of the focus plane of `lens`, or behind it. `frame_width` and
    `pixel_aspect` are as for `defocus`.
    """
    from .lens_blur import find_radius  # needs OpenCV, which a bare Blender lacks

    pictures = checked_pictures(sharp, blurred, *(picture for picture, _ in more))
    _require_choice("method", method, get_args(Method))
    if method == "dfd-net":
        raise DefocalError("DfD-Net knows only the Gaussian blur of --sigma 0.33 2.88, and no lens")
    _require_choice("side", side, get_args(Side))
    frame_width = pictures[0].shape[1] if frame_width is None else frame_width
    require_positive("the frame width", frame_width)
    require_positive("the pixel aspect", pixel_aspect)
    if side == "far" and lens.focus_distance == math.inf:
        raise DefocalError("nothing can be on the far side of a focus at infinity")
    lenses = [sharp_lens, lens, *(each for _, each in more)]
    blurs = [_blur_through(each, lens, frame_width, pixel_aspect) for each in lenses]
    if sharp_lens and blurs[0].scale >= 1 and not any(blur.offset for blur in blurs):
        raise DefocalError(
            f"the first picture is at f/{sharp_lens.f_stop:g} and the second at f/{lens.f_stop:g}: "
            "give the sharp picture first, or the focus distance of each"
        )
    sky = float(lens.blur_radius(np.array([SKY], "f4"), frame_width, pixel_aspect)[0])
    model = model or shipped_model()
    radius, confidence = find_radius(pictures, blurs, sky, method, side, model, progress)
    depth = _depth_at(radius, lens, frame_width, pixel_aspect)
    return DepthMap(depth, radius / pixel_aspect, confidence)


@one_blas_thread
def estimate_labels(
    sharp: ArrayLike,
    blurred: ArrayLike,
    sigma_range: tuple[float, float] = SIGMA_RANGE,
    *,
    method: Method = "net",
    model: DepthModel | None = None,
    encoded: bool = True,
    progress: Report | None = None,
) -> NDArray[np.uint8]:
    """The thesis's HxW labels: 255 where the Gaussian's sigma is least, and 0 where it is most.

    The pictures are as for `estimate_depth`, but aligned. `encoded` says that the blur acted on
    their sRGB values, as in the thesis, and not on linear light.
    """
    first, second = checked_pictures(sharp, blurred)
    require_sharp_first(first, second)
    _require_choice("method", method, get_args(Method))
    ladder = GaussianLadder(sigma_range, encoded)
    if method == "dfd-net":
        model = model or DepthModel(DFD_NET)
    model = None if method == "graphcut" else model or shipped_model()
    position = in_tiles((first, second), ladder, 0, method, model, progress)[0]
    return np.rint((1 - position) * (LABELS - 1)).astype(np.uint8)


@cache
def shipped_model() -> DepthModel:
    return DepthModel()


def _blur_through(lens: Lens | None, main: Lens, frame_width: float, pixel_aspect: float) -> Blur:
    """How the radius through `lens`, or through a pinhole, follows that through `main`."""
    if lens is None:
        return Blur(0)
    if (lens.ortho_width is None) != (main.ortho_width is None):
        raise DefocalError("either all the lenses or none of them must be orthographic")
    (own_1, own_2), (main_1, main_2) = (
        each.blur_radius(np.array([1, 2], "f4"), frame_width, pixel_aspect).tolist()
        for each in (lens, main)
    )
    scale = (own_2 - own_1) / (main_2 - main_1)
    offset = 0 if lens.focus_distance == main.focus_distance else own_1 - scale * main_1
    return Blur(scale, offset, lens.aperture.on_pixels(pixel_aspect))


def _depth_at(radius: Pixels, lens: Lens, frame_width: float, pixel_aspect: float) -> Pixels:
    """The inverse of `Lens.blur_radius`, which is linear in 1/z or, if orthographic, in z."""
    at_1, at_2 = lens.blur_radius(np.array([1, 2], "f4"), frame_width, pixel_aspect).tolist()
    if lens.ortho_width is not None:
        return np.maximum(lens.focus_distance + radius / (at_2 - at_1), 1e-6)
    inverse = 1 / lens.focus_distance - radius / (2 * (at_2 - at_1))
    is_sky = inverse <= 1e-4 / lens.focus_distance
    return np.divide(1, inverse, out=np.full_like(radius, SKY), where=~is_sky)


def _require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise DefocalError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
