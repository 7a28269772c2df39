"""Depth of field from a deep picture's samples. They need no network to be told apart."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from ..cores import one_blas_thread
from ..optics.aperture import Aperture, aperture_extent
from ..optics.canvas import Canvas, Corner
from ..optics.deep_layers import CLOSED, Layer, layers_of
from ..optics.depth import Pixels
from ..optics.layer_blur import layer_kernel, limited, over, with_limits
from ..optics.planes import enlarged, neighbours
from ..optics.samples import Samples
from .backdrop import backdrop_of
from .inputs import WIDEST, clear_faults, model_inputs
from .wide import BLOCK, LEAST_TAPS

FULL_SIZE = 8  # px of radius, up to which a layer is blurred at full size, as in the model
# Each layer goes on a little farther behind the nearer ones, or a seam between two would show what
# a surface hides. So its kernel has a skirt, with this share of the light.
SKIRT, SKIRT_IN_FOCUS, SKIRT_TAPS = 1e-3, 1e-5, 2
KERNEL_SUM = 1e4  # it divides out, but lifts the skirt over what `blurred_layer` takes for unseen


@one_blas_thread
def defocus_samples(
    samples: Samples, radii: Pixels, rgba: Pixels, radius: Pixels, sky: float, aperture: Aperture
) -> Pixels:
    """(H, W, 4) from tidy RGB samples, with signed (2, N) `radii` at their fronts and backs.

    `rgba` and `radius` are those of the flattened picture, and `sky` is the radius at infinity.
    """
    shape, extent = radius.shape, np.float32(aperture_extent(aperture))
    flat = model_inputs(rgba, None, radius, aperture, 2 * BLOCK)
    samples = samples._replace(values=samples.values.copy())
    clear_faults(samples.values)  # a Fourier transform would spread one NaN over its whole layer
    picture, beyond = np.zeros((4, *shape), np.float32), np.ones(radius.size, np.float32)
    layers = layers_of(samples, radii.clip(-WIDEST, WIDEST) * extent, beyond)
    for scale, group in groupby(layers, lambda layer: _scale(layer.radius)):
        picture = over(picture, _composited(group, shape, scale, flat["aperture"]))

    # Rays that met neither a sample nor the sky went behind something, where the file has nothing.
    unknown = (1 - picture[3] - (beyond * (beyond <= CLOSED)).reshape(shape)).clip(0)
    if len(empty := np.flatnonzero(beyond > CLOSED)):
        light = np.zeros((4, len(empty)), np.float32)
        light[3], sky = beyond[empty], min(sky * float(extent), max(shape))
        last = Layer(sky, [(empty, light)], np.zeros_like(beyond))
        unknown *= 1 - _composited([last], shape, _scale(sky), flat["aperture"])[3]
    backdrop = enlarged(backdrop_of(flat["colour"], flat["radius"]), BLOCK, *map(range, shape))
    picture[:3] += unknown * backdrop[:3]
    picture[3] = (picture[3] + unknown * backdrop[3]).clip(0, 1) if len(backdrop) == 4 else 1
    return np.ascontiguousarray(picture.transpose(1, 2, 0))


def _scale(radius: float) -> int:
    """The side in pixels of the squares in which a layer is blurred."""
    if abs(radius) <= FULL_SIZE:
        return 1
    return 2 ** max(int(math.log2(abs(radius) / LEAST_TAPS)), 1)


def _kernel(aperture: Pixels, radius: float, scale: int) -> Pixels:
    kernel = skirt = np.pad(layer_kernel(aperture, radius, scale), SKIRT_TAPS)
    for _ in range(SKIRT_TAPS):
        skirt = neighbours(skirt[None]).mean(axis=0)[0]
    return KERNEL_SUM * (kernel + (SKIRT if radius else SKIRT_IN_FOCUS) * skirt)


def _composited(
    layers: Iterable[Layer], shape: tuple[int, ...], scale: int, aperture: Pixels
) -> Pixels:
    """Layers from front to back, all at one scale, as (4, *shape)."""
    canvas = Canvas(aperture, 4, shape, scale)
    for layer in layers:
        places = [np.divmod(pixel, shape[1]) for pixel, _ in layer.parts]
        least = np.min([[rows[0], columns.min()] for rows, columns in places], axis=0)
        most = np.max([[rows[-1], columns.max()] for rows, columns in places], axis=0)
        read, kernel = (
            partial(_planes, layer, places, shape),
            _kernel(aperture, layer.radius, scale),
        )
        # With no radius it is not faded, which would let hidden samples through a sloping surface.
        canvas.add(read, (least, most), kernel, radius=0, in_front=False)
    if scale == 1:
        return canvas.at_full_size(canvas.picture)
    return limited(canvas.at_full_size(with_limits(canvas.picture)))


def _planes(
    layer: Layer, places: Sequence[Corner], shape: tuple[int, ...], corner: Corner, end: Corner
) -> Pixels:
    planes = np.zeros((5, *(end - corner)), np.float32)
    for (rows, columns), (_, light) in zip(places, layer.parts, strict=True):
        index = (rows - corner[0]) * planes.shape[2] + (columns - corner[1])
        for plane, values in zip(planes[:4].reshape(4, -1), light, strict=True):
            plane[index] += values
    planes[4] = layer.beyond.reshape(shape)[*map(slice, corner, end)]
    return planes
