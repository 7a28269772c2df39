"""Chowdhury's experiments on Defocal's own depth methods. It needs the train extra."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tables import heading, row

from defocal import DepthModel, estimate_depth, estimate_labels
from defocal.depth import score_labels
from defocal.depth.gaussian import SIGMA_RANGE, labels_of
from defocal_training.data import depth_pairs
from defocal_training.data.depth_pairs import DISC_PER_SIGMA, DepthPair
from defocal_training.loop.checkpoint import read_checkpoint
from defocal_training.loop.export import export
from defocal_training.loop.train import train
from defocal_training.recipes.recipe import read_recipe

SHORT = ["training.steps=400", "training.batch=2", "model.cards=0"]
GENERATED_TESTS, FROM_EACH = 8, 6  # scenes in all, and at most from one dataset
CROP = np.s_[85:285, 130:330]  # of one view, for the experiments that repeat graph cuts


def mean_scores(scores: Sequence[Any]) -> str:
    return "{:.4f} / {:.4f} / {:.3f}".format(*np.mean(scores, 0))


def label_scores(pairs: Iterable[DepthPair], as_lens: bool = False, **options: Any) -> str:
    """`as_lens` tells the estimator the lens; otherwise it takes the blur for Gaussian."""
    scores = []
    for pair in pairs:
        if as_lens and pair.lens:
            found = estimate_depth(pair.sharp, pair.blurred, pair.lens, side="far", **options)
            labels = labels_of(found.radius / DISC_PER_SIGMA)
        else:
            labels = estimate_labels(pair.sharp, pair.blurred, **options)
        scores.append(
            score_labels(labels, labels_of(pair.size / (DISC_PER_SIGMA if pair.lens else 1)))
        )
    return mean_scores(scores)


def guessed_scores(pairs: Iterable[DepthPair]) -> str:
    """The best that one label for a whole view can do: a model that beats it has learnt depth."""
    truths = [labels_of(pair.size) for pair in pairs]
    return mean_scores([score_labels(np.full_like(t, np.median(t)).round(), t) for t in truths])


def radius_error(pairs: Iterable[DepthPair], **options: Any) -> str:
    medians = [
        np.median(np.abs(estimate_depth(p.sharp, p.blurred, p.lens, **options).radius - p.size))
        for p in pairs
        if p.lens
    ]
    return f"{np.mean(medians):.2f} px"


def test_pairs(sources: Sequence[Any]) -> tuple[list[DepthPair], list[DepthPair]]:
    gaussian = [depth_pairs.gaussian_pair(*depth_pairs.labelled(source)) for source in sources]
    return gaussian, [depth_pairs.lens_pair(source) for source in sources]


def main() -> None:
    parts = ("transfer", "shipped", "sigma", "robustness")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--middlebury", type=Path, required=True, metavar="DIR")
    add("--generated", type=Path, nargs="+", required=True, metavar="DIR")
    add("--runs", type=Path, required=True, metavar="DIR", help="keeps the trained models")
    add("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    torch.set_flush_denormal(True)

    scenes: list[Any] = []
    for folder in args.generated:  # each scene through its first lens
        found = depth_pairs.sources(folder, "test")
        scenes += [scene for scene in found if scene.name[-2:] == "-0"][:FROM_EACH]
    virtual, virtual_lens = test_pairs(scenes[:GENERATED_TESTS])
    photos, photos_lens = test_pairs(depth_pairs.sources(args.middlebury, "test"))
    views = f"on {len(virtual)} generated and {len(photos)} Middlebury test views"
    heads = "generated, Gaussian", "Middlebury, Gaussian", "generated, lens", "Middlebury, lens"

    def all_four(**options: Any) -> list[str]:
        cells = [label_scores(pairs, **options) for pairs in (virtual, photos)]
        return [
            *cells,
            radius_error(virtual_lens, **options),
            label_scores(photos_lens, True, **options),
        ]

    if "transfer" in args.parts:
        heading(f"Transfer, {views}", "model", "trained on", *heads)
        data = {"generated": args.generated, "Middlebury": [args.middlebury]}
        data["both"] = [*args.generated, args.middlebury]
        for trained_on, folders in data.items():
            run = args.runs / f"net on {trained_on}"
            train(read_recipe("depth", [*SHORT, "training.validation_count=0"]), folders, run)
            export(read_checkpoint(run), run / "model.onnx")
            row("net", trained_on, *all_four(model=DepthModel(run / "model.onnx")))
        row("each view's median label", "", *map(guessed_scores, (virtual, photos)))

    if "shipped" in args.parts:
        heading(
            f"The shipped model, {views}", "method", *heads, "Middlebury, lens taken for Gaussian"
        )
        row("net", *all_four(), label_scores(photos_lens))

    crop, crop_lens = [photos[0].cut(CROP)], [photos_lens[0].cut(CROP)]
    if "sigma" in args.parts:
        heading("Graph cuts with a wrong sigma", "assumed MAX", "Gaussian", "lens")
        for most in (2.0, 2.5, 2.8, 2.88, 3.0, 3.3, 4.0):
            options: dict[str, Any] = {"sigma_range": (SIGMA_RANGE[0], most), "method": "graphcut"}
            row(most, label_scores(crop, **options), label_scores(crop_lens, **options))

    if "robustness" in args.parts:
        columns = "net, Middlebury", "graph cuts, crop", "net, generated lens"
        heading("Exposure and noise", "stops", "noise", *columns)
        for stops, noise in ((0, 0), (-1, 0), (0.5, 0), (0, 1), (0, 3)):
            random = np.random.default_rng(0)
            gaussian, part, lens = (
                [depth_pairs.photographed(pair, stops, noise, random) for pair in pairs]
                for pairs in (photos, crop, virtual_lens)
            )
            cells = (
                label_scores(gaussian),
                label_scores(part, method="graphcut"),
                radius_error(lens),
            )
            row(stops, noise, *cells)


if __name__ == "__main__":
    main()
