"""From pictures through a lens to each pixel's blur radius, by the method that suits them."""

import math
from collections.abc import Sequence

import numpy as np

from ..errors import DefocalError
from ..optics.depth import Pixels
from ..progress import Report
from .edges import enlarged_along
from .ladder import Blur, LensLadder
from .measurement import Method, Side, signed_radius
from .network import DepthModel
from .pair import require_sharp_first
from .photographs import gather_clues, measure_cells, settled, stillness
from .planes import pooled, unpooled
from .shots import registered
from .tiled import measure_pixels

MOST_PIXELS = 2_200_000  # a larger picture is measured at a fraction of its size


def find_radius(
    pictures: Sequence[Pixels],
    blurs: Sequence[Blur],
    sky: float,
    method: Method,
    side: Side,
    model: DepthModel,
    progress: Report | None,
) -> tuple[Pixels, Pixels]:
    """The second picture's signed radius at each pixel of the first, and its confidence.

    `sky` is that radius at infinity.
    """
    is_stack = len(pictures) > 2 or any(blur.offset for blur in blurs)
    needs_pixels = method == "graphcut" or model.for_photographs is None
    if is_stack and needs_pixels:
        cause = "graph cuts take" if method == "graphcut" else f"{model.name} takes"
        raise DefocalError(f"{cause} only a sharp and a blurred picture with one focus distance")
    if method == "graphcut" and model.for_photographs is model:
        raise DefocalError(f"graph cuts cannot use {model.name}, which is a model for photographs")

    factor = math.ceil(math.sqrt(pictures[0][..., 0].size / MOST_PIXELS))
    small, blurs = [pooled(p, factor) for p in pictures], [b.reduced(factor) for b in blurs]
    shots = registered(small)
    if not is_stack:
        require_sharp_first(*shots.pictures)
    is_render = shots.were_alike and not is_stack and not blurs[0].scale
    by_pixels = needs_pixels or (is_render and model.for_photographs is not model)

    def report(done: int) -> None:
        if progress and not by_pixels:  # or else the tiles are the steps
            progress(done, 3)

    report(1)
    clues, reduction = gather_clues(shots, blurs, sky / factor, refine=not by_pixels)
    report(2)
    if by_pixels:
        sharp, blurred = small if shots.were_alike else shots.pictures
        ladder = LensLadder(blurs[1].aperture)
        found = measure_pixels((sharp, blurred), ladder, sky / factor, method, model, progress)
    else:
        found = measure_cells(clues, reduction, model.for_photographs or model)
    still = stillness(shots.pictures, clues, reduction)
    usable = unpooled(still, reduction * clues.side, shots.covered.shape) * shots.covered
    usable, whole = pooled(usable, found.side), found.enlarged(factor)
    radius, sure_side, confidence = signed_radius(whole, sky, side, is_stack, usable > 0.5)
    if not by_pixels:
        radius = settled(radius, whole, (sure_side + 0.04) * usable, sky, pictures[0])
    if side != "auto":
        radius = np.maximum(radius, 0) if side == "far" else np.minimum(radius, 0)
    planes = np.dstack([radius, confidence * usable]).astype(np.float32)
    planes = enlarged_along(planes, whole.side, pictures[0], whole.unit)
    report(3)
    return planes[..., 0], planes[..., 1].clip(0, 1)
