"""Looks in files, on the command line and in the Python API."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import defocal
from defocal import DefocalError, Look, read_frame, read_look, write_look
from defocal.look.presets import PRESETS
from defocal.look.settings import SETTINGS

from ..frames import deep_scenes

GEL = np.float32([[(1, 0, 0), (0, 1, 0)], [(0, 0, 1), (1, 1, 1)]])
EVERYTHING = {name: 0.3 for name in SETTINGS} | {"largest_blur": 3, "split_diopter": 0.05}


def test_flags_a_file_and_keywords_give_one_picture(scene, save, apply):
    save("in.exr", scene.channels())
    defocal.write_image("gel.png", np.uint8(255 * GEL))
    look = Look(**EVERYTHING, aperture_image=GEL)
    wanted = defocal.defocus(scene.rgba, scene.depth, scene.lens, look=look)
    assert np.abs(wanted - scene.blurred).mean() > 0.02

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in EVERYTHING.items()]
    apply(f"in.exr -o flags.exr {scene.flags} --aperture-image gel.png", *flags)
    write_look("look.json", replace(look, swirl=-1))
    apply(f"in.exr -o file.exr {scene.flags} --look look.json --swirl 0.3")
    for name in ("flags.exr", "file.exr"):
        assert_allclose(read_frame(name).rgba, wanted, atol=1e-5)
    write_look("look.json", look)
    assert read_look("look.json") == look != replace(look, aperture_image=GEL[::-1])
    frame = read_frame("in.exr")
    assert_allclose(defocal.defocus_frame(frame, scene.lens, look="look.json"), wanted, atol=1e-5)


def test_each_preset_has_a_picture_of_its_own(scene):
    pictures = [defocal.defocus(scene.rgba, scene.depth, scene.lens, look=name) for name in PRESETS]
    assert_array_equal(pictures[0], scene.blurred)
    assert len({picture.tobytes() for picture in pictures}) == len(PRESETS)


def test_a_changed_look_makes_a_sequence_again(scene, save, apply):
    save("in.1.exr", scene.channels())
    line = f"in.#.exr -o out.#.exr {scene.flags} --look look.json"
    for image, written in ((GEL, 1), (GEL, 0), (GEL[::-1], 1)):
        write_look("look.json", Look(aperture_image=image))
        assert f"{written} written" in apply(line).out
    assert "1 written" in apply(f"{line} --tilt 1").out


def test_a_render_region_has_the_look_of_its_place_in_the_frame(scene, save):
    look = Look(cats_eye=1, darkening=1, tilt=20)
    part = {name: plane[:32, 24:] for name, plane in scene.channels().items()}
    save("in.exr", part, dataWindow=((24, 0), (63, 31)), displayWindow=((0, 0), (63, 47)))
    region = defocal.defocus_frame(read_frame("in.exr"), scene.lens, look=look)
    whole = defocal.defocus(scene.rgba, scene.depth, scene.lens, look=look)[:32, 24:]
    assert np.abs(region - whole)[:-8, 12:].mean() < 0.01


def test_a_deep_file_takes_what_one_aperture_can_do_and_names_the_rest(apply, refused):
    deep_scenes.save_deep("deep.exr", deep_scenes.SCENES["hair"])
    line = f"deep.exr -o out.exr {deep_scenes.FLAGS}"
    assert "cats_eye, spherical, fringes" in refused(f"{line} --look vintage")
    shaping = "--tilt 60 --obstruction 0.6 --largest-blur 8 --highlight-boost 1"
    pictures = []
    for flags in ("", shaping, f"{shaping} --depth deep.exr"):  # the last is flattened
        apply(f"{line} {flags}")
        pictures.append(read_frame("out.exr").rgba)
    ideal, deep, flat = pictures
    assert deep_scenes.psnr(deep, flat) > deep_scenes.psnr(ideal, flat) + 4
    apply(f"{line} --look vintage --depth deep.exr")


def test_a_model_that_cannot_follow_a_character_says_so(scene):
    model = defocal.Model(Path(__file__).parents[1] / "stored" / "model-1.onnx")
    with pytest.raises(DefocalError, match=r"model-1.onnx .* cannot follow swirl"):
        defocal.defocus(scene.rgba, scene.depth, scene.lens, look=Look(swirl=1), model=model)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("cats_eye = 1", "not JSON"),
        ("[" * 10**5, "not JSON"),
        (" " * 2**22, "2 MiB"),
        ("[1]", "defocal_look"),
        ({"defocal_look": 2}, "format 2"),
        ({"cat_eye": 1}, "no setting 'cat_eye'"),
        ({"cats_eye": 2}, "cats_eye must be 0 to 1, not 2"),
        ({"tilt": "steep"}, "tilt must be"),
        ({"swirl": float("nan")}, "swirl must be"),
        ({"aperture_image": [[1, 2], [3]]}, "array of numbers"),
        ({"aperture_image": [1, 2]}, "HxW"),
        ({"aperture_image": [[0]]}, "black"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_wrong_look_file_is_refused_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "look.json"
    text = content if isinstance(content, str) else json.dumps({"defocal_look": 1} | content)
    path.write_text(text)
    with pytest.raises(DefocalError, match=f"look.json: .*{cause}"):
        read_look(path)


def test_wrong_flags_are_refused(scene, save, refused):
    save("in.exr", scene.channels())
    line = f"in.exr -o out.exr {scene.flags}"
    assert "--cats-eye must be 0 to 1" in refused(f"{line} --cats-eye 1.5")
    assert "presets are ideal, creamy" in refused(f"{line} --look crreamy")
    defocal.write_image("black.png", np.zeros((4, 4), np.uint8))
    assert "black.png: the aperture image is black" in refused(f"{line} --aperture-image black.png")


def test_a_look_is_written_whole_or_not_at_all(tmp_path, fails_whole):
    path = tmp_path / "look.json"
    fails_whole(path, lambda: write_look(path, PRESETS["vintage"]))
