"""Run a defocus model on a frame of any size."""

import math
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..cores import CORES, Result, one_blas_thread, side_by_side
from ..errors import DefocalError
from ..lens import Lens
from ..look.bokeh import Bokeh, varying_settings
from ..optics.aperture import Aperture, aperture_extent, aperture_image
from ..optics.depth import Pixels
from ..optics.radius import largest_of
from ..progress import Report
from .backdrop import backdrop_of
from .character import STEPS, SURFACE_STEPS, SharpLayers, sharp_layers, with_character
from .devices import open_session
from .finish import finished
from .inputs import model_inputs
from .runtime import MODELS, Session
from .surface_graph import surface_graph
from .tiles import Tile, kept_entries, tile_of, tiling
from .trial import trial_frame
from .wide import BLOCK, Entries, Layers, by_layer

DEFAULT_MODEL = MODELS / "defocal.onnx"
# Much of the graph runs on one thread, so tiles side by side fill the cores better. The number is
# fixed so that every machine of a render farm cuts a frame alike.
CPU_LANES = 2
# Pixels. Where overlaps are small, a larger tile loses more to the cache and to fresh memory than
# it saves in overlap.
CPU_TILE = 700_000
MARGINS = (16, 32)  # px around the frame; a model's own layers reach no farther than the last


class Model:
    """A defocus model on a device. `path` None is the one that ships with Defocal."""

    def __init__(self, path: Path | None = None, device: str = "auto") -> None:
        path = DEFAULT_MODEL if path is None else Path(path)
        self._session = open_session(path, "defocus", device, _trial, max(CORES // CPU_LANES, 1))
        self.device = self._session.device
        self._surface_session: Session | None = None  # opened when a look first needs it
        self._opening = threading.Lock()
        contract = self._session.contract
        try:
            self._multiple = int(contract["multiple"])
            self._context = int(contract["context"])
            self._max_radius = float(contract["max_radius"])
            self._takes_alpha = bool(contract["alpha"])
            fixed_lens, shape = contract.get("lens"), contract.get("aperture")
            self._lens = fixed_lens and (Lens(**fixed_lens), int(contract["frame_width"]))
            self._aperture = shape and Aperture(**shape)
            # Format 1 blurs every layer itself, and was trained without a margin.
            self._lists_layers = int(contract["format"]) > 1
            if not (0 < self._multiple <= 1024 and 0 <= self._context + self._max_radius <= 4096):
                raise ValueError("multiple or context is out of range")
            if self._lists_layers and self._multiple % (2 * BLOCK):
                raise ValueError("multiple would put a seam inside a block")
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
        bokeh: Bokeh | None = None,
        progress: Report = lambda done, total: None,
    ) -> Pixels:
        """Linear premultiplied (H, W, 4) and planar Z (H, W) to the picture through `lens`.

        `radius` (signed, in pixels) and `aperture` replace the ones that the lens gives, and
        `bokeh` gives that aperture a character. `progress` is called on the tiles' own threads.
        """
        if radius is None:
            radius = lens.blur_radius(depth, depth.shape[1])
        aperture = aperture or lens.aperture
        self._check_trained_for(rgba, depth, radius, aperture)
        reach = largest_of([radius]) * aperture_extent(aperture)
        if math.isnan(reach):
            raise DefocalError("the blur radius is not a number at some pixels")
        margin = MARGINS[int(reach > MARGINS[0])] if self._lists_layers else 0
        near = depth if "nearness" in self._session.inputs else None
        inputs = model_inputs(rgba, near, radius, aperture, self._multiple, margin)
        if "backdrop" in self._session.inputs:
            inputs["backdrop"] = backdrop_of(inputs["colour"], inputs["radius"])
        rows, columns = (range(margin, margin + length) for length in radius.shape)
        if bokeh and bokeh.varies:
            layers, doubt = self._surfaces(inputs, bokeh, progress)
            return with_character(
                layers, doubt, inputs, bokeh.grown(margin), rows, columns, progress
            )
        # A surface is shared with the next layer outwards, which is under 2 px wider.
        has_wide = self._lists_layers and reach > self._max_radius - 2
        return finished(*self._run_tiles(inputs, has_wide, progress), inputs, rows, columns)

    def interrupt(self) -> None:
        """From another thread, make `defocus` fail soon."""
        for session in filter(None, (self._session, self._surface_session)):
            session.interrupt()

    @one_blas_thread
    def _surfaces(
        self, inputs: dict[str, Pixels], bokeh: Bokeh, progress: Report
    ) -> tuple[list[SharpLayers], Pixels]:
        """Each tile's layers before the blur, and the (1, H, W) doubt. See `surface_graph`."""
        with self._opening:
            if self._surface_session is None:
                path = self._session.path
                if not (graph := self._lists_layers and surface_graph(path.read_bytes())):
                    raise DefocalError(
                        f"{path.name} blurs with one aperture only, so it cannot follow "
                        f"{', '.join(varying_settings(bokeh.look))}, as the shipped one can"
                    )
                self._surface_session = self._session.running(graph)
        session, doubt = self._surface_session, np.empty_like(inputs["radius"])

        def split(tile: Tile) -> SharpLayers:
            rows, columns = tile
            values, unhidden, places, part = session.run(
                tile_of(inputs, rows.source, columns.source)
            )
            doubt[0, rows.kept, columns.kept] = part[0, 0, rows.within, columns.within]
            entries = Entries(np.concatenate([values, unhidden]), places)
            return sharp_layers(kept_entries(entries, tile))

        def report(done: int, total: int) -> None:
            progress(SURFACE_STEPS * done // total, STEPS)

        return self._each_tile(split, inputs["radius"][0], 0, report), doubt

    def _run_tiles(
        self, inputs: dict[str, Pixels], has_wide: bool, progress: Report
    ) -> tuple[Pixels, list[Layers]]:
        """The model's picture of all of `inputs`, and each tile's layers if any can be wide."""
        radius = inputs["radius"][0]
        picture = np.empty((len(inputs["colour"]) + has_wide, *radius.shape), np.float32)

        def blur(tile: Tile) -> Layers:
            rows, columns = tile
            part, *listed = self._session.run(tile_of(inputs, rows.source, columns.source))
            part = part[: len(picture), rows.within, columns.within]
            picture[: len(part), rows.kept, columns.kept] = part
            picture[len(part) :, rows.kept, columns.kept] = 1  # the model gives no alpha
            if not has_wide:
                return {}
            return by_layer(kept_entries(Entries(*listed), tile), self._max_radius)

        layers = self._each_tile(blur, radius, self._max_radius, progress)
        return picture, layers if has_wide else []

    def _each_tile(
        self, work: Callable[[Tile], Result], radius: Pixels, reach: float, progress: Report
    ) -> list[Result]:
        """`reach` is the largest radius that `work` blurs by."""
        on_cpu = self.device == "cpu"
        done: list[Tile] = []

        def overlap_for(radii: Pixels) -> int:
            return math.ceil(min(largest_of([radii]), reach)) + self._context

        def counted(tile: Tile) -> Result:
            progress(len(done), len(tiles))  # before each tile, as this is what stops the work
            layers = work(tile)
            done.append(tile)
            return layers

        lanes = CPU_LANES if on_cpu else 1
        largest = CPU_TILE if on_cpu and self._lists_layers else math.inf
        tiles, at_once = tiling(radius, overlap_for, self._multiple, lanes, largest)
        return side_by_side(counted, tiles, at_once if on_cpu else 1)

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


def _trial(path: Path, device: str) -> Callable[[], Pixels]:
    """What "auto" times each device on. A model with a fixed lens or aperture gets its own."""
    model, (rgba, depth, lens) = Model(path, device), trial_frame()
    lens, width = model._lens or (lens, depth.shape[1])
    radius = lens.blur_radius(depth, width)
    return lambda: model.defocus(rgba, depth, lens, radius=radius, aperture=model._aperture)
