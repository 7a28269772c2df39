"""A deep frame's samples with their blur radii."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import DefocalError
from ..images.parts import Window
from ..lens import Lens
from ..look.bokeh import varying_settings
from ..look.field import Field
from ..look.focus import focus_shift, moves_focus
from ..look.highlights import gain, level_of
from ..look.settings import Look
from ..optics.depth import Pixels
from ..optics.samples import Samples
from .depth_pass import DepthMapping, planar_scale
from .reading import Frame


@dataclass(frozen=True, eq=False)
class DeepView:
    samples: Samples
    radii: Pixels  # (2, N), signed, at the samples' fronts and backs
    sky: float  # the radius at infinity

    def samples_in(self, outer: Window, data: Window) -> Samples:
        """With pixels that are counted in `outer`, which holds the window `data`."""
        if outer == data:
            return self.samples
        rows, columns = np.divmod(self.samples.pixel, data.width)
        pixel = (rows + (data.y - outer.y)) * outer.width + columns + (data.x - outer.x)
        return self.samples._replace(pixel=pixel)


def deep_view(
    frame: Frame,
    lens: Lens,
    mapping: DepthMapping,
    look: Look,
    shaped: Callable[[Pixels, Pixels | None], Pixels],
    mask: Pixels | None,
) -> DeepView | None:
    """None for a flat frame. `shaped` makes the lens's radii and their mask into the final ones."""
    if (samples := frame.samples) is None:
        return None
    if mapping.kind not in (None, "planar", "distance") or mapping.span or mapping.white:
        raise DefocalError(
            f"{frame.path}: a deep EXR's Z holds distances, so its depth kind is planar or "
            "distance, and it takes no range and no white"
        )
    if names := varying_settings(look):
        raise DefocalError(
            f"{frame.path}: a deep EXR's samples are blurred with one aperture, so they cannot "
            f"follow {', '.join(names)}: flatten the file, or leave that out"
        )

    def radius_at(z: Pixels) -> Pixels:
        return lens.blur_radius(z, frame.display_window.width, frame.pixel_aspect)

    scale = planar_scale(frame, lens, mapping)
    z = np.stack([samples.front, samples.back]) * scale.ravel()[samples.pixel]
    radii = radius_at(z)
    if moves_focus(look):
        field = Field.of(frame.data_window, frame.display_window, frame.pixel_aspect)
        radii += focus_shift(lens, look, field, frame.rgba.shape[:2]).ravel()[samples.pixel]
    radii = shaped(radii, None if mask is None else mask.ravel()[samples.pixel])
    if look.highlight_boost:  # it is the whole pixel that clips
        level = level_of(frame.rgba).ravel()[samples.pixel]
        samples = samples._replace(values=samples.values * gain(level, radii[0], look))
    sky = shaped(radius_at(np.full(1, np.inf, np.float32)), None)
    return DeepView(samples, radii, float(sky[0]))
