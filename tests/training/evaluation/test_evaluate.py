import json
from pathlib import Path

import numpy as np
import pytest

from defocal.dataset import read_pairs
from defocal_training.evaluation.metrics import specks


def test_a_speck_counts_only_where_the_truth_is_smooth():
    truth = np.full((64, 64, 3), 0.5)
    truth[:, 32::2] = 0.7
    result = truth.copy()
    result[10, 10, 1] = result[20, 12] = result[10, 51] = 0.4
    result[40, 10] = 0.49  # too faint to see
    assert specks(result, truth) == 2
    assert specks(truth + 0.1, truth) == 0


@pytest.mark.slow
def test_aperture_views_are_scored_beside_the_pinhole(defocal):
    pytest.importorskip("bpy")
    flags = "--size 64x48 --shading emission --families fence --samples 64 --pinhole-samples 48"
    defocal(f"generate --out data --count 1 --radius 7 7 --views 4 --device cpu {flags}")
    defocal("evaluate --data data --split all")
    rows = {r["name"]: r for r in json.loads(Path("report/report.json").read_text())["methods"]}
    one, views = rows["default"], rows["default, aperture views"]
    assert views["picture"]["psnr"]["mean"] > one["picture"]["psnr"]["mean"] + 1
    assert views["multiply_adds"] == 5 * one["multiply_adds"]


def test_evaluation_ranks_the_methods_and_keeps_names_as_text(defocal, many_lenses):
    cases = Path("cases")
    cases.mkdir()
    for pair in read_pairs(many_lenses)[:6]:
        name = f"<b>{pair.name}"
        (cases / f"{name}.pinhole.exr").write_bytes(pair.pinhole.read_bytes())
        (cases / f"{name}.truth.exr").write_bytes(pair.truth.read_bytes())
        (cases / f"{name}.lens.json").write_text(json.dumps(vars(pair.lens)))
    defocal("evaluate --data cases --out report --optics-only --border 4")
    rows = {r["name"]: r for r in json.loads(Path("report/report.json").read_text())["methods"]}
    for region in ("picture", "edges"):
        psnr = {name: row[region]["psnr"]["mean"] for name, row in rows.items()}
        assert psnr["default, optics only"] > psnr["49-tap gather"] > psnr["no blur"]
        assert psnr["default"] > psnr["default, optics only"] + 0.2  # it gains about 0.5 dB
    ours = rows["default"]
    assert all(cell["min"] < cell["mean"] < cell["max"] for cell in ours["picture"].values())
    assert ours["picture"]["flip"]["mean"] < rows["no blur"]["picture"]["flip"]["mean"]
    assert ours["multiply_adds"] > 10 * ours["parameters"] > 0
    assert ours["memory"] > 0
    assert ours["specks"]["max"] == max(image["specks"] for image in ours["images"])
    page = Path("report/report.html").read_text()
    assert page.count('src="data:image/jpeg') == page.count("src=") == 4 * 2 * 4
    assert "&lt;b&gt;0" in page
    assert "<b>000" not in page
