"""Repeat both theses' experiments: render their data, train their networks and print their tables.

It needs bpy, the train extra and, to finish within hours, a GPU. All that it makes is kept in
--work, so a stopped run goes on where it was, and several can share the steps out with --only.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import tables

from defocal.model.runtime import Session

ENGINE = "--preset holmstrom-eevee --size 640x360"
VIRTUAL = "--preset chowdhury --blur lens --size 256x192 --shading emission"
VIRTUAL += " --samples 16 --pinhole-samples 16"
ALL_TEST = "--test-share 1 --validation-share 0"
DATASETS = {
    "two-scenes": f"{ENGINE} --seed 0",
    "unseen": f"{ENGINE} --seed 1 --sets 1 --count 8 {ALL_TEST}",
    "virtual": f"{VIRTUAL} --seed 11 --count 100 --test-share 0",
    "virtual-test": f"{VIRTUAL} --seed 12 --count 12 {ALL_TEST}",
}


class Run(NamedTuple):
    recipe: str
    data: tuple[str, ...]
    changes: tuple[str, ...] = ()


LONG = "training.steps=60000", "training.crop=320", "training.validate_every=2000"


def _variant(*changes: str) -> Run:
    return Run("m2.2", ("two-scenes",), (*LONG, "training.steps=15000", *changes))


HOLMSTROM = {name: Run(name, ("two-scenes",), LONG) for name in ("m1", "m2.1", "m2.2")}
VARIANTS = {
    "loss-ssim": _variant(),
    **{f"loss-{n}": _variant("loss.ssim=0", f"loss.{n}=1") for n in ("psnr", "delta_e", "gmsd")},
    "luminance": _variant("model.luminance_only=true"),
}
LENS = ('model.blur="lens"',)
CHOWDHURY = {
    "dfd-virtual": Run("dfd-net-small", ("virtual",)),
    "dfd-middlebury": Run("dfd-net-small", ("middlebury",)),
    "dfd-both": Run("dfd-net-small", ("virtual", "middlebury")),
    "dfd-unvaried": Run("dfd-net-small", ("middlebury",), ("model.variants=0",)),
    "dfd-lens-virtual": Run("dfd-net-small", ("virtual",), LENS),
    "dfd-lens-middlebury": Run("dfd-net-small", ("middlebury",), LENS),
}
RUNS = HOLMSTROM | VARIANTS | CHOWDHURY


def defocal(*arguments: object) -> None:
    command = [sys.executable, "-m", "defocal", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)


def train(name: str, args: argparse.Namespace) -> None:
    run, folder = RUNS[name], args.work / name
    if (model := args.work / f"{name}.onnx").exists():
        return
    data = [args.middlebury if each == "middlebury" else args.work / each for each in run.data]
    flags = [f"--recipe={run.recipe}", f"--out={folder}", f"--set=training.minutes={args.minutes}"]
    defocal("train", *flags, "--data", *data, *(f"--set={each}" for each in run.changes))
    defocal("export", folder, "-o", model)


def holmstrom(args: argparse.Namespace) -> None:
    from defocal.dataset import read_pairs
    from defocal_training.evaluation.evaluate import evaluate
    from defocal_training.evaluation.methods import BASELINES, Method

    def row(method: Method, data: str = "two-scenes", mirrored: bool = False) -> None:
        pairs = [pair for pair in read_pairs(args.work / data) if pair.split == "test"]
        figures = evaluate(method, pairs, 0, mirrored, lambda: None).figures
        cells = (
            "{mean:.{n}f} ({min:.{n}f} to {max:.{n}f})".format(**figures["picture"][name], n=digits)
            for name, digits in (("psnr", 2), ("ssim", 4), ("delta_e", 2))
        )
        size = [figures.get(name, "") for name in ("parameters", "multiply_adds")]
        steps = Session(method.model, "defocus").contract["steps"] if method.model else ""
        tables.row(
            method.name, f"{data}, depth mirrored" if mirrored else data, steps, *cells, *size
        )

    columns = "steps", "PSNR", "SSIM", "Delta E", "parameters", "multiply-adds"
    tables.heading("Holmström", "model", "scored on", *columns)
    methods = {name: Method(name, args.work / f"{name}.onnx") for name in HOLMSTROM | VARIANTS}
    for method in *methods.values(), *map(Method, BASELINES):
        row(method)
    row(methods["m2.2"], mirrored=True)
    for method in methods["m2.2"], Method("no blur"):
        row(method, "unseen")


def chowdhury(args: argparse.Namespace) -> None:
    from depth_experiments import guessed_scores, label_scores, test_pairs

    from defocal import DepthModel
    from defocal_training.data.depth_pairs import sources

    folders = args.work / "virtual-test", args.middlebury
    gaussian, lens = zip(*(test_pairs(sources(folder, "test")) for folder in folders), strict=True)
    tables.heading("Chowdhury: NMAE / NRMSE / SSIM", "model", "steps", "virtual", "Middlebury")
    for name, run in CHOWDHURY.items():
        if not (path := args.work / f"{name}.onnx").exists():
            continue
        sets: Any = lens if run.changes == LENS else gaussian
        model = DepthModel(path)
        steps = Session(path, "depth").contract["steps"]
        tables.row(name, steps, *(label_scores(pairs, model=model) for pairs in sets))
    tables.row("graph cuts", "", *(label_scores(pairs, method="graphcut") for pairs in gaussian))
    tables.row("the shipped net", "", *map(label_scores, gaussian))
    tables.row("each view's median label", "", *map(guessed_scores, gaussian))


TABLES = {"holmstrom": holmstrom, "chowdhury": chowdhury}


def main() -> None:
    steps = [*DATASETS, *RUNS, *TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--work", type=Path, required=True, metavar="DIR")
    add("--middlebury", type=Path, required=True, metavar="DIR")
    add("--minutes", type=float, default=0, help="cut each training short")
    add("--workers", type=int, default=1, help="Blenders that render a dataset; default: 1")
    add("--only", nargs="+", choices=steps, default=steps, metavar="STEP", help=", ".join(steps))
    args = parser.parse_args()
    for step in args.only:
        if step in DATASETS:
            flags = f"--out={args.work / step}", f"--workers={args.workers}"
            defocal("generate", *flags, *DATASETS[step].split())
        elif step in RUNS:
            train(step, args)
        else:
            TABLES[step](args)


if __name__ == "__main__":
    main()
