"""Aperture views: where their cameras stand, and what they bring that one view cannot."""

import math

import bpy
import numpy as np
import OpenEXR
import pytest

import defocal
from defocal.blender import versions
from defocal.blender.node import camera, views
from defocal.blender.state import STATE
from defocal.optics.noise import unbiased


def add_node(studio, views=4):
    node = studio.add_node()
    node.node_tree.defocal.views = views
    return node


def cached_views(studio, frame=1):
    """The green and the depth of each view, with its viewpoint."""
    render = STATE.cache.find(studio.scene, frame)[studio.scene]
    for view, path in zip(render.views, render.paths, strict=True):
        parts = OpenEXR.File(str(path), separate_channels=True).parts
        planes = {name: each.pixels for part in parts for name, each in part.channels.items()}
        yield planes["ViewLayer.Combined.G"], planes["ViewLayer.Depth.Z"], view.viewpoint


def centroid(light):
    """Right and up from the picture's middle, in pixels."""
    rows, columns = np.indices(light.shape) - (np.array(light.shape) - 1)[:, None, None] / 2
    return np.array([np.average(columns, weights=light), -np.average(rows, weights=light)])


def assert_parallax(studio, lens, distance=6.0, frame=1, within=0.3):
    """A lone light at `distance` moves in each view as the thin lens has it."""
    render = studio.scene.render
    aspect = render.pixel_aspect_x / render.pixel_aspect_y
    radius = lens.blur_radius(np.float32([distance]), render.resolution_x)[0]
    (centre, _, _), *others = cached_views(studio, frame)
    moves = []
    for light, depth, viewpoint in others:
        place = np.array(viewpoint.place) * viewpoint.magnification / lens.magnification
        moves.append(place / lens.aperture_radius * radius * (1, aspect))
        expected = (centroid(centre) + moves[-1]) * viewpoint.zoom
        assert centroid(light) == pytest.approx(expected, abs=within)
        assert depth.flat[light.argmax()] == pytest.approx(distance, rel=0.01)
    assert np.abs(moves).max() > 1.5


def lens_of(studio, **changes):
    return camera.lens_of(camera.read_camera(studio.scene, studio.scene.camera).lens | changes)


def shifted_upright_with_a_border(studio):
    render = studio.scene.render
    studio.camera.sensor_fit, studio.camera.shift_x, studio.camera.shift_y = "VERTICAL", 0.1, -0.05
    render.pixel_aspect_x, render.use_border = 1.5, True
    render.border_min_x, render.border_max_x, render.border_min_y = 0.1, 0.7, 0.25


def scaled_under_a_turned_parent(studio):
    parent = studio.scene.camera.parent = studio.link(bpy.data.objects.new("Crane", None))
    parent.scale, parent.rotation_euler.z = (3, 3, 3), math.radians(40)
    studio.scene.camera.scale = (0.1, 2, 5)


def orthographic(studio):
    studio.camera.type, studio.camera.ortho_scale = "ORTHO", 4
    studio.camera.dof.aperture_fstop = 3


@pytest.mark.parametrize(
    "change", [shifted_upright_with_a_border, scaled_under_a_turned_parent, orthographic]
)
def test_each_view_stands_where_it_says(studio, change):
    studio.light(at=(0.2, 0.1))
    studio.scene.cycles.samples = 128
    change(studio)
    add_node(studio)
    studio.render()
    bpy.context.view_layer.update()
    assert_parallax(studio, lens_of(studio))


@pytest.mark.slow
def test_eevee_renders_the_views_with_shared_samples(studio):
    def note(scene, depsgraph):
        if depsgraph.mode == "RENDER" and scene.render.engine == versions.EEVEE:
            samples.append(depsgraph.scene_eval.eevee.taa_render_samples)

    studio.light()
    scene, samples = studio.scene, []
    scene.render.engine, scene.eevee.taa_render_samples = versions.EEVEE, 4
    add_node(studio, views=2)
    bpy.app.handlers.frame_change_post.append(note)
    studio.render()
    assert_parallax(studio, lens_of(studio), within=0.8)  # one sample has no anti-aliasing
    assert sum(samples) == scene.eevee.taa_render_samples == 4


def test_the_views_follow_cuts_zooms_and_focus_objects(studio):
    target, scene = studio.light(), studio.scene
    scene.cycles.samples = 128
    first, second = scene.camera, studio.new_camera(f_stop=0.2)
    second.location.z, second.data.dof.focus_object = 2, studio.link(target.copy())
    second.data.dof.focus_object.hide_render = True
    second.data.dof.focus_object.location.z = -1
    second.data.driver_add("lens").driver.expression = "30 + 20 * frame"
    for frame, each in ((1, first), (2, second)):
        scene.timeline_markers.new("Cut", frame=frame).camera = each
    add_node(studio)
    assert len(studio.animation(3)) == 3
    for frame, distance in ((1, 6), (2, 8), (3, 8)):
        scene.frame_set(frame)
        assert_parallax(studio, lens_of(studio), distance, frame)


def test_the_views_follow_the_nodes_own_lens(studio):
    studio.light()
    studio.scene.cycles.samples, studio.camera.dof.aperture_fstop = 128, 16
    chosen = add_node(studio).node_tree.defocal
    chosen.override_focus = chosen.override_aperture = chosen.override_view = True
    chosen.focus_distance, chosen.f_stop, chosen.focal_length = 3, 0.2, 80
    studio.render()
    assert_parallax(studio, lens_of(studio, focus_distance=3, f_stop=0.2, focal_length=80))


def test_the_views_follow_a_frame_handler(studio):
    def operate(scene, depsgraph):
        scene.camera.location.x = 0.2 * scene.frame_current
        scene.camera.data.lens = 30 + 20 * scene.frame_current
        scene.camera.data.dof.focus_distance = 1 + scene.frame_current

    studio.light()
    studio.scene.cycles.samples = 128
    add_node(studio)
    bpy.app.handlers.frame_change_post.append(operate)
    studio.animation(2)
    studio.scene.frame_set(2)
    assert_parallax(studio, lens_of(studio), frame=2)
    assert {viewpoint.focus for *_, viewpoint in cached_views(studio, 2)} == {3}


def test_each_view_has_the_cameras_motion_blur(studio):
    studio.light()
    scene = studio.scene
    scene.cycles.samples, scene.render.use_motion_blur = 256, True
    scene.camera.driver_add("location", 0).driver.expression = "3 * (frame - 1)"
    add_node(studio)
    studio.render()
    for light, _, viewpoint in cached_views(studio):
        across, down = studio.spread(np.dstack([light] * 2)) / viewpoint.zoom
        assert across == pytest.approx(6.5, rel=0.1)  # a streak of 22 px
        assert down < 2


def hidden_light(studio, x=0.0):
    """The middle of the lens cannot see it, behind a black bar in focus."""
    studio.light(at=(3 * x, 0))
    studio.card(2, (0.13, 3), (0, 0, 0), at=(x, 0))


def light_beyond_the_frame(studio):
    studio.light(at=(2.35, 0))


def light_beyond_the_border(studio):
    studio.light(at=(0.2, 0))
    studio.scene.render.use_border, studio.scene.render.border_max_x = True, 0.5


@pytest.mark.parametrize("build", [hidden_light, light_beyond_the_frame, light_beyond_the_border])
def test_light_that_one_view_misses_reaches_the_picture(studio, build):
    build(studio)
    studio.scene.cycles.samples = 128
    truth = studio.truth()[..., 1].sum()
    node = add_node(studio, views=1)
    assert studio.render()[..., 1].sum() < 0.1 * truth
    node.node_tree.defocal.views = 4
    assert studio.render()[..., 1].sum() == pytest.approx(truth, rel=0.5)


def test_transparent_film_comes_close_to_the_real_lens(studio):
    studio.card(1.2, 0.25, (0.9, 0.4, 0.1), checks=3)
    studio.scene.render.film_transparent, studio.scene.cycles.samples = True, 64
    add_node(studio)
    assert studio.psnr(studio.render(), studio.truth()) > 33


@pytest.mark.parametrize("use", ["USE", "BOUNDED", "IGNORE"])
def test_the_samples_are_shared_and_restored(studio, use):
    def note(scene, depsgraph):
        if depsgraph.mode == "RENDER" and scene.render.engine == "CYCLES":
            own, cycles = depsgraph.view_layer_eval, depsgraph.scene_eval.cycles
            assert cycles.use_layer_samples == "USE"
            seen[own.name].append((own.samples, cycles.seed, own.use_pass_normal))

    scene, seen = studio.scene, {"ViewLayer": [], "Other": []}
    add_node(studio)
    scene.view_layers.new("Other")
    scene.view_layers[0].samples, scene.cycles.use_layer_samples = 40, use
    scene.view_layers[0].use_pass_normal = True
    scene.driver_add("cycles.seed").driver.expression = "frame"
    before = studio.contents()
    bpy.app.handlers.frame_change_post.append(note)
    studio.render()

    samples, seeds, normals = zip(*seen["ViewLayer"], strict=True)
    assert sum(samples) == (40 if use == "USE" else 16)
    assert len(set(seeds)) == len(seeds) > 4
    assert normals[0] and not any(normals[1:])
    assert seen["Other"] == [(16, 1, False)]
    assert (scene.cycles.samples, scene.cycles.use_layer_samples) == (16, use)
    assert [layer.samples for layer in scene.view_layers] == [40, 0]
    assert studio.contents() == before


def test_the_time_limit_and_the_noise_threshold_are_shared(studio):
    def note(scene, depsgraph):
        if depsgraph.mode == "RENDER" and scene.render.engine == "CYCLES":
            seen.append((scene.cycles.time_limit, scene.cycles.adaptive_threshold**-2))

    cycles, seen = studio.scene.cycles, []
    cycles.time_limit, cycles.adaptive_threshold = 60, 0.125
    add_node(studio)
    bpy.app.handlers.frame_change_post.append(note)
    studio.render()
    assert len(seen) > 4
    assert np.sum(seen, axis=0) == pytest.approx((60, 64))
    assert (cycles.time_limit, cycles.adaptive_threshold) == (60, 0.125)


def test_refocusing_uses_the_kept_views_also_after_reopening(studio, settle, shown):
    hidden_light(studio)
    studio.scene.cycles.samples = 128
    add_node(studio)
    studio.camera.dof.focus_distance = 2.1
    truth = studio.truth()[..., 1].sum()
    studio.camera.dof.focus_distance = 4
    studio.animation(1)
    studio.camera.dof.focus_distance = 2.1
    bpy.ops.wm.save_as_mainfile(filepath=str(studio.folder / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(studio.folder / "shot.blend"))
    settle()
    picture = shown(studio.tree.nodes["Defocal"])
    assert picture[..., 1].sum() == pytest.approx(truth, rel=0.5)

    bpy.ops.defocal.save_refocused(filepath=str(studio.folder / "saved.exr"))
    bpy.ops.defocal.refocus_animation()
    for name in ("saved.exr", "frame0001.exr"):
        assert np.allclose(studio.read(studio.folder / name), picture, atol=1e-5)

    STATE.cache.find(studio.scene, 1)[studio.scene].paths[-1].unlink()
    assert not STATE.cache.find(studio.scene, 1)


def test_each_view_goes_through_the_nodes_before_and_the_mask_keeps_things_sharp(studio):
    hidden_light(studio, x=0.45)
    card = studio.card(5, 0.6, (0.9, 0, 0), at=(-1.4, 0), checks=2)
    card.pass_index, studio.scene.view_layers[0].use_pass_object_index = 1, True
    studio.scene.cycles.samples = 128
    node = add_node(studio)
    plain, sharp = studio.render(), studio.sharp()

    studio.insert("CompositorNodeExposure", node.inputs["Image"]).inputs[1].default_value = 1
    invert = studio.tree.nodes.new("ShaderNodeMath")
    invert.operation, invert.inputs[0].default_value = "SUBTRACT", 1
    index = next(each for each in studio.render_layers.outputs if "Index" in each.name)
    studio.tree.links.new(index, invert.inputs[1])
    studio.tree.links.new(invert.outputs[0], node.inputs["Mask"])
    picture = studio.render()
    assert picture[:, 26:, 1].sum() == pytest.approx(2 * plain[:, 26:, 1].sum(), rel=0.05)
    inside = np.s_[21:27, 4:10, 0]
    assert (
        studio.psnr(picture[inside] / 2, sharp[inside])
        > 25
        > studio.psnr(plain[inside], sharp[inside])
    )


def test_what_is_fixed_to_the_frame_leaves_one_view_with_all_samples(studio, traced):
    studio.still_life()
    node = add_node(studio)
    assert not views.obstacle(studio.scene, node)
    flip = studio.insert("CompositorNodeFlip", node.inputs["Image"])
    assert f'"{flip.name}" is fixed to the frame' in views.obstacle(studio.scene, node)
    picture = studio.render()
    assert traced == [1]
    node.node_tree.defocal.views = 1
    assert np.array_equal(studio.render(), picture)


def test_too_few_samples_to_share_give_one_view(studio, traced):
    studio.scene.cycles.samples = 2
    add_node(studio)
    studio.render()
    assert traced == [1]
    assert STATE.cache.find(studio.scene, 1)[studio.scene].views_asked == 4


def test_keyframes_in_the_compositor_survive(studio):
    node = add_node(studio)
    for socket in (node.inputs["Image"], studio.output):
        studio.insert("CompositorNodeExposure", socket).inputs[1].keyframe_insert("default_value")
    before = studio.contents()
    studio.render()
    assert studio.contents() == before
    for each in (n for n in studio.tree.nodes if n.type == "EXPOSURE"):
        assert versions.is_animated(studio.tree, each.inputs[1].path_from_id("default_value"))


def test_a_file_saved_among_the_views_opens_clean(studio):
    def save(scene, depsgraph):
        if scene.name.endswith("view 3"):
            bpy.ops.wm.save_as_mainfile(filepath=str(studio.folder / "shot.blend"), copy=True)

    add_node(studio)
    before = studio.contents()
    bpy.app.handlers.frame_change_post.append(save)
    studio.render()
    bpy.ops.wm.open_mainfile(filepath=str(studio.folder / "shot.blend"))
    assert studio.contents() == before
    assert (studio.scene.cycles.samples, studio.scene.view_layers[0].samples) == (16, 0)


def test_rigid_bodies_leave_one_view(studio, traced):
    light, node = studio.light(), add_node(studio)
    with bpy.context.temp_override(object=light, active_object=light):
        bpy.ops.rigidbody.object_add()
    assert "Rigid Body World" in views.obstacle(studio.scene, node)
    studio.animation(2)  # a second world would be built on frame 2
    assert traced == [1, 2]
    studio.scene.rigidbody_world.enabled = False
    assert not views.obstacle(studio.scene, node)


def test_saved_views_give_the_nodes_picture(studio):
    hidden_light(studio)
    render = studio.scene.render
    render.use_border = render.use_crop_to_border = True
    render.border_min_x = 0.25
    chosen = add_node(studio).node_tree.defocal
    with pytest.raises(RuntimeError, match="frame 1 is not in the cache"):
        bpy.ops.defocal.save_views(filepath=str(studio.folder / "button.exr"))
    chosen.views_path = str(studio.folder / "views" / "shot_##")
    pictures = studio.animation(2)
    assert sorted(path.name for path in (studio.folder / "views").iterdir()) == [
        "shot_01.exr",
        "shot_02.exr",
    ]
    bpy.ops.defocal.save_views(filepath=str(studio.folder / "button.exr"))
    for name in ("views/shot_01.exr", "button.exr"):
        frame = defocal.read_frame(studio.folder / name)
        assert len(frame.aperture_views) > 4
        assert np.allclose(defocal.defocus_frame(frame), pictures[0], atol=1e-3)

    (studio.folder / "views/shot_01.exr").unlink()
    bpy.ops.defocal.save_refocused(filepath=str(studio.folder / "poster.exr"))
    assert not (studio.folder / "views/shot_01.exr").exists()
    assert chosen.views_path


def test_denoised_views_keep_the_level_of_their_samples(studio):
    studio.still_life()
    studio.scene.cycles.use_denoising, studio.camera.dof.aperture_fstop = True, 1000
    add_node(studio).node_tree.defocal.views_path = str(studio.folder / "views")
    studio.render()
    render = STATE.cache.find(studio.scene, 1)[studio.scene]
    saved = defocal.read_frame(studio.folder / "views0001.exr").aperture_views
    for view, path in zip(saved, render.paths, strict=True):
        denoised, noisy = (
            defocal.read_frame(path, layer=name).rgba for name in ("Combined", "Noisy Image")
        )
        assert not np.array_equal(view.rgba, denoised)
        assert np.allclose(view.rgba, unbiased(denoised, noisy), atol=1e-5)
