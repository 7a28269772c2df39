"""A point light's bokeh has the size, shape and orientation that Cycles gives it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from defocal import Lens, defocus, read_frame

FOCUS = 2.0
CASES = {
    "far circle": (8.0, {}),
    "near circle": (1.2, {}),
    "far triangle": (8.0, {"blades": 3, "rotation": 20}),
    "near triangle": (1.2, {"blades": 3, "rotation": 20}),
    "far square": (8.0, {"blades": 4, "rotation": 10}),
    "far tall pentagon": (8.0, {"blades": 5, "rotation": -30, "ratio": 1.6}),
    "near wide triangle": (1.5, {"blades": 3, "rotation": 50, "ratio": 0.6}),
    "small far circle": (2.6, {}),
}


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lights")
    script = Path(__file__).with_name("point_light.py")
    subprocess.run([sys.executable, script, folder, str(FOCUS), json.dumps(CASES)], check=True)
    return folder


def moments(light):
    y, x = np.indices(light.shape)
    weights = light / light.sum()
    centre = np.array([(weights * x).sum(), (weights * y).sum()])
    variances = [(weights * (x - centre[0]) ** 2).sum(), (weights * (y - centre[1]) ** 2).sum()]
    return centre, 2 * np.sqrt(variances)


def mismatch(a, b):
    return np.abs(a - b).sum() / (a + b).sum()


@pytest.mark.parametrize("name", CASES)
def test_bokeh_matches_cycles(renders, name):
    distance, shape = CASES[name]
    sharp = read_frame(renders / f"{name}.pinhole.exr").rgba
    truth = read_frame(renders / f"{name}.truth.exr").rgba[..., 1]
    depth = np.full(truth.shape, distance, np.float32)

    def bokeh(**changes):
        return defocus(sharp, depth, Lens(50, 0.07, FOCUS, **shape | changes))[..., 1]

    ours = bokeh()
    (centre, size), (true_centre, true_size) = moments(ours), moments(truth)
    assert centre == pytest.approx(true_centre, abs=0.2)
    assert size == pytest.approx(true_size, rel=0.04, abs=0.4)
    assert ours.sum() == pytest.approx(truth.sum(), rel=0.1)
    assert mismatch(ours, truth) < 0.1
    if "blades" in shape:
        for turn in (-15, 15, 180 / shape["blades"]):
            assert mismatch(bokeh(rotation=shape["rotation"] + turn), truth) > mismatch(ours, truth)
