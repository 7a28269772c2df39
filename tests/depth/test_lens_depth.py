"""Metric depth from a thin lens's blur."""

from dataclasses import replace

import numpy as np
import pytest

from defocal import DefocalError, Lens, defocus, estimate_depth


def radii(scene, **options):
    found = estimate_depth(scene.sharp, scene.blurred, scene.lens, **options)
    return [float(np.median(found.radius[part])) for part in (scene.card, scene.wall)]


@pytest.mark.parametrize("method", ["net", "graphcut"])
@pytest.mark.parametrize(("front", "back"), [(0, 6), (-6, 0)])
def test_occlusion_tells_the_side(card, method, front, back):
    assert radii(card(front, back), method=method) == pytest.approx([front, back], abs=0.7)


@pytest.mark.parametrize(("side", "sign"), [("near", -1), ("far", 1)])
def test_the_side_can_be_given(card, side, sign):
    assert radii(card(3, 7), side=side) == pytest.approx([3 * sign, 7 * sign], abs=0.5)


def test_more_blur_than_the_skys_is_near(card):
    scene = card(-9, -6, Lens(focal_length=50, f_stop=0.8, focus_distance=2))
    assert radii(scene) == pytest.approx([-9, -6], abs=0.7)


@pytest.mark.parametrize(
    "lens",
    [
        Lens(50, 0.2, 2, blades=6, rotation=20, ratio=1.6),
        Lens(50, 0.2, 2, blades=5),
        Lens(50, 4, 2, ortho_width=1.5),
    ],
)
def test_depth_is_metric(texture, lens):
    sharp = texture(4)
    blurred = defocus(sharp, np.full(sharp.shape[:2], 3.0), lens)
    found = estimate_depth(sharp, blurred, lens, side="far")
    assert np.median(found.depth) == pytest.approx(3, rel=0.05)
    assert lens.blur_radius(found.depth, sharp.shape[1]) == pytest.approx(found.radius, abs=0.01)


def test_wide_pixels(texture):
    sharp, lens = texture(4), Lens(50, 0.2, 2)
    blurred = defocus(sharp, np.full(sharp.shape[:2], 3.0), lens, pixel_aspect=2)
    found = estimate_depth(sharp, blurred, lens, side="far", pixel_aspect=2)
    assert np.median(found.depth) == pytest.approx(3, rel=0.05)


def test_focus_at_infinity(texture):
    sharp, lens = texture(4), Lens(50, 0.4, np.inf)
    found = estimate_depth(sharp, defocus(sharp, np.full(sharp.shape[:2], 3.0), lens), lens)
    assert np.median(found.depth) == pytest.approx(3, rel=0.1)


def test_a_blur_past_the_ladder_is_found_on_a_reduced_picture(card):
    scene = card(0, 8)
    sharp, blurred = (p.repeat(5, 0).repeat(5, 1)[:-1, :-2] for p in (scene.sharp, scene.blurred))
    radius = estimate_depth(sharp, blurred, scene.lens).radius
    assert radius.shape == sharp.shape[:2]
    assert np.median(radius[:, :120]) == pytest.approx(40, rel=0.1)
    assert abs(np.median(radius[180:, 240:400])) < 2


def test_exposure_noise_and_broken_pixels(card):
    scene, random = card(0, 6), np.random.default_rng(0)
    scene.sharp = 300 * (scene.sharp + random.normal(0, 0.005, scene.sharp.shape))
    scene.blurred = (scene.blurred + random.normal(0, 0.005, scene.sharp.shape)) * (0.4, 0.5, 0.6)
    scene.sharp[5, 5], scene.blurred[50, 60], scene.blurred[9, 9] = np.nan, np.inf, -1
    assert radii(scene) == pytest.approx([0, 6], abs=0.8)


def test_confidence_is_low_where_there_is_no_texture(texture):
    sharp, lens = texture(5), Lens(50, 0.2, 2)
    sharp[:, 48:] = 0.3
    blurred = defocus(sharp, np.full(sharp.shape[:2], 3.0), lens)
    confidence = estimate_depth(sharp, blurred, lens, side="far").confidence
    assert confidence.min() >= 0 and confidence.max() <= 1
    assert confidence[:, 96:].mean() < confidence[:, :32].mean() - 0.1


@pytest.mark.parametrize("method", ["net", "graphcut"])
def test_two_flat_pictures_give_finite_depth(method):
    flat = np.full((17, 19, 3), 0.2)
    found = estimate_depth(flat, 2 * flat, Lens(50, 2, 2), method=method)
    assert (found.depth > 0).all() and np.isfinite([found.depth, found.confidence]).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: {"blurred": s.blurred[:, :-1]}, "128x96 but the blurred one is 127x96"),
        (lambda s: {"blurred": s.sharp.copy()}, "identical"),
        (lambda s: {"sharp": s.blurred, "blurred": s.sharp}, "sharp picture first"),
        (lambda s: {"blurred": 0 * s.sharp}, "all black"),
        (lambda s: {"sharp": s.sharp[..., 0]}, "HxWx3"),
        (lambda s: {"sharp": s.sharp.astype(np.uint8)}, "floats"),
        (lambda s: {"sharp": s.sharp[:8]}, "under 16 pixels"),
        (lambda s: {"sharp": np.broadcast_to(0.5, (20000, 20000, 3))}, "past the limit"),
        (lambda s: {"method": "cuts"}, "net, graphcut"),
        (lambda s: {"side": "far", "lens": replace(s.lens, focus_distance=np.inf)}, "infinity"),
    ],
)
def test_refusals(card, change, cause):
    scene = card(0, 2)
    arguments = {"sharp": scene.sharp, "blurred": scene.blurred, "lens": scene.lens}
    with pytest.raises(DefocalError, match=cause):
        estimate_depth(**arguments | change(scene))
