"""A small picture of a look's bokeh, for a panel."""

import numpy as np

from ..optics.depth import Pixels
from ..optics.layer_blur import cell_shares
from .bokeh import Bokeh

FILL = 0.78  # of the picture's side, which leaves room for the widest fringes
LEVEL = 0.7  # of the brightest pixel, in linear light


def swatches(bokeh: Bokeh, size: int) -> Pixels:
    """(2, size, size, 3), linear: a far white light in the middle, and in the top right corner."""
    frame, cells = bokeh.frame, 96
    way = np.array([0, 0.5])
    places = frame.places(frame.row - way * frame.height, frame.column + way * frame.width)
    images, channels = bokeh.images(1, cells, places), []
    for channel in range(3):
        rows, columns = (
            cell_shares(FILL * size / 2 * e, size) for e in bokeh.edges(1, cells, channel)
        )
        light = rows @ images[channel % len(images)].swapaxes(0, 1) @ columns.T
        channels.append(light / light.sum(axis=(1, 2), keepdims=True))
    rgb = np.stack(channels, axis=-1) * bokeh.brightness(places).T[:, None, None]
    return (rgb * (LEVEL / rgb.max())).astype(np.float32)
