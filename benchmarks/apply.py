"""Time `defocal apply`: its start, a frame of a sequence, and the CPU that a frame's files cost.

    python benchmarks/apply.py PINHOLE.exr [--size 1920x1080] [--frames 8] [--radius 45]

The render is repeated to fill the size, so that it compresses as a real frame does.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from defocal import Lens, read_frame, write_image
from defocal.batch import Job, Settings, run_jobs
from defocal.lens import inverse_depth
from defocal.lens_record import LensRecord


def write_sequence(folder: Path, args: argparse.Namespace, size: str, bits: int) -> list[Path]:
    frame = read_frame(args.pinhole)
    assert frame.depth is not None
    width, height = map(int, size.split("x"))
    at = np.ix_(np.arange(height) % frame.depth.shape[0], np.arange(width) % frame.depth.shape[1])
    rgba, depth = frame.rgba[at], frame.depth[at]
    inverse = inverse_depth(frame.depth)
    focus = 1 / float(np.median(inverse[inverse > 0]))
    f_stop = float(np.abs(Lens(50, 1, focus).blur_radius(depth, width)).max()) / args.radius
    record = LensRecord(Lens(50, f_stop or 1, focus))
    paths = [folder / f"in.{number}.exr" for number in range(args.frames)]
    for path in paths:
        write_image(path, rgba, depth=depth, record=record, bits=bits)
    return paths


def command_seconds(source: Path, target: Path) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "defocal", "apply", str(source), "-o", str(target)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def cpu_outside_the_model(paths: list[Path], compression: str | None) -> float:
    """Per frame, over all threads: hashing, reading, the radius map, conversion and writing."""
    no_model: Any = SimpleNamespace(defocus=lambda rgba, *_, **__: rgba)
    settings = Settings({}, compression=compression)
    jobs = [
        Job(path, None, path.with_stem(f"{path.stem}.{compression}"), settings) for path in paths
    ]
    start = time.process_time()
    for outcome in run_jobs(jobs, lambda: no_model, engine="benchmark"):
        assert outcome.lens is not None, outcome.error
    return (time.process_time() - start) / len(paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pinhole", type=Path, help="an EXR with colour and depth")
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", type=int, default=8)
    parser.add_argument("--radius", type=float, default=45, help="the largest blur, in pixels")
    parser.add_argument("--files-only", action="store_true", help="leave the model out")
    args = parser.parse_args()
    for bits in (32, 16):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            paths = write_sequence(folder, args, args.size, bits)
            for compression in ("zip", "none"):
                seconds = cpu_outside_the_model(paths, compression)
                print(f"CPU outside the model, {bits}-bit zip to {compression}: {seconds:.3f} s")
            if bits == 16 and not args.files_only:
                seconds = command_seconds(folder / "in.#.exr", folder / "out.#.exr") / len(paths)
                print(f"a frame of the 16-bit sequence, start included: {seconds:.3f} s")
                tiny = write_sequence(folder, args, "16x16", bits)
                seconds = min(command_seconds(path, folder / "out.exr") for path in tiny)
                print(f"start to finish on 16x16 pixels: {seconds:.3f} s")


if __name__ == "__main__":
    main()
