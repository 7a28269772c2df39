"""Both depth recipes, from a folder of pictures to a model that `--model` takes."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

from defocal import DefocalError, DepthModel, Lens, estimate_depth, estimate_labels
from defocal.depth.costs import Costs
from defocal.depth.features import Setting, features
from defocal.depth.gaussian import defocus_by_label, gaussian_blur
from defocal.depth.ladder import GaussianLadder
from defocal.depth.network import DEFAULT_MODEL
from defocal.images.encoding import srgb_to_linear, to_float, to_stored
from defocal_training.data import depth_pairs
from defocal_training.loop.checkpoint import read_checkpoint
from defocal_training.loop.export import export, restored
from defocal_training.loop.train import train
from defocal_training.recipes.recipe import read_recipe
from defocal_training.tasks import make_task


@pytest.fixture(scope="module")
def thesis():
    """An 8-bit pair of a grainy slope, with the thesis's Gaussian blur."""
    labels = np.tile(np.linspace(40, 200, 128), (96, 1)).astype(np.uint8)
    grain = gaussian_blur(np.random.default_rng(0).normal(size=(96, 128, 3)), 1)
    sharp = to_stored(0.4 * np.exp(grain), np.uint8)
    stored = sharp, defocus_by_label(sharp, labels)
    pair = [srgb_to_linear(to_float(picture)) for picture in stored]
    return SimpleNamespace(stored=stored, pair=pair, labels=labels)


@pytest.fixture
def middlebury(tmp_path, thesis):
    for scene in ("Aloe", "Art", "Dolls"):
        (folder := tmp_path / "middlebury" / scene).mkdir(parents=True)
        Image.fromarray(thesis.stored[0][:48, :64]).save(folder / "view1.png")
        Image.fromarray(thesis.labels[:48, :64]).save(folder / "disp1.png")
    return tmp_path / "middlebury"


def trained(name, changes, data, run):
    outcome = train(
        read_recipe(name, [*changes, "training.validation_count=2"]), [data], run, "cpu"
    )
    export(read_checkpoint(run), run / "model.onnx")
    return outcome, restored(read_checkpoint(run)).model, DepthModel(run / "model.onnx", "cpu")


def test_the_test_scenes_are_never_trained_on(middlebury):
    splits = [depth_pairs.sources(middlebury, s) for s in ("train", "validation", "test")]
    assert [[view.name for view in views] for views in splits] == [["Aloe1"], ["Dolls1"], ["Art1"]]


def test_the_cost_volume_network_exports_as_it_trained(middlebury, tmp_path, thesis):
    changes = ["model.widths=[8,8]", "training.steps=3"]
    _, network, model = trained("depth", changes, middlebury, tmp_path / "run")
    assert network.unet.head.weight.any()
    with torch.no_grad():
        expected = network(
            torch.from_numpy(features(Costs(*thesis.pair, GaussianLadder()), Setting()))
        )
    found = model.measure(*thesis.pair, GaussianLadder(), Setting())
    assert found == pytest.approx(expected.numpy(), abs=1e-4)


def test_dfd_net_learns_and_serves_as_a_model(middlebury, tmp_path, thesis):
    changes = ["model.widths=[4,8]", "training.batch=2", "training.learning_rate=0.02"]
    outcome, network, model = trained(
        "dfd-net", [*changes, "training.steps=25"], middlebury, tmp_path / "run"
    )
    assert outcome.scores["nmae"] < 0.2
    pictures = np.moveaxis(np.dstack(thesis.stored), 2, 0) / np.float32(255)
    with torch.no_grad():
        expected = network(torch.from_numpy(pictures))[0].numpy()
    assert np.mean(estimate_labels(*thesis.pair, model=model) == expected) > 0.99
    assert estimate_labels(*(p[:33, :47] for p in thesis.pair), model=model).shape == (33, 47)
    with pytest.raises(DefocalError, match=r"--sigma 0\.33 2\.88"):
        estimate_labels(*thesis.pair, (0.5, 4), model=model)
    with pytest.raises(DefocalError, match="knows only"):
        estimate_depth(*thesis.pair, Lens(50, 2, 2), model=model)


def test_variants_of_a_photograph_have_other_depths_and_their_blur(middlebury):
    task = make_task(read_recipe("dfd-net-small", ["model.variants=3"]))
    assert len(task.examples(middlebury, "validation")) == depth_pairs.MIDDLEBURY_DRAWS
    variants = [task.read(each) for each in task.examples(middlebury, "train")[-4:]]
    assert len({int(np.median(planes[6])) for planes in variants}) == 4
    for planes in variants:
        sharp, blurred, labels = np.dsplit(np.moveaxis(planes, 0, 2), [3, 6])
        np.testing.assert_array_equal(blurred, defocus_by_label(sharp, labels[..., 0]))


def test_dfd_net_has_the_published_layers():
    kernels = [w for w in make_task(read_recipe("dfd-net")).model.parameters() if w.ndim == 4]
    blocks = 2 * 9 * (2 * 128**2 + 2 * 256**2 + 512**2)
    strided = 2 * 4 * (128 * 256 + 256 * 512)
    others = 9 * (6 * 128 + 512 * 256 + 256 * 128 + 128 * 256)
    assert sum(kernel.numel() for kernel in kernels) == blocks + strided + others


def test_a_model_for_newer_features_is_refused(tmp_path):
    model = onnx.load(DEFAULT_MODEL)
    (entry,) = model.metadata_props
    entry.value = json.dumps(json.loads(entry.value) | {"features": 99})
    onnx.save(model, tmp_path / "new.onnx")
    with pytest.raises(DefocalError, match="feature format 99"):
        DepthModel(tmp_path / "new.onnx")
