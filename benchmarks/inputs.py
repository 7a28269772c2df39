"""Time what each kind of input adds to a frame of `defocal apply`. Times are seconds of one core.

Only reading and preparing differ between the kinds, so that is timed, against a whole plain frame.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import OpenEXR
import tables

from defocal import Look, defocus_frame, read_frame, write_frame, write_image
from defocal.frames.blur_settings import BlurSettings
from defocal.frames.depth_pass import DepthMapping
from defocal.frames.mending import mended
from defocal.frames.views import prepare
from defocal.lens import Lens
from defocal.optics.depth import Pixels
from defocal.optics.planes import neighbours

PIXEL_FILTER = np.float32([0.15, 0.7, 0.15])
LENS = {"focal_length": 50, "f_stop": 1.4, "focus_distance": 3}


def discs(width: int, height: int) -> tuple[Pixels, Pixels]:
    """Textured discs at many depths before a wall: RGBA and Z."""
    random, (y, x) = np.random.default_rng(0), np.ogrid[:height, :width]
    rgba = np.ones((height, width, 4), np.float32)
    rgba[..., :3] = (0.3 + 0.1 * np.sin(x / 3) * np.cos(y / 5))[..., None]
    depth = np.full((height, width), 20, np.float32)
    for z in np.geomspace(12, 1.5, 30):
        across, down, size = random.random(3) * (width, height, width / 12)
        inside = (x - across) ** 2 + (y - down) ** 2 < size**2
        depth[inside] = z
        rgba[inside, :3] *= random.uniform(0.5, 1.5, 3).astype(np.float32)
    return rgba, depth


def seconds(work: Callable[[], object], repeats: int = 2) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def write_inputs(folder: Path, rgba: Pixels, depth: Pixels) -> None:
    planes = np.stack([depth, np.float32(depth < 20)])
    taps = np.outer(PIXEL_FILTER, PIXEL_FILTER).ravel()
    soft, alpha = np.tensordot(taps, neighbours(planes), 1)
    assert mended(soft, rgba[..., 3]) is not soft, "the mending would not be timed"
    holes = depth * (np.abs(soft - depth) < 0.01)
    for name, z in {"plain": depth, "filtered": soft, "holes": holes, "radius": 3 - depth}.items():
        write_image(folder / f"{name}.exr", rgba, depth=z, bits=16)
    write_image(
        folder / "alpha.exr",
        rgba * alpha[..., None],
        depth=np.tensordot(taps, neighbours(planes[:1] * planes[1:]), 1)[0],
        bits=16,
    )
    write_image(folder / "photo.jpg", rgba[..., :3])
    write_image(folder / "map.png", np.uint16(65535 / depth[::4, ::4]))
    write_image(folder / "mask.png", np.uint8(255 * alpha))


def write_deep(path: Path, rgba: Pixels, depth: Pixels) -> None:
    """The wall is stored behind each disc."""
    channels = {name: np.empty(depth.size, object) for name in "RGBAZ"}
    counts = 1 + (depth.ravel() < 20)
    for name, front, back in zip("RGBAZ", [*rgba.T, depth.T], (0.3, 0.3, 0.3, 1, 20), strict=True):
        pairs = np.stack([front.T.ravel(), np.full(depth.size, back, np.float32)], axis=1)
        channels[name][:] = [pair[:count] for pair, count in zip(pairs, counts, strict=True)]
    header = {"type": OpenEXR.deepscanline, "compression": OpenEXR.ZIPS_COMPRESSION}
    OpenEXR.File(header, {k: v.reshape(depth.shape) for k, v in channels.items()}).write(str(path))


def measure(folder: Path, size: str, with_deep: bool) -> dict[str, object]:
    rgba, depth = discs(*map(int, size.split("x")))
    write_inputs(folder, rgba, depth)
    usual = BlurSettings(LENS)

    def loading(name: str, settings: BlurSettings = usual, mask: str = "", **how: object) -> float:
        given = folder / mask if mask else None
        return seconds(lambda: prepare([read_frame(folder / name, **how)], given, settings))

    def whole(name: str) -> None:
        frame = read_frame(folder / name)
        write_frame(folder / "out.exr", frame, defocus_frame(frame, Lens(**LENS)), Lens(**LENS))

    frame, plain = seconds(lambda: whole("plain.exr")), loading("plain.exr")
    photo = BlurSettings({}, mapping=DepthMapping(white="near"), focus_at=(9, 9), blur=12)
    kinds = {
        "anti-aliased depth": loading("filtered.exr"),
        "depth times alpha": loading("alpha.exr"),
        "a stored radius": loading("radius.exr", BlurSettings({}, mapping=DepthMapping("radius"))),
        "a JPEG and a smaller map": loading("photo.jpg", photo, depth_file=folder / "map.png"),
        "--fill-holes": loading("holes.exr", fill_holes=True),
        "--mask, --sharp-zone": loading(
            "plain.exr", replace(usual, look=Look(sharp_zone=1)), "mask.png"
        ),
    }
    cells: dict[str, object] = {"a whole plain frame": frame}
    cells |= {name: f"{(spent - plain) / frame:+.0%}" for name, spent in kinds.items()}
    if with_deep:
        write_deep(folder / "deep.exr", rgba, depth)
        cells["a whole deep frame"] = seconds(lambda: whole("deep.exr"), repeats=1)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["640x360", "3840x2160"], metavar="WxH")
    parser.add_argument("--deep", action="store_true", help="at 4K this needs about 12 GB")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(Path(folder), size, args.deep) for size in args.sizes]
    tables.heading("What each kind of input adds", "", *args.sizes)
    for name in columns[0]:
        tables.row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
