"""The blur of one depth layer, and how layers are stacked.

A picture is (C + 1, H, W): colour times coverage, and then coverage.
"""

import math

import numpy as np

from .aperture import APERTURE_SIZE
from .depth import Pixels
from .planes import Planes, array_like, convolved, library_of, neighbours

# A layer seen through less of the aperture than this is not continued. Up to a quarter as much of
# what lies behind a surface leaks through it, so it must be small.
LEAST_SEEN = 1e-3
# A near layer is continued behind nearer ones for as far as its blur reaches, and an abrupt end
# would draw their outline. So it fades once it is seen through less of the aperture than this. A
# far layer does not, since a small gap in a sharp subject must show it at full strength.
FADE_BELOW = 0.35
FADE_PAST = -8.5  # px of radius; a narrower layer has no room for a fade
# Pixels of near blur over which what shows through a near thing comes to be smoothed. From 10, all
# of that thing is in the layers that are blurred at half size.
BURYING = (10.0, 14.0)
FULLY_PRESENT = 0.02  # the coverage from which a pixel counts in full against that fade
# Of a reduced picture's difference from its 3x3 means. This much best restores the rims of bokeh.
SHARPENING = 0.7


def over(front: Planes, back: Planes) -> Planes:
    return front + (1 - front[-1:]) * back


def blurred_layer(planes: Planes, kernel: Planes, radius: float) -> Planes:
    """A layer's picture through the lens, smaller by the kernel's reach on each side.

    `planes` are its sharp picture, and then the visible coverage of all that is beyond it. Rays
    that meet neither are hidden by something nearer, so the layer is divided by the share of the
    others. That keeps a surface opaque where it runs across several layers, and continues it behind
    what hides it (Ikoma et al. 2021, "Depth from Defocus with Learned Optics").
    """
    present = None if radius > FADE_PAST else convolved(presence(planes[-2:-1]), kernel)
    return continued(convolved(planes, kernel), present)


def continued(blurred: Planes, present: Planes | None) -> Planes:
    """That picture, from the blurred planes, and the blurred presence of a layer that fades."""
    picture, beyond = blurred[:-1], blurred[-1:]
    picture = picture / (picture[-1:] + beyond).clip(LEAST_SEEN, None)
    return picture if present is None else picture * fading(present + beyond)


def fading(seen: Planes) -> Planes:
    """From 0 to 1. It levels off, as a kink would show where a dark layer ends before a sky."""
    unseen = (1 - seen / FADE_BELOW).clip(0, None)
    return 1 - unseen * unseen


def presence(coverage: Planes) -> Planes:
    """1 where a surface is, even if most of it went to the next layer."""
    return (coverage / FULLY_PRESENT).clip(None, 1)


def with_limits(picture: Planes) -> Planes:
    """The sharpened picture, then the least of the pixels around each, and then the most.

    Without those limits a bright light would get a dark ring. `limited` applies them. Do that after
    enlarging, or the rim of a bokeh comes out in steps.
    """
    around, library = neighbours(picture), library_of(picture)
    crisp = picture + SHARPENING * (picture - around.mean(0))
    return library.vstack([crisp, library.amin(around, 0), library.amax(around, 0)])


def limited(planes: Planes) -> Planes:
    crisp, least, most = planes.reshape(3, -1, *planes.shape[1:])
    return crisp.clip(least, most)


def layer_kernel(aperture: Planes, radius: float, scale: int = 1) -> Planes:
    """A square of an odd side that adds up to 1."""
    shares = array_like(aperture, tap_shares(radius, scale, 2 * math.ceil(abs(radius) / scale) + 1))
    kernel = shares @ aperture @ shares.T
    return kernel / kernel.sum()


def tap_shares(radius: float, scale: int, taps: int) -> Pixels:
    """(taps, 128): the share of each row, or column, of the aperture image on each kernel tap.

    `radius` is signed and in pixels, and a tap is `scale` pixels wide.
    """
    extent = radius_in_taps(radius, scale)
    shares = cell_shares(np.linspace(-extent, extent, APERTURE_SIZE + 1), taps)
    return (shares[:, ::-1] if radius < 0 else shares).astype(np.float32)


def radius_in_taps(radius: float, scale: int) -> float:
    # Binning adds a variance of 1/12 tap², so the shape is made smaller by as much: a disc's is a
    # quarter of its radius squared. What pooling and enlarging add, the sharpening takes away.
    return math.sqrt(max((radius / scale) ** 2 - 4 / 12, 1e-2))


def cell_shares(edges: Planes, taps: int) -> Planes:
    """(taps, cells), for cells between even `edges`, which count taps from the middle one."""
    centres = np.arange(taps)[:, None] - taps // 2
    starts, ends = np.minimum(edges[:-1], edges[1:]), np.maximum(edges[:-1], edges[1:])
    overlap = np.minimum(ends, centres + 0.5) - np.maximum(starts, centres - 0.5)
    return overlap.clip(0) / abs(edges[1] - edges[0])
