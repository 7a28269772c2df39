"""The recipe for photographs, and the camera that it simulates."""

import numpy as np
import pytest
import torch

from defocal import DefocalError, DepthModel, Lens, estimate_depth
from defocal.depth.clues import WIDE, clues
from defocal.depth.exposure import exposed_like
from defocal.depth.ladder import radius_at
from defocal_training.data.photographs import photographs
from defocal_training.data.rooms import room
from defocal_training.loop.checkpoint import read_checkpoint
from defocal_training.loop.export import export, restored
from defocal_training.loop.train import train
from defocal_training.recipes.recipe import read_recipe


def simulated(seed):
    random = np.random.default_rng(seed)
    shots = photographs(*room(144, 192, random), random)
    first, *others = shots.pictures
    covered = np.ones_like(shots.radius)
    pictures = [first, *(exposed_like(first, other, covered).picture for other in others)]
    return shots, clues(pictures, shots.blurs, shots.sky)


def test_the_simulated_blur_is_the_one_on_its_label():
    errors = []
    for shots, found in map(simulated, range(6)):
        truth = np.abs(shots.radius[:: found.side, :: found.side])
        telling = (found.firmness > 0.5) & (truth > 1)
        errors.extend((radius_at(found.planes[WIDE]) / (truth + 1e-6))[telling])
    assert len(errors) > 1000
    assert np.median(errors) == pytest.approx(1, abs=0.1)


def test_the_network_exports_as_it_trained_and_serves_as_a_model(one_lens, tmp_path):
    changes = ["model.widths=[8,8]", "model.rooms=1", "training.steps=3", "training.batch=1"]
    run = tmp_path / "run"
    train(
        read_recipe("photo-depth", [*changes, "training.validation_count=1"]),
        [one_lens],
        run,
        "cpu",
    )
    export(read_checkpoint(run), run / "model.onnx")
    network, model = restored(read_checkpoint(run)).model, DepthModel(run / "model.onnx", "cpu")
    assert network.unet.head.weight.any()
    shots, found = simulated(0)
    with torch.no_grad():
        expected = network(torch.from_numpy(found.planes)).numpy()
    assert model.measure_cells(found.planes) == pytest.approx(expected, abs=1e-4)

    arguments = *shots.pictures[:2], Lens(50, 0.5, 2)
    own, shipped = (estimate_depth(*arguments, model=each).radius for each in (model, None))
    assert np.abs(own - shipped).mean() > 0.01
    with pytest.raises(DefocalError, match="graph cuts cannot use"):
        estimate_depth(*arguments, model=model, method="graphcut")
