"""Views across the aperture, against a plain sum over the lens of a scene made of cards."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import defocal
from defocal.aperture_views import defocus_views, plan_views
from defocal.api import shipped_model
from defocal.frames.aperture_views import view_parts, views_in, write_views
from defocal.images.files import read_parts, write_parts
from defocal.images.parts import Window
from defocal.optics.aperture import aperture_extent, aperture_image
from defocal.optics.noise import unbiased
from defocal.optics.viewpoints import ApertureView, Viewpoint

WIDTH, HEIGHT = 96, 64
WHOLE = Window(0, 0, WIDTH, HEIGHT)
LENS = defocal.Lens(50, 0.3, 2)  # the bars are blurred by 5.6 px, and the wall by 4.4


def bars(x, y):
    return np.abs((x + 0.2 * y) % 19 - 9) < 2.5, np.dstack([0.5 + 0 * x, 0.1 + 0 * x, 0.05 + 0 * x])


def subject(x, y):
    waves = [0.4 + 0.3 * np.sin(a * x + b * y) for a, b in ((1.1, 0.3), (0.7, -0.9), (0.2, 0.8))]
    return np.hypot(x + 10, y) < 22, np.dstack(waves)


def wall(x, y):
    lamp = 12 * np.exp(-((x - WIDTH / 2 - 3) ** 2 + y**2) / 2)  # just outside the frame
    waves = [0.25 + 0.2 * np.sin(a * x + b * y) + lamp for a, b in ((0.4, 0), (0, 0.3), (0.2, 0.2))]
    return np.ones_like(x, bool), np.dstack(waves)


CARDS = ((10, wall), (2, subject), (1, bars))


def shot(at, lens=LENS, fine=3):
    """A pinhole picture of the cards, by geometry alone."""
    y, x = (np.mgrid[: HEIGHT * fine, : WIDTH * fine] + 0.5) / fine
    x, y = (x - WIDTH / 2) / at.zoom, (y - HEIGHT / 2) / at.zoom
    rgba, depth = np.ones((*x.shape, 4), np.float32), np.zeros(x.shape, np.float32)
    for z, card in CARDS:
        lean = (z / at.focus - 1) if lens.ortho_width else (1 / at.focus - 1 / z)
        moved = WIDTH * at.magnification * lean
        covered, colour = card(x - at.place[0] * moved, y + at.place[1] * moved)
        rgba[covered, :3], depth[covered] = colour[covered], z
    rgba = rgba.reshape(HEIGHT, fine, WIDTH, fine, 4).mean(axis=(1, 3))
    return ApertureView(rgba, depth[fine // 2 :: fine, fine // 2 :: fine], at)


def rendered(count, lens=LENS):
    return [shot(at, lens) for at, _ in plan_views(count, lens, 96, WIDTH, (WIDTH, HEIGHT))]


def through(lens):
    light = aperture_image(lens.aperture).reshape(16, 8, 16, 8).mean(axis=(1, 3))
    side = (np.arange(16) - 7.5) / 8 * lens.aperture_radius * aperture_extent(lens.aperture)
    at = Viewpoint(focus=lens.focus_distance, magnification=lens.magnification)
    return (
        sum(
            light[row, column] * shot(replace(at, place=(side[column], -side[row])), lens, 2).rgba
            for row, column in np.argwhere(light > 0)
        )
        / light.sum()
    )


def blurred(views, lens=LENS, **more):
    return defocus_views(shipped_model(), views, lens, WIDTH, **more)


def psnr(picture, truth):
    shown = [np.sqrt(each[..., :3].clip(0, 1)) for each in (picture, truth)]
    return -10 * np.log10(np.mean((shown[0] - shown[1]) ** 2))


@pytest.fixture(scope="module")
def views():
    return rendered(4)


@pytest.mark.parametrize(
    ("change", "gain"),
    [
        ({}, 4),
        ({"focus_distance": 1}, 3),
        ({"focus_distance": 4}, 1.5),
        ({"f_stop": 0.21}, 3),
        ({"f_stop": 0.6}, 0),
        ({"f_stop": 2.4}, -0.1),
        ({"blades": 3, "rotation": 20}, 2),
        ({"ratio": 2}, 1),
    ],
)
def test_views_beat_one_view_under_any_lens(views, change, gain):
    lens = replace(LENS, **change)
    truth = through(lens)
    assert psnr(blurred(views, lens), truth) > psnr(blurred(views[:1], lens), truth) + gain


@pytest.mark.parametrize(("f_stop", "mask"), [(30, 1), (0.3, 0)])
def test_where_only_the_central_view_is_used_it_has_the_others_samples(views, f_stop, mask):
    random, lens = np.random.default_rng(0), replace(LENS, f_stop=f_stop)
    grains = (random.normal(0, 0.02, (HEIGHT, WIDTH, 4)) * (1, 1, 1, 0) for _ in views)
    noisy = [v._replace(rgba=np.float32(v.rgba + n)) for v, n in zip(views, grains, strict=True)]
    picture = blurred(noisy, lens, radius=mask * lens.blur_radius(views[0].depth, WIDTH))
    assert psnr(picture, views[0].rgba) > psnr(noisy[0].rgba, views[0].rgba) + 0.5


def test_more_views_come_closer():
    truth = through(LENS)
    scores = [psnr(blurred(rendered(count)), truth) for count in (1, 2, 4, 9)]
    assert (np.diff(scores) > 0.5).all()


def test_an_orthographic_camera_is_refocused():
    planned = defocal.Lens(50, 3, 2, ortho_width=6)
    lens, views = replace(planned, focus_distance=3), rendered(4, planned)
    truth = through(lens)
    assert psnr(blurred(views, lens), truth) > psnr(blurred(views[:1], lens), truth) + 2


def test_a_light_outside_the_frame_reaches_it(monkeypatch):
    monkeypatch.setitem(globals(), "CARDS", CARDS[:1])
    views = rendered(4)
    edge = np.s_[HEIGHT // 2 - 6 : HEIGHT // 2 + 6, -4:, 2]
    lens = replace(LENS, focus_distance=1)
    wanted = through(lens)[edge].mean()
    several, one = (blurred(each, lens)[edge].mean() for each in (views, views[:1]))
    assert abs(several - wanted) < 0.2 * (wanted - one)


@pytest.mark.parametrize("focus", [2, 1.4, 7])
def test_what_is_in_focus_stays_sharp(monkeypatch, focus):
    monkeypatch.setitem(globals(), "CARDS", ((focus, lambda x, y: (x == x, subject(x, y)[1])),))
    views = rendered(4)
    difference = blurred(views, replace(LENS, focus_distance=focus)) - views[0].rgba
    assert np.abs(difference[6:-6, 6:-6]).max() < 0.01


def test_a_mask_keeps_its_part_sharp_and_the_rest_keeps_the_views(views):
    radius = LENS.blur_radius(views[0].depth, WIDTH)
    radius[:, :24] = 0
    picture = blurred(views, radius=radius)
    inside = np.s_[6:-6, :14]  # at the edge, the wide view adds light from beyond the frame
    np.testing.assert_allclose(
        picture[inside], blurred(views[:1], radius=radius)[inside], atol=0.01
    )
    np.testing.assert_allclose(picture[:, 56:], blurred(views)[:, 56:], atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 4, 16])
@pytest.mark.parametrize("samples", [1, 3, 16, 97])
def test_the_samples_are_shared_out(count, samples):
    plan = plan_views(count, LENS, samples, WIDTH, (WIDTH, HEIGHT))
    assert sum(share for _, share in plan) == samples
    assert min(share for _, share in plan) >= 1
    assert (plan[0][0].place, plan[0][0].zoom) == ((0, 0), 1)
    assert len({at for at, _ in plan}) == len(plan)


def test_a_denoisers_bias_is_taken_out_and_its_noise_is_not_put_back():
    truth = np.full((HEIGHT, WIDTH, 4), 0.5, np.float32)
    noisy = truth * np.random.default_rng(0).gamma(100, 0.01, truth.shape).astype(np.float32)
    result = unbiased(0.9 * truth, noisy)[..., :3]
    assert result.mean() > 0.48
    assert result.std() < 0.2 * noisy.std()


def test_a_file_of_views_is_refocused_by_the_command_and_the_api(views, apply):
    write_views(Path("views.exr"), views, LENS, WHOLE, WHOLE)
    lens = replace(LENS, focus_distance=1)
    wanted = blurred(views, lens)
    np.testing.assert_allclose(
        defocal.defocus_frame(defocal.read_frame("views.exr"), lens), wanted, atol=2e-3
    )
    apply("views.exr --focus-distance 1 -o out.exr")
    result = defocal.read_frame("out.exr")
    np.testing.assert_allclose(result.rgba, wanted, atol=2e-3)
    assert result.defocused
    assert (len(result.parts), views_in(Path("out.exr"))) == (1, [])


@pytest.mark.parametrize("layered", [False, True])
def test_another_writer_may_name_every_part(views, layered, tmp_path):
    parts = view_parts(views, LENS, WHOLE, WHOLE, first_name="view0")
    if not layered:
        plain = (dict(zip("RGBAZ", part.channels.values(), strict=True)) for part in parts)
        parts = [replace(part, channels=each) for part, each in zip(parts, plain, strict=True)]
    write_parts(tmp_path / "views.exr", parts)
    result = defocal.defocus_frame(defocal.read_frame(tmp_path / "views.exr"))
    np.testing.assert_allclose(result, blurred(views), atol=2e-3)


def test_the_stored_file_still_opens(views):
    stored = views_in(Path(__file__).parents[1] / "stored" / "views-1.exr")
    assert psnr(blurred(stored), through(LENS)) > psnr(blurred(views[:1]), through(LENS)) + 4


@pytest.mark.parametrize(
    ("part", "attribute", "value", "cause"),
    [
        (0, "defocalViewsVersion", 2, "format 2"),
        (0, "defocalViewPlace", np.ones(2, np.float32), "first aperture view"),
        (1, "defocalViewFocus", None, "'view1'.*no attribute 'defocalViewFocus'"),
        (2, "defocalViewPlace", "left", "two numbers"),
        (2, "defocalViewFocus", float("nan"), "focus above 0"),
        (3, "defocalViewZoom", 0.5, "only one"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(views, tmp_path, part, attribute, value, cause):
    parts = view_parts(views, LENS, WHOLE, WHOLE)
    parts[part].header[attribute] = value
    if value is None:
        del parts[part].header[attribute]
    write_parts(tmp_path / "views.exr", parts)
    assert len(read_parts(tmp_path / "views.exr")) == 6
    with pytest.raises(defocal.DefocalError, match=cause):
        defocal.read_frame(tmp_path / "views.exr")
