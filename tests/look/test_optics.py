"""Each setting of a look, against a plain sum over the rays of such a lens."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import defocal
from defocal import Look
from defocal.aperture_views import defocus_views, plan_views
from defocal.api import shipped_model
from defocal.look.bokeh import Bokeh
from defocal.look.field import Field
from defocal.look.swatch import swatches

from .cards import HEIGHT, LENS, SCORED, WIDTH, psnr, shot, truth, wall

_Y, _X = np.mgrid[-1:1:64j, -1:1:64j]
GEL = np.dstack([_X > -0.2, _Y > 0, _X + _Y < 0.3]) * (np.hypot(_X, _Y) < 0.97)[..., None]
CHARACTER = {"cats_eye": 0.6, "spherical": 0.6, "swirl": 0.6, "fringes": 0.6}
CASES = {  # the look, and what differs in the lens
    "cat's eye": (Look(cats_eye=0.8), {}),
    "darkening": (Look(cats_eye=0.8, darkening=1), {}),
    "bright rim": (Look(spherical=1), {}),
    "soft": (Look(spherical=-1), {}),
    "swirl": (Look(swirl=1), {}),
    "fringes": (Look(fringes=1), {}),
    "curvature": (Look(curvature=0.7), {"blades": 3, "rotation": 20}),
    "obstruction": (Look(obstruction=0.6), {}),
    "coloured image": (Look(aperture_image=GEL), {}),
    "tilt": (Look(tilt=50, swing=-20), {}),
    "split": (
        Look(split_diopter=0.33, split_angle=20, split_position=0.2, split_softness=0.25),
        {},
    ),
    "largest blur": (Look(largest_blur=4), {}),
    "sharp zone": (Look(sharp_zone=3), {}),
    "together": (
        Look(**CHARACTER, darkening=0.5, curvature=0.3, obstruction=0.3, tilt=20),
        {"blades": 5, "rotation": 10, "ratio": 1.3, "focus_distance": 2.4},
    ),
}


@pytest.fixture(scope="module")
def views():
    return [shot(at) for at, _ in plan_views(4, LENS, 96, WIDTH, (WIDTH, HEIGHT))]


def blurred(view, look, lens=LENS):
    return defocal.defocus(view.rgba, view.depth, lens, look=look)


@pytest.fixture(scope="module")
def ideal_score(views):
    """What one view loses to hidden surfaces, with no look."""
    return psnr(blurred(views[0], None), truth(Look()))


@pytest.mark.parametrize("name", CASES)
def test_a_look_is_as_right_on_layered_planes_as_the_ideal_lens(views, ideal_score, name):
    look, change = CASES[name]
    lens = replace(LENS, **change)
    true, one = truth(look, lens), blurred(views[0], look, lens)
    assert psnr(one, true) > ideal_score - 2
    assert psnr(one, true) > psnr(blurred(views[0], None, lens), true) + 1.2
    assert one[SCORED][..., :3].sum() == pytest.approx(true.sum(), rel=0.03)
    if name in ("cat's eye", "coloured image", "split", "together"):
        several = defocus_views(shipped_model(), views, lens, WIDTH, look=look)
        assert psnr(several, true) > psnr(one, true) + 2
        assert several[SCORED][..., :3].sum() == pytest.approx(true.sum(), rel=0.005)


@pytest.mark.parametrize("depth", [1.2, 10])
@pytest.mark.parametrize("name", ["darkening", "bright rim", "swirl", "fringes"])
def test_where_nothing_is_hidden_it_is_close_on_each_side_of_focus(name, depth):
    look, cards = CASES[name][0], ((depth, wall),)
    assert psnr(blurred(shot(cards=cards), look), truth(look, cards=cards)) > 38


@pytest.mark.parametrize("depth", [1.2, 10])
def test_boosted_highlights_blur_as_brighter_lights_would(depth):
    """On one plane: a lamp that is hidden cannot be guessed, and a boost doubles that error."""
    look, cards = Look(highlight_boost=1), ((depth, wall),)
    view, true = shot(cards=cards), truth(look, cards=cards)
    assert psnr(blurred(view, look), true) > 38 > psnr(blurred(view, None), true)


def test_at_rest_the_model_runs_as_it_does_alone(views):
    rgba, depth, _ = views[0]
    idle = Look(darkening=1, curvature=1, highlight_threshold=0.1, split_angle=30)
    assert_array_equal(blurred(views[0], idle), shipped_model().defocus(rgba, depth, LENS))


@pytest.mark.parametrize("wider", [1, 3, 9])  # the layers at full size, at half, and wide
def test_next_to_rest_the_picture_is_next_to_the_models_own(views, wider):
    """This also holds `model/character.py` to the second half of the graph."""
    lens = replace(LENS, f_stop=LENS.f_stop / wider, blades=5)
    names = [*CHARACTER, "curvature", "obstruction", "highlight_boost", "tilt", "split_diopter"]
    view = views[0]._replace(rgba=views[0].rgba * np.linspace(0.5, 1, WIDTH, dtype="f4")[:, None])
    nearly = blurred(view, Look(**dict.fromkeys(names, 1e-5)), lens)
    assert_allclose(nearly, blurred(view, None, lens), atol=0.01, rtol=0.01)


def test_with_views_too_the_picture_starts_from_the_ideal_one(views):
    looks = Look(), Look(**dict.fromkeys([*CHARACTER, "tilt"], 1e-5))
    ideal, nearly = (defocus_views(shipped_model(), views, LENS, WIDTH, look=it) for it in looks)
    assert_allclose(nearly, ideal, atol=0.02, rtol=0.02)


def test_the_picture_changes_without_a_jump(views):
    pictures = [
        blurred(views[0], Look(**dict.fromkeys([*CHARACTER, "obstruction", "darkening"], amount)))
        for amount in np.linspace(0, 0.9, 7)
    ]
    steps = np.abs(np.diff(pictures, axis=0)).mean(axis=(1, 2, 3))
    assert np.abs(np.log(steps[1:] / steps[:-1])).max() < np.log(1.7)


def test_what_is_flat_stays_flat_and_what_is_in_focus_stays_sharp(views):
    look, view = Look(**CHARACTER, aperture_image=GEL), views[0]
    flat = view._replace(rgba=np.full_like(view.rgba, (0.2, 0.5, 0.7, 1)))
    assert_allclose(blurred(flat, look), flat.rgba, rtol=1e-3)
    in_focus = view._replace(depth=np.full_like(view.depth, LENS.focus_distance))
    assert_allclose(blurred(in_focus, replace(look, highlight_boost=4)), view.rgba, atol=1e-4)


def lamp(level, radius, look):
    image = np.zeros((180, 240, 3), np.float32)
    image[39:41, 179:181] = level
    return defocal.defocus(image, radius=np.full((180, 240), radius), look=look)


def test_a_cats_eye_keeps_a_lights_energy_and_leaves_no_trace_of_the_circle():
    light = lamp(1000, 16, Look(cats_eye=1, swirl=0.3, spherical=0.5))
    # The bokeh's middle moves inwards by 0.6 radii in a corner, 150 px away, so the scene shrinks.
    assert light[..., 1].sum() == pytest.approx(4000 * (1 - 0.6 * 16 / 150) ** 2, rel=0.02)
    y, x = np.mgrid[:180, :240]
    assert light[0.83 * (x - 180) - 0.55 * (y - 40) > 11].max() < 1e-4 * light.max()


def test_a_boost_brightens_only_blurred_highlights():
    look = Look(highlight_boost=3)
    gains = [lamp(level, 8, look).sum() / (12 * level) for level in (0.79, 0.9, 1)]
    assert gains == pytest.approx([1, 2**1.5, 8], rel=0.01)
    assert lamp(1, 1, look).sum() == pytest.approx(12, rel=0.01)


def test_a_bad_pixel_does_not_spread(views):
    rgba = views[0].rgba.copy()
    rgba[20, 20], rgba[60, 100, 1] = np.nan, np.inf
    look = Look(**CHARACTER, highlight_boost=1)
    assert_allclose(blurred(views[0]._replace(rgba=rgba), look), blurred(views[0], look), atol=0.2)


@pytest.mark.parametrize("ortho_width", [None, 3])
def test_the_pixel_to_focus_on_is_sharp_on_any_focus_plane(ortho_width):
    image = np.zeros((60, 80, 3), np.float32)
    image[10, 60] = 1
    lens = replace(LENS, ortho_width=ortho_width, f_stop=0.1 if ortho_width is None else 0.5)
    look, depth = Look(tilt=40, swing=10, split_diopter=0.1), np.full((60, 80), 3.0)
    assert defocal.defocus(image, depth, lens, look=look, focus_at=(60, 10)).max() > 0.9
    assert defocal.defocus(image, depth, replace(lens, focus_distance=3), look=look).max() < 0.7
    with pytest.raises(defocal.DefocalError, match="no focus distance"):
        defocal.defocus(image, depth, lens, look=Look(tilt=89), focus_at=(60, 10))


def test_the_panels_pictures_show_the_look():
    bokeh = Bokeh(Look(cats_eye=1, fringes=1), LENS.aperture, Field.around((90, 160), 160, 1))
    centre, corner = swatches(bokeh, 65) > 0.02
    assert centre[..., 1].mean() == pytest.approx(np.pi / 4 * 0.78**2, rel=0.08)
    assert centre[..., 0].sum() / centre[..., 1].sum() == pytest.approx(0.84**2, rel=0.05)
    assert corner[..., 1].sum() / centre[..., 1].sum() == pytest.approx(0.29, abs=0.03)
    assert not corner[:28, 37:].any()  # the barrel cuts off the side away from the middle
