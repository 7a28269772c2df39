"""Render a dataset of pinhole images, depth and thin-lens truth."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from defocal import dataset

from ..sample import render_sample
from ..settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("dataset"))
    for name in ("count", "seed", "samples", "pinhole-samples", "threads", "lenses"):
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--size", type=lambda text: tuple(map(int, text.split("x"))))
    parser.add_argument("--shading")
    parser.add_argument("--mist", action="store_true")


def run(args: argparse.Namespace) -> None:
    settings = Settings(**{k: v for k, v in vars(args).items() if hasattr(Settings, k)})
    args.out.mkdir(exist_ok=True)
    manifest = {
        "format": "defocal-dataset",
        "version": 1,
        "recipe": 1,
        "settings": asdict(settings),
    }
    (args.out / dataset.MANIFEST).write_text(json.dumps(manifest, indent=1))
    for index in range(args.count):
        if not (dataset.scene_folder(args.out, index) / dataset.SCENE_RECORD).exists():
            render_sample(args.out, index, settings, args.threads)
            print(f"{index + 1}/{args.count}", flush=True)
