"""The panel's two pictures of the bokeh. They are drawn from the settings, and need no render."""

from dataclasses import replace

import bpy
import bpy.utils.previews
import numpy as np
from bpy.types import Context

from ...errors import DefocalError
from ...images.encoding import linear_to_srgb
from ...look.bokeh import Bokeh
from ...look.field import Field
from ...look.pupil import shaped_aperture
from ...look.swatch import swatches
from ..node import camera
from ..node.graph import Feed
from ..state import STATE
from .editors import current_node

SIZE = 129  # px a side; odd, so that the bokeh lies in the middle
LABELS = ("Centre", "Corner")


def icons(context: Context) -> dict[str, int]:
    """By label. They are black where the node has no lens, and Result says why."""
    if STATE.swatches is None:
        STATE.swatches = bpy.utils.previews.new()
        for label in LABELS:
            STATE.swatches.new(label).image_size = SIZE, SIZE
    node, scene = current_node(context), context.scene
    assert node is not None
    rgba = np.zeros((2, SIZE, SIZE, 4), np.float32)
    try:
        state = camera.read_camera(scene, Feed(scene, node).camera_scene.camera)
        optics = camera.optics(state, camera.read_node(node.node_tree, node), node.node_tree)
        width, height = camera.frame_size(scene)
        wanted = optics.lens.aperture, optics.look, optics.aperture_image, width / height
        if wanted != STATE.swatches_show:
            image = np.load(optics.aperture_image) if optics.aperture_image else None
            look = replace(optics.look, aperture_image=image)
            field = Field.around((height, width), width, optics.pixel_aspect)
            bokeh = Bokeh(look, shaped_aperture(optics.lens.aperture, look), field)
            rgba[..., :3], rgba[..., 3] = linear_to_srgb(swatches(bokeh, SIZE)), 1
    except DefocalError:
        wanted, rgba[..., 3] = None, 1
    if rgba.any():
        STATE.swatches_show = wanted
        for label, pixels in zip(LABELS, rgba, strict=True):
            STATE.swatches[label].image_pixels_float.foreach_set(pixels[::-1].ravel())
    return {label: STATE.swatches[label].icon_id for label in LABELS}


def unregister() -> None:
    if STATE.swatches is not None:
        bpy.utils.previews.remove(STATE.swatches)
    STATE.swatches = STATE.swatches_show = None
