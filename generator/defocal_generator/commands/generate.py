"""Render a dataset of pinhole images, depth and thin-lens truth. Run it again to resume."""

import argparse
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from defocal.errors import DefocalError

from ..runs import render_scenes
from ..scenes.families import FAMILIES
from ..settings import MAX_SCENES, PRESETS, DatasetSettings, require_range
from ..worker import Resources

DEFAULT_COUNT = 4
MAX_WORKERS = 256
MAX_THREADS = 1024  # Blender's own limit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usual = DatasetSettings()
    add = parser.add_argument
    add("--out", type=Path, default=Path("dataset"), metavar="DIR", help="default: ./dataset")
    add("--count", type=int, metavar="N", help=f"scenes in all; default: {DEFAULT_COUNT}")

    add = parser.add_argument_group("pictures (a folder keeps these for good)").add_argument
    add("--seed", type=int, metavar="S", help=f"default: {usual.seed}")
    add("--size", type=size, metavar="WxH", help="default: {}x{}".format(*usual.size))
    add("--preset", choices=PRESETS, help="a thesis's set-up; other flags override it")
    add("--blur", choices=("gaussian", "lens"), help="for --preset chowdhury; default: gaussian")
    add("--shading", choices=("lit", "emission"), help="default: lit; emission is far cheaper")
    add("--families", nargs="+", choices=FAMILIES, metavar="NAME", help=", ".join(FAMILIES))
    add("--sets", type=int, metavar="N", help="take all frames within this many scenes")
    add("--lenses", type=int, metavar="N", help=f"pairs for each scene; default: {usual.lenses}")
    add("--radius", type=float, nargs=2, metavar="PX", help="a range for the largest blur radius")
    add("--focal-stack", action="store_true", help="the lenses differ in focus alone")
    add("--samples", type=int, metavar="N", help=f"of the truth; default: {usual.samples}")
    add("--pinhole-samples", type=int, metavar="N", help=f"default: {usual.pinhole_samples}")
    add("--views", type=int, metavar="N", help="also render N views across each aperture")
    add("--denoise", action=argparse.BooleanOptionalAction, help="default: only if lit")
    add("--validation-share", type=float, metavar="P", help=f"default: {usual.validation_share}")
    add("--test-share", type=float, metavar="P", help=f"default: {usual.test_share}")
    add("--mist", action="store_true", help="also store anti-aliased distance")
    add("--save-blend", action="store_true", help="also store each scene's .blend")
    add("--models", type=_absolute, metavar="DIR", help="add your own 3D models")
    add("--textures", type=_absolute, metavar="DIR", help="add your own pictures as textures")
    add("--hdris", type=_absolute, metavar="DIR", help="add your own HDRIs")
    add("--blend", type=_absolute, metavar="FILE", help="take views of this scene instead")

    add = parser.add_argument_group("where it renders").add_argument
    add("--device", choices=("auto", "cpu", "gpu"), default="auto", help="default: a GPU if any")
    add("--workers", type=int, default=1, metavar="N", help="Blender processes; default: 1")
    add("--threads", type=int, default=0, metavar="N", help="for each worker; default: its share")
    add("--shard", type=_shard, default=(0, 1), metavar="I/N", help="scenes I, I+N, ...; I from 0")
    add("--slurm", type=int, metavar="N", help="submit a job array of N tasks and wait for it")
    add(
        "--sbatch",
        type=_sbatch_option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option for those tasks, such as partition=gpu; repeatable",
    )


def run(args: argparse.Namespace) -> None:
    settings, count = plan(args)
    require_range("--workers", args.workers, 1, MAX_WORKERS)
    require_range("--threads", args.threads, 0, MAX_THREADS)
    resources = Resources(args.workers, args.threads, args.device)
    folder, indices = args.out.expanduser(), range(args.shard[0], count, args.shard[1])
    if args.slurm is not None:
        require_range("--slurm", args.slurm, 1, MAX_SCENES)
    elif args.sbatch:
        raise DefocalError("--sbatch needs --slurm")
    width, height = settings.size
    print(f"Writing {len(indices)} scenes of {width}x{height} to {folder.resolve()}", flush=True)
    if args.slurm:
        from ..slurm import render_array

        render_array(folder, settings, indices, resources, args.slurm, dict(args.sbatch))
    else:
        render_scenes(folder, settings, indices, resources)
    print(f"Finished. To verify it and see it, run: defocal inspect {folder}", flush=True)


def plan(args: argparse.Namespace) -> tuple[DatasetSettings, int]:
    """The flags, over the preset's values, over the defaults."""
    names = {"count", *(field.name for field in fields(DatasetSettings))}
    given = {k: v for k, v in vars(args).items() if k in names and v is not None}
    if args.families:
        given["families"] = tuple(name for name in FAMILIES if name in args.families)
    if args.radius:
        given["radius"] = tuple(args.radius)
    if args.blur:
        if args.preset != "chowdhury":
            raise DefocalError("--blur needs --preset chowdhury")
        given["gaussian"] = args.blur == "gaussian"
    values: dict[str, Any] = {"count": DEFAULT_COUNT} | PRESETS.get(args.preset, {}) | given
    if args.denoise == (
        values.get("shading") != "emission" and args.preset != "holmstrom-eevee"
    ):  # the default, spelt out: the same dataset
        del values["denoise"]
    count = values.pop("count")
    require_range("--count", count, 1, MAX_SCENES)
    return DatasetSettings(**values), count


def size(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text):
        return int(match[1]), int(match[2])
    raise argparse.ArgumentTypeError(f"expected a size such as 640x360, not {text!r}")


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if match and int(match[1]) < int(match[2]):
        return int(match[1]), int(match[2])
    raise argparse.ArgumentTypeError(f"expected I/N with I from 0 to N-1, not {text!r}")


def _sbatch_option(text: str) -> tuple[str, str]:
    if match := re.fullmatch(r"([a-z][a-z-]*)=(.+)", text):
        return match[1], match[2]
    raise argparse.ArgumentTypeError(f"expected KEY=VALUE such as partition=gpu, not {text!r}")


def _absolute(text: str) -> str:
    return str(Path(text).expanduser().resolve())
