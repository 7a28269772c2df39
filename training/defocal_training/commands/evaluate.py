"""Score models against a dataset's truth, beside baselines, as JSON and an HTML report."""

import argparse
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

from defocal.dataset import SPLITS, read_pairs
from defocal.errors import DefocalError
from defocal.model.inference import DEFAULT_MODEL
from defocal.model.runtime import DEVICES
from defocal.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="a dataset, or a folder of cases")
    add("--out", type=Path, default=Path("report"), metavar="DIR", help="default: ./report")
    add("--model", nargs="+", action="extend", metavar="FILE", help='ONNX files, or "default"')
    add("--split", choices=(*SPLITS, "all"), default="test")
    add("--border", type=int, default=0, metavar="PX", help="outer pixels to leave out")
    add("--optics-only", action="store_true", help="also score the first model without networks")
    add("--mirror-depth", action="store_true", help="flip the depth, to see that models follow it")
    add("--device", choices=DEVICES, default="auto")


def run(args: argparse.Namespace) -> None:
    pairs = [pair for pair in read_pairs(args.data) if args.split in (pair.split, "all")]
    if not pairs:
        raise DefocalError(f"{args.data} has no {args.split} images: choose another --split")
    if args.border < 0:
        raise DefocalError(f"--border must be 0 or more, not {args.border}")

    from ..evaluation.evaluate import evaluate, without_networks
    from ..evaluation.methods import BASELINES, Method
    from ..evaluation.report import write_report

    methods = [
        Method(name, DEFAULT_MODEL if name == "default" else Path(name), args.device)
        for name in args.model or ["default"]
    ]
    for method in methods:
        method.open()  # refuses a bad file before any is scored
    if all(pair.views for pair in pairs):
        methods += [replace(m, name=f"{m.name}, aperture views", uses_views=True) for m in methods]
    with tempfile.TemporaryDirectory() as scratch:
        if args.optics_only and methods[0].model:
            optics = without_networks(methods[0].model, Path(scratch, "optics.onnx"))
            methods.append(Method(f"{methods[0].name}, optics only", optics, args.device))
        methods += map(Method, BASELINES)
        progress, done = Progress(0, len(methods) * len(pairs), "images"), count(1)
        rows = [
            evaluate(m, pairs, args.border, args.mirror_depth, lambda: progress.show(next(done)))
            for m in methods
        ]
    about = {name: getattr(args, name) for name in ("split", "border", "mirror_depth")}
    write_report(args.out, {"data": str(args.data), "count": len(pairs), **about}, rows)
    for row in rows:
        means = {name: cell["mean"] for name, cell in row.figures["picture"].items()}
        line = "PSNR {psnr:5.2f}  SSIM {ssim:.4f}  Delta E {delta_e:5.2f}  FLIP {flip:.4f}"
        specks = f"specks {row.figures['specks']['mean']:4.0f}"
        print(f"{line.format(**means)}  {specks}  {row.figures['name']}")
    print(f"wrote {args.out / 'report.html'} and report.json")
