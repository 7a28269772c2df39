"""Passes and a shot in, a picture on disk out. No bpy, so it can run on any thread."""

import math
import threading
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import DefocalError
from ..lens import Aperture, Lens, Pixels
from ..picture import Part, Window

if TYPE_CHECKING:
    from ..inference import Model

SHARP_RADIUS = 1.0  # pixels: a smaller blur counts as sharp
PREVIEW_PIXELS = 480 * 270
_NEAR_SHARP_FAR = np.array([(1, 0.35, 0.05), (0.1, 0.9, 0.15), (0.1, 0.3, 1)], np.float32)

_loading = threading.Lock()


@dataclass(frozen=True)
class Shot:
    """Everything but the pixels that decides the picture."""

    lens: Lens
    aperture: Aperture
    aperture_revision: object  # stands for the aperture's image when shots are compared
    pixel_aspect: float
    clip_end: float
    near_strength: float
    far_strength: float
    model: Path | None
    device: str
    focus_view: bool = False

    def sharp_range(self, frame_width: float) -> tuple[float, float]:
        """The distances between which the blur's radius is under SHARP_RADIUS, exactly."""
        focus = self.lens.focus_distance
        # At half the focus distance the radius is this, times -1, or times -1/2 if orthographic.
        unit = -float(self.lens.blur_radius(np.array([focus / 2], np.float32), frame_width)[0])
        unit *= self.pixel_aspect
        near, far = (
            SHARP_RADIUS / (unit * strength) if unit * strength else math.inf
            for strength in (self.near_strength, self.far_strength)
        )
        if self.lens.ortho_width is not None:
            return focus * max(1 - near / 2, 0), focus * (1 + far / 2)
        return focus / (1 + near), focus / (1 - far) if far < 1 else math.inf


@dataclass(frozen=True, eq=False)
class Passes:
    """A node's inputs, top row first."""

    rgba: Pixels
    depth: Pixels
    mask: Pixels | None
    frame_width: float  # pixels that the sensor spans, even if these are only a border
    window: Window  # where the arrays lie
    data_window: Window  # what the node outputs: the rest of an uncropped border is empty
    display_window: Window
    rendered: bool  # by the scene's camera, so that its clipping applies

    @cached_property
    def step(self) -> int:
        """How many pixels along each axis make one pixel of the preview."""
        return min(math.ceil(math.sqrt(self.depth.size / PREVIEW_PIXELS)), *self.depth.shape)

    @cached_property
    def reduced(self) -> "Passes":
        """Colour is averaged, which keeps small lights. Depth is picked, never interpolated."""
        step, (height, width) = self.step, (n // self.step for n in self.depth.shape)
        rows = self.rgba[: height * step, : width * step].reshape(height, step, -1).sum(axis=1)
        rgba = np.einsum("yxsc->yxc", rows.reshape(height, width, step, 4))
        middle = np.s_[step // 2 : height * step : step, step // 2 : width * step : step]
        window, data, display = (
            Window(*(n // step for n in window))
            for window in (self.window, self.data_window, self.display_window)
        )
        return Passes(
            rgba / np.float32(step**2),
            self.depth[middle],
            None if self.mask is None else self.mask[middle],
            self.frame_width / step,
            window,
            data,
            display,
            self.rendered,
        )

    def depth_at(self, u: float, v: float) -> Pixels | None:
        """The pixel at a place in the output, from (0, 0) at its bottom left to (1, 1)."""
        frame = self.display_window
        x = frame.x + math.floor(u * frame.width) - self.window.x
        y = frame.y + frame.height - 1 - math.floor(v * frame.height) - self.window.y
        inside = 0 <= x < self.window.width and 0 <= y < self.window.height
        return self.depth[y : y + 1, x : x + 1] if inside else None


@dataclass(frozen=True)
class Picture:
    """A result on disk, and what the panel says about it."""

    path: Path
    scale: tuple[float, float]  # what enlarges it to full size
    largest_radius: float  # pixels at full size
    sharp_range: tuple[float, float]
    device: str
    seconds: float


def develop(passes: Passes, shot: Shot, path: Path, preview: bool = False) -> Picture:
    from .. import exr

    model = load_model(shot.model, shot.device)
    start = time.perf_counter()
    used, step = (passes.reduced, passes.step) if preview else (passes, 1)
    depth = used.depth
    if used.rendered:  # EEVEE 4.5 puts the sky at the far clipping plane
        depth = np.where(depth < np.float32(0.999 * shot.clip_end), depth, np.float32(np.inf))
    # The radius counts rows; for wide pixels the ratio narrows the shape back.
    radius = shot.lens.blur_radius(depth, used.frame_width * shot.pixel_aspect)
    if (shot.near_strength, shot.far_strength) != (1, 1):
        radius *= np.where(
            radius < 0, *np.array([shot.near_strength, shot.far_strength], np.float32)
        )
    if used.mask is not None:
        radius *= np.nan_to_num(used.mask).clip(0, 1)
    aperture = shot.aperture.on_pixels(shot.pixel_aspect)
    rgba = model.defocus(used.rgba, depth, shot.lens, radius=radius, aperture=aperture)
    if shot.focus_view:
        rgba = _tinted(rgba, radius * step)

    rgba = used.window.moved(rgba, used.data_window)
    planes = {name: rgba[..., i] for i, name in enumerate("RGBA")}
    exr.write(path, [Part({}, planes, used.data_window, used.display_window)], "none")
    full, small = passes.data_window, used.data_window
    return Picture(
        path,
        (full.width / small.width, full.height / small.height),
        float(max(radius.max(), -radius.min())) * step,
        shot.sharp_range(passes.frame_width),
        model.device,
        time.perf_counter() - start,
    )


def load_model(path: Path | None, device: str) -> "Model":
    """Opened once, and again when its file is replaced."""
    with _loading:
        saved = path.stat().st_mtime_ns if path and path.is_file() else None
        return _open_model(path, device, saved)


def explain(error: BaseException) -> str:
    """One line for the panel and the log."""
    text = " ".join(str(error).split())
    if isinstance(error, ImportError):
        return f"a library that Defocal needs does not load: {text}"
    if isinstance(error, MemoryError):
        return "out of memory"
    return text if isinstance(error, DefocalError | OSError) else f"{type(error).__name__}: {text}"


@lru_cache(maxsize=4)
def _open_model(path: Path | None, device: str, saved: int | None) -> "Model":
    # Imported late: the extension must enable, and say why, where ONNX Runtime does not load.
    from ..inference import Model

    return Model(path, device)


def _tinted(rgba: Pixels, radius: Pixels) -> Pixels:
    zone = (radius >= -SHARP_RADIUS).astype(np.uint8) + (radius > SHARP_RADIUS)
    brightness = rgba[..., :3] @ np.full((3, 1), 0.8 / 3, np.float32) + np.float32(0.05)
    return np.dstack([_NEAR_SHARP_FAR[zone] * brightness, np.ones_like(radius)])
