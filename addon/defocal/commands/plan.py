"""Which files `defocal apply` reads and writes: a job for each frame."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import DefocalError
from ..frames.writing import file_id
from .batch import Job
from .focus import Keys, parse_keys, pulled_focus
from .sequence import Pattern, frame_range, has_frame_token
from .settings import Settings


def is_sequence(args: argparse.Namespace) -> bool:
    return Pattern.parse(args.input) is not None or args.focus_keys is not None


def plan_jobs(args: argparse.Namespace, settings: Settings) -> list[Job]:
    jobs = _sequence(args, settings) if is_sequence(args) else _still(args, settings)
    sources = [args.input, args.depth, args.mask, args.model, args.aperture_image]
    _protect([path for source in sources if source for path in _existing(source)], jobs)
    return jobs


def _still(args: argparse.Namespace, settings: Settings) -> list[Job]:
    remedy = "such as in.####.exr; to make one from a still, give --focus-keys"
    if args.frames is not None or args.focus_pull:
        raise DefocalError(f"--frames and --focus-pull need a sequence, {remedy}")
    if Pattern.parse(args.output) and not has_frame_token(args.input):
        raise DefocalError(f"{args.output} is a sequence, so IN must be one, {remedy}")
    return [Job(args.input, args.depth, args.mask, args.output, settings)]


def _sequence(args: argparse.Namespace, settings: Settings) -> list[Job]:
    target = Pattern.parse(args.output)
    if target is None:
        raise DefocalError(f"{args.output} needs #### for the frame number, to hold a sequence")
    keys: Keys = [] if args.focus_keys is None else parse_keys(args.focus_keys)
    numbers: Sequence[int]
    if source := Pattern.parse(args.input):
        files = source.files()
        existing = list(files)
        numbers = existing if args.frames is None else frame_range(args.frames)
        if not any(number in numbers for number in existing):
            where = " in that range" if existing else ""
            raise DefocalError(f"no file matches {args.input}{where}")
        if left_out := sorted(set(source.matches()) - set(files.values())):
            print(
                f"defocal apply: left out {left_out[0].name} and any others of another padding, "
                "since their frame numbers clash with the sequence's",
                file=sys.stderr,
            )
        if args.focus_pull:  # over all the frames, so that --frames cannot move it
            start, end = args.focus_pull
            keys = sorted({existing[-1]: end, existing[0]: start}.items())
    else:
        numbers = frame_range(args.frames or f"{keys[0][0]}-{keys[-1][0]}")
    jobs = []
    paths = (_paths(name, numbers) for name in (args.input, args.depth, args.mask))
    for number, picture, depth, mask in zip(numbers, *paths, strict=True):
        assert picture is not None
        if keys:
            focus = pulled_focus(keys, number)
            settings = replace(settings, lens={**settings.lens, "focus_distance": focus})
        jobs.append(Job(picture, depth, mask, target.path(number), settings))
    return jobs


def _paths(name: Path | None, numbers: Sequence[int]) -> list[Path | None]:
    """Each frame's file. The name of one file stands for every frame."""
    pattern = Pattern.parse(name) if name else None
    if pattern is None:
        return [name] * len(numbers)
    files = pattern.files()
    return [files.get(number) or pattern.path(number) for number in numbers]


def _existing(path: Path) -> list[Path]:
    pattern = Pattern.parse(path)
    return list(pattern.matches()) if pattern else [path]


def _protect(inputs: list[Path], jobs: list[Job]) -> None:
    taken = {file_id(path) for path in inputs} - {None}
    for job in jobs:
        if file_id(job.target) in taken:
            raise DefocalError(f"{job.target} is an input, and would be overwritten")
        if job.target.is_dir():
            raise DefocalError(f"{job.target} is a folder")
