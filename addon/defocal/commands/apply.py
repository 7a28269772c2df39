"""Add depth of field to an image, or to a sequence such as in.####.exr, from its depth."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TextIO

from ..frames.depth_pass import KINDS, WHITES
from ..frames.maps import ORIENTATIONS
from ..images.leftovers import clearing_leftovers
from ..model.inference import DEFAULT_MODEL, Model
from ..model.runtime import DEVICES
from ..progress import Progress
from . import lens_flags, look_flags
from .batch import Job, Outcome, digest, is_stale, run_jobs
from .plan import is_sequence, plan_jobs
from .settings import settings_from
from .silence import libraries_silenced

_COMPRESSIONS = ("none", "rle", "zips", "zip", "piz", "pxr24", "b44", "b44a", "dwaa", "dwab")
_CLIPPED = "the blur ends at the input's data window; --grow-window lets it spread"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", type=Path, help="EXR, PNG, JPEG, TIFF, WebP; #### is a frame")
    add("-o", "--output", metavar="OUT", type=Path, required=True, help="its suffix is its format")
    add("--model", metavar="FILE", type=Path, help="an exported ONNX model (default: Defocal's)")
    add("--device", choices=DEVICES, default="auto")
    lens_flags.add_arguments(parser)

    add = parser.add_argument_group("focus", "In place of --focus-distance.").add_argument
    add("--focus-at", metavar="X,Y", help="focus on this pixel, counted from the top left")
    add("--focus-pull", metavar=("FROM", "TO"), nargs=2, type=float, help="over the sequence")
    add("--focus-keys", metavar="FRAME:M,...", help="a pull through keyframes; IN may be a still")

    add = parser.add_argument_group("blur").add_argument
    add("--blur", metavar="PX", type=float, help="the largest radius, in place of a lens")
    add("--mask", metavar="FILE", type=Path, help="scales the blur: black is sharp")
    look_flags.add_arguments(parser)

    add = parser.add_argument_group("depth").add_argument
    add("--depth", metavar="FILE", type=Path, help="take the depth from this file or sequence")
    add("--depth-channel", metavar="NAME", help="where its name does not give it away")
    add("--depth-kind", choices=KINDS, help="Z (default), ray length, 1/Z, Mist, blur in pixels")
    add("--depth-range", metavar=("AT_0", "AT_1"), nargs=2, type=float, help="of normalised depth")
    add("--depth-scale", metavar="M", type=float, help="metres per unit: 0.01 for cm")
    add("--white", choices=WHITES, help="in an estimated map, with --blur")
    add("--keep-depth-edges", action="store_true", help="do not mend anti-aliased depth")
    add("--fill-holes", action="store_true", help="0 and NaN are a sensor's dropouts, not the sky")
    add("--depth-orientation", choices=ORIENTATIONS, help="of the map of a photograph with EXIF")

    add = parser.add_argument_group("files").add_argument
    add("--layer", metavar="NAME", help="the colour layer to blur")
    add("--frames", metavar="FIRST-LAST", help="with xSTEP if wanted (default: all that exist)")
    add("--transfer", choices=("srgb", "linear"), help="of IN (default: sRGB, but floats linear)")
    add("--compression", choices=_COMPRESSIONS, help="of an EXR (default: IN's, if lossless)")
    add("--grow-window", action="store_true", help="let blur spread past a small data window")
    add("--blur-again", action="store_true", help="accept a picture that has depth of field")


def run(args: argparse.Namespace) -> int:
    jobs = plan_jobs(args, settings_from(args, is_sequence(args)))
    open_model = cache(partial(Model, args.model, args.device))
    with libraries_silenced() as out:
        if not is_sequence(args):
            return _run_still(jobs, open_model, out)
        from importlib.metadata import version  # slow to import, and a still does without

        model = open_model()
        engine = f"{version('defocal')} {digest(args.model or DEFAULT_MODEL)}"
        with clearing_leftovers(args.output.parent):
            return _run_sequence(jobs, model, engine, out)


def _run_still(jobs: list[Job], open_model: Callable[[], Model], out: TextIO) -> int:
    (outcome,) = run_jobs(jobs, open_model, engine=None)
    if outcome.error is not None:
        raise outcome.error
    assert outcome.lens is not None
    model = open_model()
    for note in outcome.notes:
        print(note, file=out)
    mapping = outcome.job.settings.mapping
    has_distances = mapping.white is None and mapping.kind != "radius"
    focus = f", focus at {outcome.lens.focus_distance:g}" if has_distances else ""
    print(f"wrote {outcome.job.target} on {model.device}{focus}", file=out)
    if outcome.clipped:
        print(_CLIPPED, file=out)
    return 0


def _run_sequence(jobs: list[Job], model: Model, engine: str, out: TextIO) -> int:
    progress = Progress(0, len(jobs), f"frames on {model.device}", out)
    outcomes: list[Outcome] = []
    said: Sequence[str] = ()
    for outcome in run_jobs(jobs, lambda: model, engine):
        outcomes.append(outcome)
        if outcome.error is not None:
            print(f"defocal apply: error: {_described(outcome)}", file=sys.stderr)
        for note in outcome.notes:
            if note not in said:  # each is said when it first holds, and again when it changes
                print(f"{outcome.job.source.name}: {note}", file=out)
        said = outcome.notes if outcome.lens else said
        action = "failed" if outcome.error else "wrote" if outcome.lens else "kept"
        progress.show(len(outcomes), f": {action} {outcome.job.target.name}", always=True)

    failed = [outcome.job for outcome in outcomes if outcome.error is not None]
    written = sum(outcome.lens is not None for outcome in outcomes)
    # If every frame failed, the command was at fault, and the old sequence is whole as it stands.
    for job in failed if len(failed) < len(jobs) else []:
        if is_stale(job, engine):
            aside = job.target.replace(job.target.with_name(f"{job.target.name}.stale"))
            print(f"moved the outdated frame to {aside}", file=out)
    if any(outcome.clipped for outcome in outcomes):
        print(_CLIPPED, file=out)
    kept = len(jobs) - written - len(failed)
    print(f"{written} written, {kept} already up to date, {len(failed)} failed", file=out)
    return 1 if failed else 0


def _described(outcome: Outcome) -> str:
    if isinstance(outcome.error, MemoryError):
        return f"{outcome.job.source}: out of memory"
    return " ".join(str(outcome.error).split())
