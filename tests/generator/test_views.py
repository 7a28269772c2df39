"""The generator's aperture views, against Cycles' own lens."""

import json

import numpy as np

import defocal
from defocal.dataset import read_pairs


def test_views_come_closer_to_the_truth_and_change_nothing_else(generate, contents, tmp_path):
    flags = "--count 1 --size 96x64 --families fence --radius 9 9 --samples 96 --pinhole-samples 64"
    assert generate(tmp_path / "views", *flags.split(), "--views", 4) == 0
    assert generate(tmp_path / "plain", *flags.split()) == 0
    with_views, plain = (contents(tmp_path / name) for name in ("views", "plain"))
    assert all(with_views[name] == digest for name, digest in plain.items() if ".exr" in name)
    assert [pair.views for pair in read_pairs(tmp_path / "plain")] == [None, None]

    for pair in read_pairs(tmp_path / "views"):
        truth = defocal.read_frame(pair.truth).rgba.clip(0, 1)
        one, several = (
            np.mean(
                (defocal.defocus_frame(defocal.read_frame(path), pair.lens).clip(0, 1) - truth) ** 2
            )
            for path in (pair.pinhole, pair.views)
        )
        assert several < 0.7 * one


def test_a_manifest_that_names_no_views_is_resumed(generate, tmp_path):
    assert generate(tmp_path, "--count", 1) == 0
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    del manifest["settings"]["views"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert generate(tmp_path, "--count", 2) == 0
    assert generate(tmp_path, "--count", 2, "--views", 2, "--pinhole-samples", 4) != 0
