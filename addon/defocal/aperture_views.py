"""Depth of field from several pinhole views across the aperture.

Each view is blurred with only the part of the aperture around it, and the results are added. So the
model has much less to guess, and what changes across the lens, such as a glint, is really rendered.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import DefocalError
from .lens import Lens
from .look.bokeh import Bokeh
from .look.field import Field
from .look.focus import blur_radius, focus_shift, moves_focus
from .look.highlights import boosted
from .look.pupil import shaped_aperture
from .look.settings import IDEAL, Look
from .optics.aperture import aperture_extent
from .optics.depth import Pixels
from .optics.planes import enlarged, neighbours, window
from .optics.pooling import pooled_view
from .optics.radius import largest_of, shaped
from .optics.shift import LOBES, shifted, warped
from .optics.surround import Surround
from .optics.viewpoints import (
    MOST_VIEWS,
    ApertureView,
    Place,
    Share,
    Viewpoint,
    shares_of,
    spread_over,
)
from .progress import Report

if TYPE_CHECKING:  # Blender plans views in its own process, which must not load ONNX Runtime
    from .model.inference import Model

WIDE_SAMPLES = 1 / 16  # of all; what the wide view adds is only ever seen blurred
LEAST_MARGIN = 0.07  # of the frame's width; the wide view sees at least this far past each side
LEAST_ZOOM = 0.25
POOLED_FROM = 1.5  # times an equal share of the light; then the central view borrows samples
BLOCK = 8  # px a side, at which a mask's reach is worked out


def plan_views(
    count: int, lens: Lens, samples: int, frame_width: float, size: tuple[int, int]
) -> list[tuple[Viewpoint, int]]:
    """The views to render, each with its part of `samples`. `size` is the rendered rectangle's.

    The first is the central one. Unless `count` is 1, that many follow from around it, and then a
    wide one that sees beyond the frame.
    """
    if count not in range(1, MOST_VIEWS + 1):
        raise DefocalError(f"the number of views must be from 1 to {MOST_VIEWS}, not {count}")
    centre = Viewpoint(focus=lens.focus_distance, magnification=lens.magnification)
    count = min(count, samples - 2)
    if count < 2:
        return [(centre, samples)]
    wide_samples = max(int(samples * WIDE_SAMPLES), 1)
    wide_samples = min(wide_samples, samples - count - 1)
    each, more = divmod(samples - wide_samples, count + 1)
    step = lens.aperture_radius
    views = [
        (replace(centre, place=(across * step, up * step)), each + (index < more))
        for index, (across, up) in enumerate(spread_over(lens.aperture, count))
    ]
    # At half the focus distance a perspective lens blurs as much as at infinity.
    blur = _radius_at(lens, lens.focus_distance / 2, frame_width) * aperture_extent(lens.aperture)
    margin = max(LEAST_MARGIN * frame_width, abs(blur))
    zoom = max(min(size) / (min(size) + 2 * margin), LEAST_ZOOM)
    return [*views, (replace(centre, zoom=zoom), wide_samples)]


def defocus_views(
    model: "Model",
    views: Sequence[ApertureView],
    lens: Lens,
    frame_width: float,
    *,
    pixel_aspect: float = 1.0,
    look: Look = IDEAL,
    field: Field | None = None,
    radius: Pixels | None = None,
    progress: Report = lambda done, total: None,
) -> Pixels:
    """(H, W, 4): the picture through `lens`, which may differ from the one that was planned for.

    `radius` is the central view's where a mask or a sharp zone has changed it. No lens could see
    such a picture, so around those pixels only the central view is used. `field` says where the
    views lie in the frame, if not in its middle.
    """
    aperture, centre = shaped_aperture(lens.aperture.on_pixels(pixel_aspect), look), views[0]
    field = field or Field.around(centre.depth.shape, frame_width, pixel_aspect)
    bokeh = Bokeh(look, aperture, field)
    if radius is None:
        radius = blur_radius(lens, look, field, centre.depth)
        radius = shaped(radius, look.sharp_zone, None, None, look.limit)
    blur = _Blur(model, views, lens, frame_width, pixel_aspect, bokeh, progress)
    if len(views) == 1:
        return bokeh.darkened(blur.through(bokeh, centre.rgba, centre.depth, radius))
    own_radius = blur_radius(lens, look, field, centre.depth)
    alone = _reach_of_changes(own_radius, radius, aperture_extent(aperture))
    picture = blur.of_all() if alone is None else blur.of_centre(radius)
    if alone is not None and alone.min() < 1:
        picture = alone * picture + (1 - alone) * blur.of_all()
    return bokeh.darkened(picture)


class _Blur:
    """A frame's views under one lens."""

    def __init__(
        self,
        model: "Model",
        views: Sequence[ApertureView],
        lens: Lens,
        frame_width: float,
        pixel_aspect: float,
        bokeh: Bokeh,
        progress: Report,
    ) -> None:
        self.bokeh, self.look, aperture = bokeh, bokeh.look, bokeh.aperture
        self.model, self.lens, self.aperture, self.progress = model, lens, aperture, progress
        self.frame_width, self.pixel_aspect = frame_width, pixel_aspect
        self.views = [view for view in views if view.viewpoint.zoom == 1]
        wide = next((view for view in views if view.viewpoint.zoom < 1), None)
        self.surround, self.room = None, 0
        if wide is not None:
            # Refocusing shifts each view by its place times this.
            moved = self._radius_at(self.views[-1].viewpoint.focus)
            reach = largest_of([self._radius(wide.depth)]) * aperture_extent(aperture) + abs(moved)
            if moves_focus(self.look):
                reach += largest_of([self._focus_shift]) * (aperture_extent(aperture) + 1)
            seen = min(wide.depth.shape) * (1 / wide.viewpoint.zoom - 1) / 2
            self.room = math.ceil(min(reach + LOBES, seen))
            self.surround = Surround(wide, self._parallax, self.room)

    def of_all(self) -> Pixels:
        places = [self._place(view.viewpoint) for view in self.views]
        shares = shares_of(self.aperture, places)
        centre, *others = self.views
        if shares[0] and (need := min(shares[0].weight * len(places) - POOLED_FROM, 1)) > 0:
            centre = centre._replace(rgba=(1 - need) * centre.rgba + need * self._pooled.rgba)
        used = [each for each in zip([centre, *others], places, shares, strict=True) if each[2]]
        picture = np.zeros_like(self.views[0].rgba)
        total = np.float32(0)
        for index, (view, place, share) in enumerate(used):
            assert share
            weight = self._weight(share, place)
            picture += weight * self._blurred(view, place, share, index, len(used))
            total = total + weight
        return picture / total if self.bokeh.varies else picture

    def of_centre(self, radius: Pixels) -> Pixels:
        rgba, depth = self._extended(self._pooled, (0.0, 0.0), self.room)
        # The mask continues outwards, as the share of the lens's blur that it leaves.
        own, whole = self._look_radius(self.views[0].depth, 0), self._look_radius(depth, self.room)
        kept = np.divide(radius, own, out=np.ones_like(own), where=own != 0).clip(0, 4)
        whole *= np.pad(kept, self.room, "edge")
        frame = tuple(slice(self.room, self.room + length) for length in radius.shape)
        whole[frame] = radius
        return self.through(self.bokeh.grown(self.room), rgba, depth, whole)[frame]

    def through(
        self,
        bokeh: Bokeh,
        rgba: Pixels,
        depth: Pixels,
        radius: Pixels,
        progress: Report | None = None,
    ) -> Pixels:
        """One picture through the whole aperture, or through the bokeh's part of it."""
        rgba, aperture = boosted(rgba, radius, self.look), self.aperture
        if bokeh.part:
            radius, aperture = radius * np.float32(bokeh.part.share.size), bokeh.part.share.aperture
        progress = progress or self.progress
        return self.model.defocus(
            rgba, depth, self.lens, radius=radius, aperture=aperture, bokeh=bokeh, progress=progress
        )

    def _weight(self, share: Share, place: Place) -> Any:
        """With a character, a part's light differs by place and colour. Alpha goes with green."""
        if not self.bokeh.varies:
            return np.float32(share.weight)
        part = self.bokeh.of_view(share, place)
        light = part.mapped(part.passed, self.views[0].depth.shape)
        return light[..., [0, 1, 2, 1]] if light.shape[2] > 1 else light

    @cached_property
    def _pooled(self) -> ApertureView:
        centre, *others = self.views
        seen = ((v.rgba, self._parallax(v.depth), self._place(v.viewpoint)) for v in others)
        with np.errstate(invalid="ignore", over="ignore"):  # the model clears NaN and Inf
            rgba = pooled_view(centre.rgba, self._parallax(centre.depth), seen)
        return centre._replace(rgba=rgba)

    def _blurred(
        self, view: ApertureView, place: Place, share: Share, index: int, count: int
    ) -> Pixels:
        moved: Any = self._radius_at(view.viewpoint.focus)
        if moves_focus(self.look):  # each pixel then has a focus, and so a shift, of its own
            moved = moved + self._focus_shift
        down, across = -place[1] * moved, place[0] * moved
        farthest = math.hypot(np.abs(down).max(), np.abs(across).max())
        needed = share.size * self.room / aperture_extent(self.aperture) + farthest
        margin = min(math.ceil(needed) + LOBES, self.room)
        rgba, depth = self._extended(view, place, margin)
        picture = self.through(
            self.bokeh.of_view(share, place).grown(margin),
            rgba,
            depth,
            self._look_radius(depth, margin),
            lambda done, total: self.progress(index * total + done, count * total),
        )
        height, width = view.depth.shape
        if moves_focus(self.look):
            down = np.pad(down, ((0, 0), (margin, margin)), "edge")
            return warped(warped(picture, 0, margin - down), 1, margin - across)
        return shifted(shifted(picture, 0, margin - down, height), 1, margin - across, width)

    def _extended(self, view: ApertureView, place: Place, margin: int) -> tuple[Pixels, Pixels]:
        return self.surround.around(view, place, margin) if self.surround else view[:2]

    def _place(self, viewpoint: Viewpoint) -> Place:
        """In the lens's aperture radii, and narrowed as its aperture is on wide pixels."""
        lens = self.lens
        scale = viewpoint.magnification / (lens.aperture_radius * lens.magnification)
        if lens.ortho_width is not None:  # such a view is a direction, which depends on the focus
            scale *= lens.focus_distance / viewpoint.focus
        return viewpoint.place[0] * scale / self.pixel_aspect, viewpoint.place[1] * scale

    def _radius(self, depth: Pixels) -> Pixels:
        return self.lens.blur_radius(depth, self.frame_width, self.pixel_aspect)

    def _parallax(self, depth: Pixels) -> Pixels:
        """The pixels that each point moves between the views, for a step of 1 in place."""
        return self._radius(depth) - self._radius_at(self.views[-1].viewpoint.focus)

    def _look_radius(self, depth: Pixels, margin: int) -> Pixels:
        return blur_radius(self.lens, self.look, self.bokeh.frame.grown(margin), depth)

    @cached_property
    def _focus_shift(self) -> Pixels:
        return focus_shift(self.lens, self.look, self.bokeh.frame, self.views[0].depth.shape)

    def _radius_at(self, distance: float) -> float:
        return _radius_at(self.lens, distance, self.frame_width * self.pixel_aspect)


def _radius_at(lens: Lens, distance: float, frame_width: float) -> float:
    return float(lens.blur_radius(np.array([distance], np.float32), frame_width)[0])


def _reach_of_changes(own: Pixels, radius: Pixels, extent: float) -> Pixels | None:
    """(H, W, 1): 1 wherever a pixel whose radius was changed by 1 px or more sends its light."""
    if radius is own or not (change := np.abs(radius - own).clip(0, 1)).any():
        return None
    rows, columns = map(range, own.shape)
    even = [range(length + -length % BLOCK) for length in own.shape]
    planes = window(np.stack([change, np.maximum(np.abs(own), np.abs(radius)) * extent]), *even)
    planes[1] *= planes[0] > 0
    change, reach = planes.reshape(2, -1, BLOCK, len(even[1]) // BLOCK, BLOCK).max(axis=(2, 4))
    # Each round passes a block's change on to its neighbours, for as far as its light goes.
    change, reach = change[None], np.minimum(reach[None] / BLOCK + 1, max(own.shape) / BLOCK)
    for _ in range(math.ceil(reach.max())):
        change = np.maximum(change, neighbours(change * reach.clip(0, 1)).max(axis=0))
        reach = np.maximum(reach, neighbours(reach).max(axis=0) - 1)
    return enlarged(change, BLOCK, rows, columns)[0, ..., None]
