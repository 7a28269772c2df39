"""`defocal depth` on real files."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from defocal import estimate_labels, read_frame, write_image
from defocal.cli import main
from defocal.depth import score_labels
from defocal.depth.network import PHOTO_MODEL
from defocal.images.lens_record import LensRecord
from defocal.model.inference import DEFAULT_MODEL

LENS = "--focal-length 50 --f-stop 0.177778 --focus-distance 2"
SIGMA = "--sigma 0.33 2.88"


@pytest.fixture(autouse=True)
def scene(card, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = card(0, 6)
    write_image("sharp.png", scene.sharp)
    write_image("blurred.png", scene.blurred)
    return scene


def depth(line):
    return main(["depth", *shlex.split(line)])


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "exr"])
def test_metric_depth_from_each_format(scene, suffix):
    write_image(f"a.{suffix}", scene.sharp)
    write_image(f"b.{suffix}", scene.blurred)
    assert depth(f"a.{suffix} b.{suffix} -o z.exr {LENS}") == 0
    frame = read_frame("sharp.png", depth_file="z.exr")
    assert np.median(frame.depth[scene.card]) == pytest.approx(2, rel=0.06)
    assert np.median(frame.depth[scene.wall]) == pytest.approx(1 / (0.5 - 6 / 25), rel=0.1)
    confidence = read_frame("sharp.png", depth_file="z.exr", depth_channel="confidence").depth
    assert 0.5 < confidence.mean() < 1


def test_the_recorded_lens_is_used_and_passed_on(scene):
    write_image("b.exr", scene.blurred, record=LensRecord(scene.lens, ("*",)))
    assert depth("sharp.png b.exr -o z.exr --side near") == 0
    assert read_frame("sharp.png", depth_file="z.exr").depth.max() <= 2
    assert depth("sharp.png b.exr -o z.exr") == 0
    assert main(["apply", "sharp.png", "--depth", "z.exr", "-o", "again.exr"]) == 0
    again = read_frame("again.exr").rgba[..., :3]
    assert np.abs(again - scene.blurred).mean() < 0.25 * np.abs(scene.sharp - scene.blurred).mean()


def test_two_layers_of_one_file(scene):
    layers = {"pinhole": scene.sharp, "lens": scene.blurred}
    planes = {f"{n}.{c}": p[..., i] for n, p in layers.items() for i, c in enumerate("RGB")}
    write_image("both.exr", planes)
    assert depth(f"both.exr both.exr --layer pinhole --blurred-layer lens -o z.exr {LENS}") == 0
    assert np.median(read_frame("sharp.png", depth_file="z.exr").depth[scene.wall]) > 3


@pytest.mark.parametrize("method", ["net", "graphcut"])
def test_labels(thesis, method, capsys):
    for name, picture in zip(("a.png", "b.png"), thesis.stored, strict=True):
        Image.fromarray(picture).save(name)
    assert depth(f"a.png b.png -o labels.png {SIGMA} --method {method}") == 0
    with Image.open("labels.png") as labels:
        assert labels.mode == "L"
        assert score_labels(np.asarray(labels), thesis.labels).nmae < 0.005
    assert ("256/256 cuts" in capsys.readouterr().out) == (method == "graphcut")


def test_the_shipped_dfd_net_finds_labels(thesis):
    for name, picture in zip(("a.png", "b.png"), thesis.stored, strict=True):
        Image.fromarray(picture).save(name)
    for method in ("dfd-net", "net"):
        assert depth(f"a.png b.png -o {method}.png {SIGMA} --method {method}") == 0
    labels, other = (np.asarray(Image.open(f"{name}.png")) for name in ("dfd-net", "net"))
    assert score_labels(labels, thesis.labels).nmae < 0.0255  # the thesis's own figure
    assert not np.array_equal(labels, other)
    assert np.mean(estimate_labels(*thesis.pair, method="dfd-net") == labels) > 0.99


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"sharp.png blurred.png -o z.exr {LENS} --method dfd-net", "and no lens"),
        ("sharp.png blurred.png -o z.png --sigma 1 4 --method dfd-net", "--sigma 0.33 2.88"),
        (f"sharp.png small.png -o z.exr {LENS}", "128x96 but the blurred one is 64x48"),
        (f"sharp.png sharp.png -o z.exr {LENS}", "identical"),
        (f"blurred.png sharp.png -o z.exr {LENS}", "sharp picture first"),
        (f"sharp.png missing.png -o z.exr {LENS}", "missing.png: no such file"),
        (f"sharp.png cut.png -o z.exr {LENS}", "cut.png: the file is"),
        ("sharp.png blurred.png -o z.exr", "--focal-length"),
        ("sharp.png blurred.png -o z.exr --focus-distances 2", "need 2 focus distances, not 1"),
        (f"sharp.png blurred.png -o z.exr {LENS} --focus-distances 1 2", "either"),
        (f"sharp.png blurred.png -o z.exr {LENS} --sharp-f-stop 0", "f-stop"),
        (f"sharp.png blurred.png small.png -o z.png {SIGMA}", "takes two pictures"),
        (f"sharp.png blurred.png -o z.png {SIGMA} --model '{PHOTO_MODEL}'", "not for --sigma"),
        (f"sharp.png blurred.png -o z.png {LENS}", "needs an .exr"),
        (f"sharp.png blurred.png -o z.jpg {SIGMA}", ".png or .tif"),
        (f"sharp.png blurred.png -o z.png {SIGMA} {LENS}", "in place of a lens"),
        (f"sharp.png blurred.png -o ./blurred.png {SIGMA}", "would be overwritten"),
        (
            f"sharp.png blurred.png -o z.png {SIGMA} --model '{DEFAULT_MODEL}'",
            "needs a depth model",
        ),
    ],
)
def test_refusals(scene, line, cause, capfd):
    write_image("small.png", scene.blurred[:48, :64])
    Path("cut.png").write_bytes(Path("blurred.png").read_bytes()[:900])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert depth(line) == 1
    (message,) = capfd.readouterr().err.splitlines()
    assert cause in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_manuals_examples_run():
    page = (Path(__file__).parents[2] / "docs" / "depth.md").read_text("utf-8")
    lines = re.findall(r"^defocal ((?:depth|apply) sharp.*)", page, re.MULTILINE)
    assert lines
    assert [main(shlex.split(line)) for line in lines] == [0] * len(lines)


def test_the_network_needs_neither_training_nor_file_libraries(scene):
    np.save("pair.npy", [scene.sharp, scene.blurred])
    script = (
        "import sys, numpy, defocal;"
        "defocal.estimate_depth(*numpy.load('pair.npy'), defocal.Lens(50, 1, 2));"
        "assert not {'scipy', 'maxflow', 'torch', 'PIL', 'OpenEXR'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
