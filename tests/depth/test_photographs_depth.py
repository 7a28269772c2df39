"""Depth from pictures with a real camera's flaws, which are made here with Pillow."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from defocal import DefocalError, Lens, estimate_depth, read_frame
from defocal.cli import main
from defocal.depth import tiled
from defocal.depth.align import find_alignment
from defocal.depth.clues import WIDE, clues
from defocal.depth.ladder import Blur, radius_at
from defocal.depth.shots import registered
from defocal.images.encoding import linear_to_srgb, srgb_to_linear, to_float, to_stored

HEIGHT, WIDTH = 192, 256
LENS = Lens(focal_length=50, f_stop=0.5, focus_distance=2)  # the sky's radius is 8.9 px
NARROW = replace(LENS, f_stop=1.5)
CARD, WALL = np.s_[80:170, 110:150], np.s_[20:170, 20:56]


def radius_of(depth, lens=LENS):
    return float(lens.blur_radius(np.array([depth], "f4"), WIDTH)[0])


@pytest.fixture(scope="module")
def seen(texture, disc):
    """A card before a wall, each at a depth, through a lens."""
    cover = np.zeros((HEIGHT, WIDTH, 1), np.float32)
    cover[56:, 88:172] = 1
    card, wall = (
        texture(seed, HEIGHT, WIDTH, tint)
        for seed, tint in enumerate([(0.4, 0.2, 0.1), (0.1, 0.2, 0.25)])
    )

    def through(lens, front=2, back=4, wall=wall, cover=cover):
        near, far = (abs(radius_of(depth, lens)) for depth in (front, back))
        return disc(card * cover, near) + (1 - disc(cover, near)) * disc(wall, far)

    through.wall, through.cover = wall, cover
    return through


def moved(plane, shift=(0, 0), degrees=0.0, zoom=1.0):
    """The plane, and the matrix from a pixel's old (x, y, 1) to its new place."""
    cos, sin = zoom * np.cos(np.radians(degrees)), zoom * np.sin(np.radians(degrees))
    matrix, centre = (
        np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]),
        np.array([WIDTH, HEIGHT]) / 2,
    )
    matrix[:2, 2] = centre + shift - matrix[:2, :2] @ centre
    back = np.linalg.inv(matrix)
    back[:2, 2] += 64  # Pillow counts from a pixel's corner, and fills with black beyond the margin
    image = Image.fromarray(np.pad(plane, 64, "reflect"))
    image = image.transform((WIDTH, HEIGHT), Image.AFFINE, back[:2].ravel(), Image.BICUBIC)
    matrix[:2, 2] += matrix[:2, :2].sum(1) / 2 - 0.5
    return np.asarray(image), matrix


def jpeg(light, exif=None, hand_held=False):
    """A file's bytes, with a contrasty tone curve and noise; if `hand_held`, with every flaw."""
    if hand_held:
        light = np.dstack([moved(light[..., c], (5.3, -3.6), 1.5, 1.02)[0] for c in range(3)])
        y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
        light = light * (1 - 0.18 * (x * x + y * y))[..., None] * (1.4, 1.25, 1.1)
    tone = linear_to_srgb(light.clip(0, 1))
    tone += 0.3 * (tone * tone * (3 - 2 * tone) - tone)
    tone += np.random.default_rng(int(hand_held)).normal(0, 1.5 / 255, tone.shape)
    file = io.BytesIO()
    Image.fromarray(to_stored(tone, np.uint8)).save(file, "JPEG", quality=88, exif=exif or b"")
    return file.getvalue()


def photo(light, hand_held=False):
    stored = np.asarray(Image.open(io.BytesIO(jpeg(light, None, hand_held))))
    return srgb_to_linear(to_float(stored))


def medians(plane):
    return [float(np.median(plane[part])) for part in (CARD, WALL)]


@pytest.mark.parametrize(
    "motion", [((0, 0), 0, 1), ((5.7, -2.3), 0, 1), ((3, 1), 1, 1.01), ((-31, 17), 6, 0.95)]
)
def test_alignment_is_to_a_fraction_of_a_pixel(seen, motion):
    other, truth = moved(0.6 * seen(LENS, back=3)[..., 1], *motion)
    found = find_alignment(np.ascontiguousarray(seen(NARROW)[..., 1]), other).homography
    points = np.array([[50, 200, 50, 200], [40, 40, 150, 150], [1, 1, 1, 1]])
    places = found @ points
    assert places / places[2] == pytest.approx(truth @ points, abs=0.25)


def test_a_hand_held_pair(seen):
    found = estimate_depth(photo(seen(NARROW)), photo(seen(LENS), True), LENS, sharp_lens=NARROW)
    assert medians(found.radius) == pytest.approx([0, radius_of(4)], abs=0.6)
    truth = np.where(seen.cover[..., 0] > 0, 0, radius_of(4))
    sure = found.confidence > 0.7
    assert sure.mean() > 0.2
    assert (np.abs(found.radius - truth) < 1)[sure].mean() > 0.9
    assert found.confidence[:, -3:].max() < 0.1, "the second picture does not show this strip"
    assert np.median(found.radius[:, -3:]) == pytest.approx(radius_of(4), abs=1)


def test_the_sharp_pictures_own_blur_is_allowed_for(seen):
    """Before the network, which has learnt to expect some blur even in a supposed pinhole."""
    pair = [np.float32(seen(replace(LENS, f_stop=f_stop), back=3)) for f_stop in (0.8, 0.5)]

    def size(scale):
        found = clues(pair, [Blur(scale), Blur()], radius_of(np.inf))
        return medians(radius_at(found.planes[WIDE]).repeat(found.side, 0).repeat(found.side, 1))[1]

    assert size(0.5 / 0.8) == pytest.approx(radius_of(3), abs=0.3)
    assert size(0) < size(0.5 / 0.8) - 0.1


@pytest.mark.parametrize("depth", [1.5, 3])
@pytest.mark.parametrize("count", [2, 3])
def test_a_second_focus_settles_the_side_of_a_flat_wall(seen, disc, depth, count):
    lenses = [replace(LENS, focus_distance=2.6), LENS, replace(LENS, focus_distance=1.7)][:count]
    shots = [photo(disc(seen.wall, abs(radius_of(depth, each))), each is LENS) for each in lenses]
    more = list(zip(shots[2:], lenses[2:], strict=True))
    found = estimate_depth(*shots[:2], LENS, sharp_lens=lenses[0], more=more)
    assert np.median(found.depth) == pytest.approx(depth, rel=0.08)
    assert np.median(found.confidence) > 0.6


@pytest.mark.parametrize("is_photo", [False, True])
def test_a_flat_wall_is_sure_only_if_its_side_is_given(seen, disc, is_photo):
    pair = seen.wall, disc(seen.wall, 3)
    if is_photo:
        pair = photo(pair[0]), photo(pair[1], True)
    assert np.quantile(estimate_depth(*pair, LENS).confidence, 0.99) < 0.6
    assert np.median(estimate_depth(*pair, LENS, side="far").confidence) > 0.7


@pytest.mark.parametrize("is_photo", [False, True])
def test_what_moved_has_low_confidence(seen, is_photo):
    wall = seen.wall.copy()
    wall[30:90, 10:70] = seen.wall[40:100, 25:85]
    pair = seen(replace(LENS, f_stop=100), back=3), seen(LENS, back=3, wall=wall)
    if is_photo:
        pair = photo(pair[0]), photo(pair[1], True)
    confidence = estimate_depth(*pair, LENS, side="far").confidence
    assert np.quantile(confidence[40:80, 20:60], 0.9) < 0.4
    assert np.median(confidence[120:170, 20:60]) > 0.7


def test_a_plain_patch_takes_the_depth_of_its_wall(seen):
    wall = seen.wall.copy()
    wall[20:130, 12:72] = wall.mean((0, 1))
    pair = photo(seen(NARROW, wall=wall)), photo(seen(LENS, wall=wall), True)
    patch = estimate_depth(*pair, LENS, sharp_lens=NARROW).radius[35:115, 27:57]
    assert patch == pytest.approx(radius_of(4), abs=0.9)
    assert max(np.abs(np.diff(patch, axis=axis)).max() for axis in (0, 1)) < 0.1


def test_a_step_in_depth_lies_on_the_pictures_edge(seen):
    pair = photo(seen(NARROW)), photo(seen(LENS), True)
    across = np.median(estimate_depth(*pair, LENS, sharp_lens=NARROW).radius[80:170], axis=0)
    wall, card = across[82:86], across[91:95]  # the card begins at 88
    assert wall.min() - card.max() > 0.7 * radius_of(4)


def test_a_very_wide_blur_is_not_taken_for_another_view(seen, disc):
    picture = np.float32(seen(NARROW))
    shots = registered([picture, np.float32(disc(picture, 0.11 * WIDTH))])
    assert find_alignment(*(each[..., 1].copy() for each in shots.pictures)).likeness < 0.5
    assert shots.covered.mean() > 0.9


def test_tiles_of_a_lens_pair_meet_without_a_step(disc, monkeypatch):
    random = np.random.default_rng(0)
    sharp = 0.3 + 0.004 * random.standard_normal((96, WIDTH, 3))
    sharp[::40] = sharp[:, 20::100] = 0.05
    blurred = disc(sharp, 2) * np.linspace(0.97, 1.03, WIDTH)[:, None]
    blurred += 0.004 * random.standard_normal(sharp.shape)
    monkeypatch.setattr(tiled, "TILE", WIDTH // 2)
    steps = np.abs(np.diff(estimate_depth(sharp, blurred, LENS, side="far").radius)).mean(0)
    assert steps[WIDTH // 2 - 1] < 2 * np.median(steps[WIDTH // 2 - 8 : WIDTH // 2 + 8]) + 0.005


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a, b: {"blurred": b[:, ::-1]}, "second picture does not show the same view"),
        (lambda a, b: {"more": [(b[::-1], LENS)]}, "third picture does not show the same view"),
        (lambda a, b: {"more": [(b[1:], LENS)]}, "the third one is 256x191"),
        (lambda a, b: {"more": [(b, LENS)]}, "identical"),
        (lambda a, b: {"sharp": b, "blurred": a}, "sharp picture first"),
        (lambda a, b: {"sharp_lens": LENS}, "f/0.5 and the second at f/0.5"),
        (lambda a, b: {"sharp_lens": replace(LENS, ortho_width=2)}, "orthographic"),
        (
            lambda a, b: {"sharp_lens": replace(LENS, focus_distance=3), "method": "graphcut"},
            "graph cuts take only",
        ),
    ],
)
def test_refusals(seen, change, cause):
    sharp, blurred = photo(seen.wall), photo(seen(LENS, back=2.5, cover=0 * seen.cover), True)
    with pytest.raises(DefocalError, match=cause):
        estimate_depth(
            **{"sharp": sharp, "blurred": blurred, "lens": LENS} | change(sharp, blurred)
        )


def exif_of(lens, make):
    """A 25 mm lens on an 18 mm sensor, which blurs as `lens` does."""
    tags, exif = ExifTags.Base, Image.Exif()
    values = {tags.FocalLength: IFDRational(25), tags.FNumber: IFDRational(lens.f_stop / 2)}
    if make == "equivalent":
        values[tags.FocalLengthIn35mmFilm] = 48  # over the diagonal of a 4:3 frame
    else:
        values |= {tags.ExifImageWidth: 4000, tags.ExifImageHeight: 3000}
        values |= {
            tags.FocalPlaneXResolution: IFDRational(4000 * 254, 180),
            tags.FocalPlaneResolutionUnit: 2,
        }
    exif.get_ifd(ExifTags.IFD.Exif).update(values)
    return exif.tobytes()


@pytest.mark.parametrize("make", ["equivalent", "density"])
def test_the_command_asks_only_for_the_focus_distance(seen, make, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, lens in ("a.jpg", NARROW), ("b.jpg", LENS):
        (tmp_path / name).write_bytes(jpeg(seen(lens), exif_of(lens, make), lens is LENS))
    assert main(["depth", "a.jpg", "b.jpg", "-o", "z.exr"]) == 1
    assert capsys.readouterr().err.rstrip().endswith("give --focus-distance")
    assert main(["depth", "a.jpg", "b.jpg", "-o", "z.exr", "--focus-distance", "2"]) == 0
    assert "25 mm on a 18 mm sensor: f/0.75 focused at 2, f/0.25" in capsys.readouterr().out
    assert medians(read_frame("a.jpg", depth_file="z.exr").depth) == pytest.approx([2, 4], rel=0.12)
    assert main(["depth", "b.jpg", "a.jpg", "-o", "z.exr", "--focus-distance", "2"]) == 1
    assert "f/0.25 and the second at f/0.75" in capsys.readouterr().err


def test_the_command_takes_a_stack(seen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    distances = ["1.6", "2", "3"]
    for name in distances:
        lens = replace(LENS, focus_distance=float(name))
        (tmp_path / f"{name}.jpg").write_bytes(jpeg(seen(lens, 1.5, 3), exif_of(lens, "density")))
    pictures = [f"{name}.jpg" for name in distances]
    assert main(["depth", *pictures, "-o", "z.exr", "--focus-distances", *distances]) == 0
    assert medians(read_frame("2.jpg", depth_file="z.exr").depth) == pytest.approx(
        [1.5, 3], rel=0.08
    )
