"""The thesis's blur, its metrics, and both methods under it."""

import itertools

import numpy as np
import pytest

from defocal import DefocalError, estimate_labels
from defocal.depth import defocus_by_label, score_labels, tiled
from defocal.depth.gaussian import gaussian_blur, label_sigmas
from defocal.depth.graphcut import Field
from defocal.images.encoding import linear_to_srgb, srgb_to_linear


def test_the_blur_is_a_stack_indexed_by_label(thesis):
    sharp, blurred = thesis.stored
    assert label_sigmas()[[0, 100, 255]] == pytest.approx([2.88, 1.88, 0.33])
    for label in (40, 200):
        level = gaussian_blur(sharp, 0.32 + 0.01 * (256 - label))
        assert np.abs(level - blurred)[thesis.labels == label].max() < 0.51


def test_errors_under_both_normalisations():
    truth = np.tile(np.uint8([50, 101]), (12, 6))
    labels = truth - np.tile(np.uint8([0, 10]), (12, 6))
    assert score_labels(labels, truth)[:2] == pytest.approx((5 / 255, 50**0.5 / 255))
    assert score_labels(labels, truth, "range")[:2] == pytest.approx((5 / 51, 50**0.5 / 51))


def test_ssim_agrees_with_scikit_image(thesis):
    metrics = pytest.importorskip("skimage.metrics")
    noisy = thesis.labels + np.random.default_rng(0).integers(12, size=thesis.labels.shape)
    expected = metrics.structural_similarity(
        noisy, thesis.labels, data_range=255, gaussian_weights=True, use_sample_covariance=False
    )
    assert score_labels(noisy, thesis.labels).ssim == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("method", ["net", "graphcut"])
def test_labels_are_recovered(thesis, method):
    steps = []
    labels = estimate_labels(*thesis.pair, method=method, progress=lambda *s: steps.append(s))
    nmae, nrmse, ssim = score_labels(labels, thesis.labels)
    assert nmae < 0.005 and nrmse < 0.012 and ssim > 0.97
    total = {"net": 1, "graphcut": 256}[method]
    assert steps == [(done, total) for done in range(total + 1)]


@pytest.mark.parametrize(
    ("gain", "noise", "limit"), [(0.5, 0, 0.006), (1.4, 0, 0.008), (0.6, 2, 0.03)]
)
def test_exposure_and_noise(thesis, gain, noise, limit):
    random = np.random.default_rng(0)
    pair = [
        srgb_to_linear(
            np.rint(255 * linear_to_srgb(p) + random.normal(0, noise, p.shape)).clip(0, 255) / 255
        )
        for p in (thesis.pair[0], thesis.pair[1] * gain)
    ]
    assert score_labels(estimate_labels(*pair), thesis.labels).nmae < limit


def test_another_range_in_linear_light(thesis):
    sharp = thesis.pair[0]
    blurred = gaussian_blur(sharp, label_sigmas((0, 5))[thesis.labels])
    labels = estimate_labels(sharp, blurred, (0, 5), encoded=False)
    assert score_labels(labels, thesis.labels).nmae < 0.01


def test_tiles_leave_no_seams(thesis, monkeypatch):
    whole = estimate_labels(*thesis.pair).astype(int)
    monkeypatch.setattr(tiled, "TILE", 50)
    difference, limit = np.abs(estimate_labels(*thesis.pair) - whole), 0.05
    assert difference.mean() < limit
    assert np.quantile(difference, 0.99) <= 2
    monkeypatch.setattr(tiled, "OVERLAP", tiled.OVERLAP // 2)
    halved = np.abs(estimate_labels(*thesis.pair) - whole)
    assert halved.mean() > 2 * limit, "the limit would let too small an overlap pass"


@pytest.mark.parametrize("seed", range(5))
def test_an_expansion_is_the_best_of_all_moves(seed):
    random = np.random.default_rng(seed)
    data = random.uniform(0, 6, (6, 3, 3)).astype(np.float32)
    down, across = random.random((2, 3), np.float32), random.random((3, 2), np.float32)
    moves = np.reshape(list(itertools.product([False, True], repeat=9)), (-1, 3, 3))

    def energies(labels):
        steps = [np.minimum(np.abs(np.diff(labels, axis=axis)), 3) for axis in (1, 2)]
        terms = np.take_along_axis(data, labels.astype(int), 0), down * steps[0], across * steps[1]
        return sum(term.sum((1, 2)) for term in terms)

    start = random.integers(6, size=(1, 3, 3))
    field = Field(np.float32(start[0]), np.take_along_axis(data, start, 0)[0], down, across, 3)
    for label in range(6):
        best = energies(np.where(moves, label, field.labels)).min()
        field.expand(label, data[label])
        assert energies(field.labels[None])[0] == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("sigmas", [(2, 1), (-1, 2), (1, np.nan), (1, 1e9)])
def test_a_bad_range_is_refused(thesis, sigmas):
    with pytest.raises(DefocalError, match="MIN < MAX"):
        estimate_labels(*thesis.pair, sigmas)
    with pytest.raises(DefocalError, match="MIN < MAX"):
        defocus_by_label(thesis.stored[0], thesis.labels, sigmas)
