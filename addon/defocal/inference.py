"""Run a defocus model on a frame of any size."""

import math
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .aperture import aperture_extent, aperture_image
from .cores import CORES, side_by_side
from .errors import DefocalError
from .lens import Aperture, Lens, Pixels
from .model_inputs import model_inputs
from .runtime import MODELS, Session

DEFAULT_MODEL = MODELS / "defocal.onnx"
# Pixels a side, without overlap. Memory goes with the depths that a tile's blocks hold, so grass
# and hair get small tiles; large ones spend less on overlap.
TILE, BUSY_TILE = 1152, 640
BUSY_DEPTHS = 2.0
WIDE_TILE, WIDE_OVERLAP = 1000, 96  # the overlap of a wide blur takes memory too
MOST_TILES_AT_ONCE = 3
CROWDED_DEPTHS = 5.0  # beyond it even a small tile takes over 1 GB, so one fewer runs at once


class _Span(NamedTuple):
    """One axis of a tile."""

    source: slice  # what the model sees
    kept: slice  # what it is trusted for
    within: slice  # the same, counted from the source's start


def _depths_per_block(radius: Pixels) -> float:
    """How many distinct blurs, a pixel or more apart, a block of 24 pixels holds on average."""
    rows, columns = (length // 24 for length in radius.shape)
    if not rows * columns:
        return 1.0
    samples = radius[: rows * 24 : 4, : columns * 24 : 4].reshape(rows, 6, columns, 6)
    layers = np.sort(np.rint(12 * np.arcsinh(samples / 16)).swapaxes(1, 2).reshape(-1, 36))
    return 1 + np.count_nonzero(layers[:, 1:] != layers[:, :-1]) / len(layers)


def _spans(length: int, side: int, overlap: int, multiple: int) -> Iterator[_Span]:
    """Sources start on the model's grid, so that its pyramids agree from tile to tile."""
    count = math.ceil(length / side)
    starts = [max(length * i // count - overlap, 0) // multiple * multiple for i in range(1, count)]
    edges = pairwise([0, *(start + overlap for start in starts), length])
    for first, (start, stop) in zip([0, *starts], edges, strict=True):
        last = math.ceil((stop + overlap) / multiple) * multiple
        yield _Span(slice(first, last), slice(start, stop), slice(start - first, stop - first))


class Model:
    """A defocus model on a device. `path` None is the one that ships with Defocal."""

    def __init__(self, path: Path | None = None, device: str = "auto") -> None:
        path = DEFAULT_MODEL if path is None else Path(path)
        # Tiles side by side take the other cores.
        self._session = Session(path, "defocus", device, threads=max(CORES // 2, 1))
        self.device = self._session.device
        contract = self._session.contract
        try:
            self._multiple = int(contract["multiple"])
            self._context = int(contract["context"])
            self._max_radius = float(contract["max_radius"])
            self._takes_alpha = bool(contract["alpha"])
            fixed_lens, shape = contract.get("lens"), contract.get("aperture")
            self._lens = fixed_lens and (Lens(**fixed_lens), int(contract["frame_width"]))
            self._aperture = shape and Aperture(**shape)
            if not (0 < self._multiple <= 1024 and 0 <= self._context + self._max_radius <= 4096):
                raise ValueError("multiple or context is out of range")
        except (KeyError, TypeError, ValueError) as error:
            raise DefocalError(f"{self._session.path} has damaged metadata: {error}") from error

    def defocus(
        self,
        rgba: Pixels,
        depth: Pixels,
        lens: Lens,
        *,
        radius: Pixels | None = None,
        aperture: Aperture | None = None,
    ) -> Pixels:
        """Linear premultiplied (H, W, 4) and planar Z (H, W) to the picture through `lens`.

        `radius` (signed, in pixels) and `aperture` replace the ones that the lens gives.
        """
        if radius is None:
            radius = lens.blur_radius(depth, depth.shape[1])
        aperture = aperture or lens.aperture
        self._check_trained_for(rgba, depth, radius, aperture)
        extent = aperture_extent(aperture)
        reach = min(max(float(radius.max()), -float(radius.min())) * extent, self._max_radius)
        if math.isnan(reach):
            raise DefocalError("the blur radius is not a number at some pixels")
        overlap = math.ceil(reach) + self._context
        result = np.empty((*radius.shape, 4), np.float32)

        def blur(rows: _Span, columns: _Span) -> None:
            source = rows.source, columns.source
            near = depth[source] if "nearness" in self._session.inputs else None
            inputs = model_inputs(rgba[source], near, radius[source], aperture, self._multiple)
            picture = self._session.run(inputs)[0][:, rows.within, columns.within]
            for channel in range(4):
                opaque = channel >= len(picture)
                result[rows.kept, columns.kept, channel] = 1 if opaque else picture[channel]

        depths = _depths_per_block(radius)
        side = WIDE_TILE if overlap > WIDE_OVERLAP else TILE
        side = BUSY_TILE if depths > BUSY_DEPTHS else side
        tiles = product(*(_spans(length, side, overlap, self._multiple) for length in radius.shape))
        # Much of the graph runs on one thread, so tiles side by side fill the cores better.
        at_once = MOST_TILES_AT_ONCE - (depths > CROWDED_DEPTHS) if self.device == "cpu" else 1
        side_by_side(lambda tile: blur(*tile), tiles, at_once)
        return result

    def _check_trained_for(
        self, rgba: Pixels, depth: Pixels, radius: Pixels, aperture: Aperture
    ) -> None:
        """Refuse what a model with a built-in lens or aperture, or without alpha, cannot make."""
        name = self._session.path.name
        if not self._takes_alpha and (rgba[..., 3] < 0.999).any():
            raise DefocalError(
                f"{name} was trained on opaque pictures, and this one is transparent"
            )
        if self._lens:
            lens, width = self._lens
            if not np.allclose(lens.blur_radius(depth, width), radius, rtol=0.02, atol=0.05):
                raise DefocalError(
                    f"{name} was trained for one fixed lens and cannot follow this one: it needs "
                    f"{lens.focal_length:g} mm, f/{lens.f_stop:g}, focus at "
                    f"{lens.focus_distance:g}, a {lens.sensor_width:g} mm sensor and a frame "
                    f"{width} pixels wide"
                )
        if (shape := self._aperture) and not np.allclose(
            aperture_image(shape), aperture_image(aperture), atol=0.05
        ):
            raise DefocalError(
                f"{name} was trained for one fixed aperture and cannot follow this one: it needs "
                f"{shape.blades} blades, rotation {shape.rotation:g} and ratio {shape.ratio:g}"
            )
