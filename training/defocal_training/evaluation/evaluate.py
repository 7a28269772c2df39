"""Score methods on pairs: quality over the picture and around depth edges, and cost."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from torch.utils.flop_counter import FlopCounterMode

from defocal.dataset import Pair
from defocal.errors import DefocalError
from defocal.images.atomic import write_bytes
from defocal.model.runtime import METADATA_KEY
from defocal.optics.depth import Pixels

from ..data.pairs import DecodedPair, decode_pair
from ..loop.checkpoint import initialise
from ..model.colour import displayed
from ..recipes.recipe import Recipe, from_table
from ..tasks import make_task
from ..tasks.defocus import DefocusTask
from .methods import Defocus, Method, peak_memory
from .metrics import METRICS, edge_band, error_maps, scores, specks

SSIM_WINDOW = 11  # pixels a side


class ScoredImage(NamedTuple):
    figures: dict[str, Any]
    pictures: dict[str, Pixels]  # as the report shows them


class Row(NamedTuple):
    figures: dict[str, Any]
    best: ScoredImage
    worst: ScoredImage


def evaluate(
    method: Method,
    pairs: Sequence[Pair],
    border: int,
    mirror_depth: bool,
    advance: Callable[[], None],
) -> Row:
    defocus = method.open()
    first = decode_pair(pairs[0], method.uses_views)
    defocus(first)  # the first run allocates, and is not timed
    images = []
    extremes: list[ScoredImage] = []
    for pair in pairs:
        decoded = decode_pair(pair, method.uses_views)
        if mirror_depth:
            views = [view._replace(depth=view.depth[:, ::-1]) for view in decoded.views]
            decoded = replace(decoded, depth=decoded.depth[:, ::-1], views=views)
        image = _scored(defocus, pair.name, decoded, border)
        images.append(image.figures)
        ranked = sorted([*extremes, image], key=lambda each: each.figures["picture"]["psnr"])
        extremes = [ranked[-1], ranked[0]]
        advance()
    figures = {
        "name": method.name,
        "picture": _summary([image["picture"] for image in images]),
        "edges": _summary([image["edges"] for image in images if image["edges"]]),
        "specks": _spread([image["specks"] for image in images]),
        "seconds": float(np.median([image["seconds"] for image in images])),
        "memory": peak_memory(method, first),
        **(_size(method.model, first) if method.model else {}),
        "images": images,
    }
    return Row(figures, *extremes)


def without_networks(model: Path, target: Path) -> Path:
    """A copy of a model whose networks output zero, which leaves its optics alone."""
    graph = onnx.load(model, load_external_data=False)
    if _recipe(graph).task not in ("matting", "layered"):
        raise DefocalError(f"{model} is all network: it has no optics to run alone")
    for weight in graph.graph.initializer:
        if ".head." in weight.name:
            weight.raw_data = bytes(len(weight.raw_data))
    write_bytes(target, graph.SerializeToString())
    return target


def _scored(defocus: Defocus, name: str, pair: DecodedPair, border: int) -> ScoredImage:
    if min(pair.depth.shape) - 2 * border < SSIM_WINDOW:
        raise DefocalError(f"{name} is too small to score with a border of {border} pixels")
    start = time.perf_counter()
    light = defocus(pair)
    seconds = time.perf_counter() - start
    inner = (slice(border, -border or None),) * 2
    sharp, result, truth = (
        displayed(torch.from_numpy(rgba[inner][..., :3]).nan_to_num()).numpy()
        for rgba in (pair.rgba, light, pair.truth)
    )
    maps, band = error_maps(result, truth), edge_band(pair.radius)[inner]
    whole = scores(maps, np.ones_like(band))
    edges = scores(maps, band) if band.any() else None
    pictures = {"sharp": sharp, "result": result, "truth": truth, "FLIP error": maps["flip"]}
    figures = {"name": name, "picture": whole, "edges": edges, "seconds": seconds}
    return ScoredImage(figures | {"specks": specks(result, truth)}, pictures)


def _summary(rows: Sequence[dict[str, float]]) -> dict[str, dict[str, float]]:
    return {name: _spread([row[name] for row in rows]) for name in METRICS if rows}


def _spread(values: Sequence[float]) -> dict[str, float]:
    return {"min": min(values), "mean": float(np.mean(values)), "max": max(values)}


def _recipe(graph: onnx.ModelProto) -> Recipe:
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    return from_table(Recipe, json.loads(metadata[METADATA_KEY]).get("recipe", {}))


@torch.no_grad()
def _size(model: Path, pair: DecodedPair) -> dict[str, int]:
    """Parameters, and the multiply-adds of convolutions and matrix products for this picture."""
    recipe = _recipe(onnx.load(model, load_external_data=False))
    whole = replace(recipe.training, crop=max(pair.depth.shape))
    task = make_task(replace(recipe, training=whole))
    assert isinstance(task, DefocusTask)
    initialise(task.model.eval(), str(model))
    with FlopCounterMode(display=False) as counter:
        task.predict(task.item(pair, None))
    runs = sum(view.viewpoint.zoom == 1 for view in pair.views) or 1
    return {
        "parameters": sum(weight.numel() for weight in task.model.parameters()),
        "multiply_adds": runs * counter.get_total_flops() // 2,
    }
