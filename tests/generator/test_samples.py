"""What a sample's files hold."""

import json

import numpy as np
import OpenEXR
import pytest
from PIL import Image

from defocal.cli import main
from defocal.dataset import read_pairs
from defocal.depth.gaussian import defocus_by_label, gaussian_blur
from defocal.frames import read_frame
from defocal.lens import Lens
from defocal_generator.scenes.families import FAMILIES


def test_files_record_their_lens_and_hold_float_depth(reference):
    pairs = read_pairs(reference)
    assert [pair.name for pair in pairs[:3]] == ["000000-0", "000000-1", "000001-0"]
    assert len({pair.lens for pair in pairs}) == 8
    pinhole, truth = read_frame(pairs[0].pinhole), read_frame(pairs[1].truth)
    assert (pinhole.lens, pinhole.defocused) == (pairs[0].lens, False)
    assert (truth.lens, truth.defocused) == (pairs[1].lens, True)
    channels = OpenEXR.File(str(pairs[0].pinhole), separate_channels=True).channels()
    assert set(channels) == set("RGBAZ")
    assert channels["Z"].pixels.dtype == np.float32


def test_focal_stack_is_sharp_where_each_lens_says(generate, tmp_path):
    flags = "--count 1 --size 96x64 --samples 48 --pinhole-samples 48 --families tabletop --seed 2"
    assert generate(tmp_path, *flags.split(), "--focal-stack", "--lenses", 3, "--mist") == 0
    pairs = read_pairs(tmp_path)
    assert len({pair.lens.f_stop for pair in pairs}) == 1
    steps = np.diff([1 / pair.lens.focus_distance for pair in pairs])
    assert steps[0] < 0
    np.testing.assert_allclose(steps[0], steps[1])
    pinhole = read_frame(pairs[0].pinhole)
    sigmas = [abs(pair.lens.blur_radius(pinhole.depth, 96)) / 2 + 0.1 for pair in pairs]
    guesses = [gaussian_blur(pinhole.rgba, sigma) for sigma in sigmas]
    for number, pair in enumerate(pairs):
        truth = read_frame(pair.truth).rgba
        assert np.argmin([abs(guess - truth).mean() for guess in guesses]) == number
        np.testing.assert_allclose(truth.mean(), pinhole.rgba.mean(), rtol=0.05)

    # Mist is distance along the ray, so matching it shows that Z is planar.
    record = json.loads((tmp_path / "000000/scene.json").read_text())
    mist = OpenEXR.File(str(pairs[0].pinhole)).channels()["mist"].pixels * record["mist_range"]
    y, x = np.mgrid[-31.5:32, -47.5:48] * 36 / 96 / record["focal_length"]
    ratio = mist / (pinhole.depth * np.sqrt(1 + x**2 + y**2))
    assert abs(np.median(ratio[-16:, :16]) - 1) < 0.005


def test_the_blur_can_be_given_a_range(generate, tmp_path):
    assert (
        generate(tmp_path, "--count", 2, "--lenses", 1, "--size", "64x48", "--radius", 40, 50) == 0
    )
    for pair in read_pairs(tmp_path):
        radius = pair.lens.blur_radius(read_frame(pair.pinhole).depth, 64)
        assert 39 < np.quantile(abs(radius), 0.995) < 51


def test_every_family_renders_lit_and_inspects(generate, tmp_path):
    flags = "--count 9 --seed 1589 --lenses 1 --samples 1 --pinhole-samples 1 --shading lit"
    assert generate(tmp_path, *flags.split()) == 0
    pairs = read_pairs(tmp_path)
    assert {pair.family for pair in pairs} == set(FAMILIES)
    for pair in pairs:
        rgba = read_frame(pair.truth).rgba
        assert 0.02 < rgba[..., :3].clip(0, 1).sum() / 3 / rgba[..., 3].sum() < 0.8
    assert main(["inspect", str(tmp_path)]) == 0


def test_holmstrom_has_its_lens_with_near_and_far_blur(generate, tmp_path):
    assert generate(tmp_path, "--preset", "holmstrom", "--count", 2) == 0
    for pair in read_pairs(tmp_path):
        assert pair.lens == Lens(40, 1.4, 2.5)
        radius = pair.lens.blur_radius(read_frame(pair.pinhole).depth, 1920)
        assert radius.min() < -10
        assert radius.max() > 4


def test_frames_of_one_set_share_its_things_whatever_their_order(generate, contents, tmp_path):
    flags = "--sets", 2, "--lenses", 1, "--count", 33, "--size", "16x16", "--samples", 1
    assert generate(tmp_path / "in turn", *flags, "--shard", "0/16") == 0
    assert generate(tmp_path / "alone", *flags, "--shard", "32/33") == 0
    assert contents(tmp_path / "alone").items() <= contents(tmp_path / "in turn").items()
    first, other, again = (
        json.loads((tmp_path / f"in turn/{index:06}/scene.json").read_text())
        for index in (0, 16, 32)
    )
    assert first["focal_length"] == again["focal_length"] != other["focal_length"]
    assert first["camera_to_world"] != again["camera_to_world"]


@pytest.mark.slow
def test_eevee_gives_holmstrom_a_truth_without_noise(generate, tmp_path, monkeypatch):
    monkeypatch.setenv("EGL_PLATFORM", "surfaceless")
    flags = "--preset holmstrom-eevee --count 2 --shard 1/2 --size 320x180"
    flags += " --samples 2 --pinhole-samples 2"
    assert generate(tmp_path, *flags.split()) == 0
    (pair,) = read_pairs(tmp_path)
    sharp, truth = (
        read_frame(path).rgba[..., :3].clip(0, 1) for path in (pair.pinhole, pair.truth)
    )
    assert pair.lens == Lens(40, 1.4, 2.5)
    assert truth.mean() == pytest.approx(sharp.mean(), rel=0.2)
    # Cycles' two samples would be rougher than the sharp picture.
    assert np.abs(np.diff(truth, axis=0)).mean() < 0.95 * np.abs(np.diff(sharp, axis=0)).mean()


def test_chowdhury_gaussian_and_lens(generate, tmp_path):
    def pictures(blur):
        flags = "--preset", "chowdhury", "--count", 1, "--blur", blur, "--samples", 32
        assert generate(tmp_path / blur, *flags) == 0
        assert main(["inspect", str(tmp_path / blur)]) == 0
        names = "sharp", "labels", "defocused"
        return [np.array(Image.open(tmp_path / blur / f"000000/{name}.png")) for name in names]

    sharp, labels, defocused = pictures("gaussian")
    assert (labels.dtype, labels.shape, labels.max()) == (np.uint8, (32, 48), 255)
    np.testing.assert_array_equal(defocused, defocus_by_label(sharp, labels))

    same_sharp, _, through_lens = pictures("lens")
    np.testing.assert_array_equal(same_sharp, sharp)
    assert (
        abs(through_lens - defocused.astype(int)).mean() < abs(sharp - defocused.astype(int)).mean()
    )
    (pair,) = read_pairs(tmp_path / "lens")
    radius = pair.lens.blur_radius(read_frame(pair.pinhole).depth, 48)
    np.testing.assert_allclose(radius, 5.76 * (1 - labels / 255), atol=0.02)


def test_saved_blend_renders_the_truth_again(generate, blender, tmp_path):
    assert generate(tmp_path, "--count", 1, "--lenses", 1, "--save-blend") == 0
    blender(
        "bpy.ops.wm.open_mainfile(filepath=os.path.abspath('000000/scene.blend'))\n"
        "bpy.ops.render.render()\n"
        "bpy.data.images['Render Result'].save_render(os.path.abspath('again.exr'))",
        tmp_path,
    )
    gain = json.loads((tmp_path / "000000/scene.json").read_text())["exposure"]
    again, truth = (read_frame(tmp_path / f).rgba for f in ("again.exr", "000000/truth-0.exr"))
    np.testing.assert_allclose(again[..., :3] * gain, truth[..., :3], rtol=0.01, atol=1e-3)


def test_denoise_smooths_the_same_scene(generate, reference, tmp_path):
    assert generate(tmp_path, "--count", 1, "--denoise") == 0
    raw, denoised = (read_pairs(folder)[0] for folder in (reference, tmp_path))
    assert raw.lens == denoised.lens
    grain = [abs(np.diff(read_frame(p.truth).rgba, axis=1)).mean() for p in (raw, denoised)]
    assert grain[1] < 0.8 * grain[0]
