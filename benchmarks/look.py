"""Time a frame with every setting of a look on, beside the same frame with none. Needs bpy."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import tables
from speed import DEFOCAL, SCENE, opened_to

from defocal import Lens, Look, defocus_frame, read_frame
from defocal.dataset import read_pairs
from defocal.frames import Frame

CHARACTER = {"cats_eye": 0.7, "darkening": 0.5, "spherical": 0.6, "swirl": 0.5, "fringes": 0.4}
# Small, so that the blur stays about as large as in the frame that it is compared with.
OTHERS = {"curvature": 0.5, "obstruction": 0.2, "highlight_boost": 1, "largest_blur": 500}
OTHERS |= {"tilt": 2, "swing": 2, "split_diopter": 0.002}
GEL = [[(1, 0.5, 0.5), (0.5, 1, 0.5)], [(0.5, 0.5, 1), (1, 1, 1)]]


def rendered(folder: Path, size: str, family: str, views: int) -> Frame:
    data = folder / f"{family}{size}-{views}"
    flags = [*SCENE.split(), "--size", size, "--families", family, "--out", str(data)]
    flags += ["--pinhole-samples", "4" if views == 1 else "16", "--views", str(views)]
    if not data.exists():
        subprocess.run([*DEFOCAL, "generate", *flags], check=True)
    pair = read_pairs(data)[0]
    return read_frame(pair.views or pair.pinhole)


def seconds(frame: Frame, lens: Lens, look: Look, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        defocus_frame(frame, lens, look=look)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = ["640x360:15:tabletop:1", "640x360:15:meadow:1", "640x360:15:tabletop:4"]
    cases += [f"1920x1080:{px}:{it}:1" for it in ("tabletop", "meadow") for px in (11, 44, 120)]
    parser.add_argument("--cases", nargs="+", default=cases, metavar="WxH:RADIUS:FAMILY:VIEWS")
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    columns = "size", "scene", "views", "largest radius", "no look", "all on", "ratio"
    tables.heading("Processor seconds a frame", *columns)
    with tempfile.TemporaryDirectory() as scratch:
        for size, radius, family, views in (case.split(":") for case in args.cases):
            frame = rendered(Path(scratch), size, family, int(views))
            lens = opened_to(frame, float(radius))
            # With a sharp zone only the central view would be used, which would flatter the time.
            look = Look(**CHARACTER, **OTHERS, sharp_zone=0.2 * (views == "1"), aperture_image=GEL)
            plain, styled = (seconds(frame, lens, it, args.repeats) for it in (Look(), look))
            tables.row(size, family, views, f"{radius} px", plain, styled, styled / plain)


if __name__ == "__main__":
    main()
