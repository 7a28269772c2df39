"""Run a defocus model on a frame of any size."""

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from .aperture import aperture_extent, aperture_image
from .errors import DefocalError
from .lens import Aperture, Lens, Pixels
from .model_inputs import model_inputs
from .runtime import MODELS, Session

DEFAULT_MODEL = MODELS / "defocal.onnx"
TILE = 1152  # pixels a side, without overlap; bounds the memory


class Model:
    """A defocus model on a device. `path` None is the one that ships with Defocal."""

    def __init__(self, path: Path | None = None, device: str = "auto") -> None:
        self._session = Session(DEFAULT_MODEL if path is None else Path(path), "defocus", device)
        self.device = self._session.device
        contract = self._session.contract
        try:
            self._multiple = int(contract["multiple"])
            self._context = int(contract["context"])
            self._max_radius = float(contract["max_radius"])
            fixed_lens, shape = contract.get("lens"), contract.get("aperture")
            self._lens = fixed_lens and (Lens(**fixed_lens), int(contract["frame_width"]))
            self._aperture = shape and Aperture(**shape)
            if not (0 < self._multiple <= 1024 and 0 <= self._context <= 4096):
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
        self._check_trained_for(depth, radius, aperture)
        extent = aperture_extent(aperture)
        reach = min(max(float(radius.max()), -float(radius.min())) * extent, self._max_radius)
        if math.isnan(reach):
            raise DefocalError("the blur radius is not a number at some pixels")
        overlap = self._rounded_up(reach + self._context)

        result = np.empty((*radius.shape, 4), np.float32)
        for rows, row_source, row_part in self._spans(radius.shape[0], overlap):
            for columns, column_source, column_part in self._spans(radius.shape[1], overlap):
                source = row_source, column_source
                near = depth[source] if "nearness" in self._session.inputs else None
                inputs = model_inputs(rgba[source], near, radius[source], aperture, self._multiple)
                picture = self._session.run(inputs)[0][:, row_part, column_part]
                for channel in range(4):
                    opaque = channel >= len(picture)
                    result[rows, columns, channel] = 1 if opaque else picture[channel]
        return result

    def _rounded_up(self, pixels: float) -> int:
        return math.ceil(pixels / self._multiple) * self._multiple

    def _spans(self, length: int, overlap: int) -> Iterator[tuple[slice, slice, slice]]:
        """Along one axis: each tile, the source that it needs, and the tile within that source."""
        step = self._rounded_up(length / math.ceil(length / TILE))
        for start, stop in pairwise([*range(0, length, step), length]):
            first = max(start - overlap, 0)
            yield slice(start, stop), slice(first, stop + overlap), slice(start - first, stop - first)

    def _check_trained_for(self, depth: Pixels, radius: Pixels, aperture: Aperture) -> None:
        """Refuse a blur that a model with a built-in lens or aperture cannot make."""
        name = self._session.path.name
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
