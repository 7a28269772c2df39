"""A node's look, for the pixels that the worker has: they may be a preview's, or a border's."""

from dataclasses import replace

import numpy as np

from ..images.parts import Window
from ..look.field import Field
from ..look.settings import Look
from .passes import Passes
from .specs import PictureSpec


def look_of(spec: PictureSpec, step: int) -> Look:
    """For a picture with one pixel for every `step` along each side."""
    optics = spec.optics
    look = optics.look.scaled((optics.render_scale if spec.source.renders else 1) / step)
    image = np.load(optics.aperture_image) if optics.aperture_image else None
    return replace(look, aperture_image=image)


def field_of(spec: PictureSpec, full: Passes, window: Window, step: int = 1) -> Field:
    """For a `window` of the passes at full size, with one pixel for every `step`."""
    aspect, frame = spec.optics.pixel_aspect, full.display_window
    framing = spec.source.renders[0].framing if spec.source.renders else None
    if framing and framing.cropped and frame == framing.output:
        frame = Window(-framing.border.x, -framing.border.y, *framing.size)
    field = Field.of(window, frame, aspect)
    height = field.height * full.frame_width / field.width
    return Field(
        field.row / step, field.column / step, full.frame_width / step, height / step, aspect
    )
