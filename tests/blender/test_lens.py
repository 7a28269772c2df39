"""The node's blur against Cycles' own lens, for every way of setting up a camera."""

import math

import bpy
import numpy as np
import pytest

from defocal.blender import versions
from defocal.blender.results import status


def assert_same_bokeh(studio, picture, truth):
    assert picture.shape == truth.shape
    assert studio.spread(picture) == pytest.approx(studio.spread(truth), rel=0.07)
    assert picture[..., :3].sum() == pytest.approx(truth[..., :3].sum(), rel=0.1)


def assign(owner, **values):
    for name, value in values.items():
        setattr(owner, name, value)


@pytest.mark.parametrize(
    ("render", "camera"),
    [
        ({}, {}),
        ({"resolution_x": 40, "resolution_y": 64}, {}),
        ({"resolution_x": 40, "resolution_y": 64}, {"sensor_fit": "HORIZONTAL"}),
        ({}, {"sensor_fit": "VERTICAL", "sensor_height": 20}),
        ({"pixel_aspect_x": 1.5}, {}),
        ({"pixel_aspect_y": 1.6}, {}),
        ({"pixel_aspect_x": 1.5}, {"sensor_fit": "VERTICAL"}),
        ({}, {"shift_x": 0.2, "shift_y": -0.1}),
        ({}, {"lens": 60, "sensor_width": 50}),
        ({"resolution_x": 256, "resolution_y": 192, "resolution_percentage": 25}, {}),
        ({"resolution_x": 48, "resolution_y": 32, "resolution_percentage": 200}, {}),
    ],
    ids=str,
)
def test_framing(studio, render, camera):
    studio.light()
    assign(studio.scene.render, **render)
    assign(studio.camera, **camera)
    studio.add_node()
    assert_same_bokeh(studio, studio.render(), studio.truth())


@pytest.mark.parametrize("focus", [4, 12])
def test_orthographic_camera(studio, focus):
    studio.light()
    assign(studio.camera, type="ORTHO", ortho_scale=5)
    assign(studio.camera.dof, aperture_fstop=0.5, focus_distance=focus)
    studio.add_node()
    assert_same_bokeh(studio, studio.render(), studio.truth())


def test_unit_scale(studio):
    studio.light()
    studio.scene.unit_settings.scale_length = 0.01
    studio.add_node()
    assert_same_bokeh(studio, studio.render(), studio.truth())


@pytest.mark.parametrize("distance", [1.2, 6], ids=["near", "far"])
def test_blades_rotation_and_ratio(studio, distance):
    studio.light(distance)
    dof = studio.camera.dof
    assign(dof, aperture_fstop=0.06, aperture_blades=3, aperture_rotation=0.3, aperture_ratio=1.3)
    studio.add_node()
    picture, truth = studio.render(), studio.truth()
    assert_same_bokeh(studio, picture, truth)
    assert studio.psnr(picture, truth) > studio.psnr(picture[::-1, ::-1], truth) + 6


@pytest.mark.parametrize("crop", [False, True])
@pytest.mark.parametrize("direct", [True, False], ids=["direct", "after a node"])
def test_border_takes_its_radius_from_the_full_frame(studio, crop, direct):
    studio.light()
    box = {"border_min_x": 0.27, "border_max_x": 0.9, "border_min_y": 0.1, "border_max_y": 0.79}
    assign(studio.scene.render, use_border=True, use_crop_to_border=crop, **box)
    node = studio.add_node()
    if not direct:
        studio.insert("CompositorNodeExposure", node.inputs["Image"])
    picture, truth = studio.render(), studio.truth()
    assert_same_bokeh(studio, picture, truth)
    assert studio.psnr(picture, truth) > 26
    assert np.allclose(picture[..., 3], truth[..., 3], atol=1e-3)


def focus_keyframes(studio):
    for frame, distance in ((1, 2), (3, 3.5)):
        studio.camera.dof.focus_distance = distance
        studio.camera.dof.keyframe_insert("focus_distance", frame=frame)


def zoom_and_driven_f_stop(studio):
    for frame, length in ((1, 45), (3, 60)):
        studio.camera.lens = length
        studio.camera.keyframe_insert("lens", frame=frame)
    studio.camera.dof.driver_add("aperture_fstop").driver.expression = "0.08 + 0.02 * frame"


def move(thing, first, last):
    for frame, place in ((1, first), (3, last)):
        thing.location = place
        thing.keyframe_insert("location", frame=frame)


def focus_object_off_the_axis(studio):
    target = studio.camera.dof.focus_object = studio.link(bpy.data.objects.new("Target", None))
    move(target, (3, 0, -2), (3, 2, -3.5))
    studio.scene.camera.scale = (2, 2, 2)


def focus_bone(studio):
    rig = studio.link(bpy.data.objects.new("Rig", bpy.data.armatures.new("Rig")))
    rig.location.z = -1
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("Eye").tail = (0, 1, 0)
    bpy.ops.object.mode_set(mode="OBJECT")
    move(rig.pose.bones["Eye"], (1, 0, -1), (1, 0, -2.5))
    assign(studio.camera.dof, focus_object=rig, focus_subtarget="Eye")


def camera_markers(studio):
    for frame, f_stop in ((1, 0.1), (2, 0.2), (3, 0.07)):
        camera = studio.new_camera(f_stop)
        camera.data.dof.use_dof = True
        studio.scene.timeline_markers.new("Cut", frame=frame).camera = camera


def motion_blur(studio):
    focus_keyframes(studio)
    assign(studio.scene.render, use_motion_blur=True, motion_blur_shutter=1)
    studio.camera.dof.use_dof = True


@pytest.mark.parametrize(
    "animate",
    [
        focus_keyframes,
        zoom_and_driven_f_stop,
        focus_object_off_the_axis,
        focus_bone,
        camera_markers,
        motion_blur,
    ],
)
def test_every_frame_has_its_own_lens(studio, animate):
    studio.light()
    animate(studio)
    studio.add_node()
    pictures, truths = studio.animation(3), studio.truth(3)
    assert len({round(studio.spread(truth)[0], 1) for truth in truths}) == 3
    for picture, truth in zip(pictures, truths, strict=True):
        assert_same_bokeh(studio, picture, truth)


def test_a_camera_moved_by_another_add_ons_handler(studio):
    studio.light()
    camera = studio.camera
    camera.dof.use_dof = True

    def autofocus(scene, depsgraph):
        camera.dof.focus_distance = 1.3 + 0.7 * scene.frame_current

    studio.add_node()
    bpy.app.handlers.frame_change_post.append(autofocus)
    pictures = studio.animation(3)
    assert camera.dof.use_dof
    for picture, truth in zip(pictures, studio.truth(3), strict=True):
        assert_same_bokeh(studio, picture, truth)


def test_keyframed_overrides_replace_the_camera(studio):
    studio.still_life()
    chosen = studio.add_node().node_tree.defocal
    assign(chosen, override_focus=True, override_aperture=True, f_stop=0.15, blades=5, rotation=0.4)
    studio.pull_focus(chosen)
    pictures = studio.animation(3)

    assign(studio.camera.dof, aperture_fstop=0.15, aperture_blades=5, aperture_rotation=0.4)
    studio.pull_focus(studio.camera.dof)
    for picture, expected in zip(pictures, studio.animation(3), strict=True):
        assert np.array_equal(picture, expected)
    assign(chosen, override_focus=False, override_aperture=False)
    for picture, expected in zip(pictures, studio.animation(3), strict=True):
        assert np.allclose(picture, expected, atol=1e-4)


@pytest.mark.parametrize(("kind", "word"), [("PANO", "panoramic"), ("CUSTOM", "custom")])
def test_other_cameras_are_refused_by_name(studio, refused, kind, word):
    studio.light()
    studio.camera.type = kind
    studio.add_node()
    assert f"is a {word} camera" in refused()


def test_an_impossible_lens_is_refused(studio, refused):
    studio.camera.dof.focus_distance = 0
    studio.add_node()
    assert "focus distance must be a positive number" in refused()


@pytest.mark.parametrize("engine", ["CYCLES", pytest.param(versions.EEVEE, marks=pytest.mark.slow)])
def test_a_wall_at_the_focus_distance_is_sharp_into_the_corners(studio, engine):
    studio.card(2, 8, (0.8, 0.8, 0.8), checks=41)
    studio.scene.render.engine = engine
    assign(studio.camera, lens=18)
    assign(studio.camera.dof, aperture_fstop=0.005, use_dof=True)
    node = studio.add_node()
    picture = studio.render()
    assert status.of(node.node_tree).picture.largest_radius < 0.2
    assert studio.psnr(picture, studio.sharp()) > 45


def test_eevee_matches_cycles_and_its_sky_is_infinitely_far(studio):
    studio.card(6, 1.2, (0.2, 0.9, 0.5), checks=3)
    studio.camera.clip_end, studio.camera.dof.use_dof = 8, True
    node = studio.add_node()
    truth = studio.truth()
    studio.scene.render.engine = versions.EEVEE
    picture = studio.render()
    at_infinity = 0.25 * (64 * 50 / 36) / 2
    assert status.of(node.node_tree).picture.largest_radius == pytest.approx(at_infinity, rel=0.01)
    assert studio.psnr(picture, truth) > studio.psnr(studio.sharp(), truth) + 8
    studio.camera.dof.use_dof = False
    assert np.array_equal(studio.render(), picture)  # so it was not blurred twice


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
def test_the_sharp_range_ends_where_the_blur_reaches_a_pixel(studio, kind):
    wall = studio.card(3, 50, (1, 1, 1))
    studio.camera.type, studio.camera.dof.aperture_fstop = kind, 0.5
    tree = studio.add_node().node_tree
    tree.defocal.far_strength = 1.5
    studio.render()
    near, far = status.of(tree).picture.sharp_range
    assert near < 2 < far < math.inf
    for distance in (near, far):
        wall.location.z = -distance
        studio.render()
        assert status.of(tree).picture.largest_radius == pytest.approx(1, rel=1e-3)
