"""Shares a scene's samples among its views. Only the main thread may use this."""

import math
from collections.abc import Collection
from typing import Any

from bpy.types import Scene, ViewLayer

from ..node.views import SAMPLES


def total(scene: Scene, layers: Collection[str]) -> int:
    """The most samples that any of these view layers is rendered with."""
    return max(_samples(scene, scene.view_layers[name]) for name in layers)


def settings(scene: Scene, layers: Collection[str], share: float) -> dict[str, Any]:
    """By path, the values that leave `layers` this share of their work, and other layers all."""
    counts = {
        layer: max(round(_samples(scene, layer) * (share if layer.name in layers else 1)), 1)
        for layer in scene.view_layers
        if layer.use
    }
    values: dict[str, Any] = {f"{it.path_from_id()}.samples": n for it, n in counts.items()}
    values[SAMPLES[scene.render.engine]] = max(counts.values())
    if scene.render.engine != "CYCLES":
        return values
    cycles = scene.cycles
    values["cycles.use_layer_samples"] = "USE"
    if cycles.use_sample_subset:  # the counts are the subset's, which must still lie within them
        values = {
            path: n + cycles.sample_offset if path.endswith(".samples") else n
            for path, n in values.items()
        }
    if all(layer.name in layers for layer in counts):  # these have no setting for each layer
        values["cycles.time_limit"] = cycles.time_limit * share
        # Noise falls with the root of the samples, so the views' mean meets the user's threshold.
        values["cycles.adaptive_threshold"] = min(cycles.adaptive_threshold / math.sqrt(share), 1)
        values["cycles.adaptive_min_samples"] = math.ceil(cycles.adaptive_min_samples * share)
    return values


def _samples(scene: Scene, layer: ViewLayer) -> int:
    whole: int = scene.path_resolve(SAMPLES[scene.render.engine])
    if scene.render.engine != "CYCLES":
        return layer.samples or whole
    cycles, own = scene.cycles, layer.samples or whole
    count: int = {"USE": own, "BOUNDED": min(own, whole), "IGNORE": whole}[cycles.use_layer_samples]
    if cycles.use_sample_subset:
        return max(min(count - cycles.sample_offset, cycles.sample_subset_length), 1)
    return count
