"""The ways to defocus that an evaluation compares, and what each costs to run."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from defocal.aperture_views import defocus_views
from defocal.lens import Lens
from defocal.model.inference import Model
from defocal.optics.depth import Pixels

from ..data.pairs import DecodedPair

Defocus = Callable[[DecodedPair], Pixels]

RINGS = 3  # of 8, 16 and 24 taps, around one in the centre
# Evenly spaced over the unit disc.
TAPS = [(0.0, 0.0)] + [
    (ring / RINGS * np.sin(angle), ring / RINGS * np.cos(angle))
    for ring in range(1, RINGS + 1)
    for angle in np.arange(8 * ring) * 2 * np.pi / (8 * ring)
]


def gather_blur(rgba: Pixels, depth: Pixels, lens: Lens) -> Pixels:
    """The 49-tap filter of Holmström's section 2.2.3. It spans the frame's largest blur."""
    height, width = depth.shape
    signed = lens.blur_radius(depth, width)
    radius = np.abs(signed)
    span = min(float(radius.max()), max(height, width))
    margin = int(span) + 1
    padded = np.pad(np.dstack([rgba, signed]), ((margin, margin), (margin, margin), (0, 0)), "edge")
    light, total = np.zeros_like(rgba), np.zeros_like(radius)
    for down, across in TAPS:
        y, x = round(down * span), round(across * span)
        tap = padded[margin + y : margin + y + height, margin + x : margin + x + width]
        # What lies behind this pixel may not blur over it by more than the pixel's own blur.
        size = np.abs(tap[..., 4])
        size = np.where(tap[..., 4] > signed, np.minimum(size, radius), size)
        weight = (size >= np.hypot(y, x)) / (np.pi * np.maximum(size, 0.5) ** 2)
        light += tap[..., :4] * weight[..., None]
        total += weight
    return light / total[..., None]


BASELINES: dict[str, Defocus] = {
    "no blur": lambda pair: pair.rgba,
    "49-tap gather": lambda pair: gather_blur(pair.rgba, pair.depth, pair.lens),
}


@dataclass(frozen=True)
class Method:
    name: str
    model: Path | None = None  # None for a baseline
    device: str = "auto"
    uses_views: bool = False

    def open(self) -> Defocus:
        if self.model is None:
            return BASELINES[self.name]
        model = Model(self.model, self.device)
        if self.uses_views:
            return lambda pair: defocus_views(model, pair.views, pair.lens, pair.depth.shape[1])
        return lambda pair: model.defocus(pair.rgba, pair.depth, pair.lens)


def peak_memory(method: Method, pair: DecodedPair) -> int:
    """Bytes of host memory, measured in a fresh process: a used one recycles what it has freed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_growth, method, pair).result()


def _growth(method: Method, pair: DecodedPair) -> int:
    defocus, process = method.open(), psutil.Process()
    before = peak = process.memory_info().rss
    worker = threading.Thread(target=defocus, args=(pair,))
    worker.start()
    while worker.is_alive():
        time.sleep(0.002)
        peak = max(peak, process.memory_info().rss)
    return peak - before
