"""Refocusing any rendered frame, also after reopening, and writing the output again from that."""

import shutil

import bpy
import numpy as np
import pytest

import defocal
from defocal.blender import preferences, scratch, versions
from defocal.blender.results import status
from defocal.blender.state import STATE


@pytest.fixture
def animated(studio):
    """Three frames that differ, with a node."""
    subject, _ = studio.still_life()
    subject.driver_add("location", 0).driver.expression = "0.2 * frame - 0.4"
    studio.add_node()
    return studio.animation(3)


def node(studio):
    return studio.tree.nodes["Defocal"]


def save(studio, name, **options):
    bpy.ops.wm.save_as_mainfile(filepath=str(studio.folder / name), **options)


def reopen(studio, name):
    bpy.ops.wm.open_mainfile(filepath=str(studio.folder / name))


def kept_files():
    return list(preferences.cache_folder().rglob("*.exr"))


def refocused_animation(studio):
    studio.scene.render.filepath = str(studio.folder / "again")
    assert bpy.ops.defocal.refocus_animation() == {"FINISHED"}
    return sorted(studio.folder.glob("again*"))


def test_any_frame_of_the_last_animation(studio, animated, settle, shown, traced):
    for frame in (2, 1, 3):
        studio.scene.frame_set(frame)
        settle()
        assert np.array_equal(shown(node(studio)), animated[frame - 1])
    studio.scene.frame_set(2)
    studio.camera.dof.focus_distance = 6
    settle()
    assert not traced
    picture = shown(node(studio))

    # The Render Layers node, and so whatever else reads it, is of that frame too.
    bpy.data.images["Render Result"].save_render(str(studio.folder / "layer.exr"))
    assert np.array_equal(studio.read(studio.folder / "layer.exr"), studio.sharp())
    assert np.array_equal(picture, studio.render())


@pytest.mark.parametrize("saved_first", [False, True])
def test_after_reopening(studio, animated, settle, shown, saved_first):
    save(studio, "shot.blend")
    if saved_first:
        bpy.data.objects["Card"].location.x = 1
        animated = studio.animation(3)
    else:
        studio.scene.name = "Renamed"
        save(studio, "shot.blend")
    reopen(studio, "shot.blend")
    studio.scene.frame_set(2)
    settle()
    assert np.array_equal(shown(node(studio)), animated[1])


def test_never_another_files_frames(studio, animated, settle, shown):
    def shown_in(name):
        reopen(studio, name)
        settle()
        return shown(node(studio))

    save(studio, "first.blend")
    save(studio, "copy.blend", copy=True)
    save(studio, "second.blend")
    bpy.data.objects["Card"].location.x = 1
    moved = studio.animation(1)[0]
    assert not np.array_equal(moved, animated[0])
    assert np.array_equal(shown_in("second.blend"), moved)
    for name in ("copy.blend", "first.blend"):
        assert np.array_equal(shown_in(name), animated[0])

    shutil.copy(studio.folder / "second.blend", studio.folder / "first.blend")
    assert shown_in("first.blend") is None


def test_an_unsaved_files_frames_go_with_it(studio, animated):
    assert len(kept_files()) == 3
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    assert not kept_files()
    assert not list(scratch.folder().rglob("*.exr"))


def test_the_limit_drops_the_oldest_and_clear_the_rest(studio, animated, settle, shown):
    size = kept_files()[0].stat().st_size
    preferences.chosen().cache_limit = 2.5 * size / 1e9
    studio.animation(3)
    assert len(kept_files()) == 2
    assert STATE.cache.size == pytest.approx(2 * size, rel=0.01)
    with pytest.raises(RuntimeError, match="frame 1 is not in the cache"):
        bpy.ops.defocal.refocus_animation()

    mine = studio.folder / "cache" / "mine.exr"
    mine.touch()
    studio.scene.frame_set(3)
    bpy.ops.defocal.clear_cache()
    settle()
    assert not kept_files()
    assert mine.exists()
    assert shown(node(studio)) is None


@pytest.mark.parametrize("cause", ["limit", "folder"])
def test_without_a_cache_the_last_frame_is_still_refocused(studio, settle, shown, cause):
    studio.still_life()
    studio.add_node()
    if cause == "limit":
        preferences.chosen().cache_limit = 0
    else:
        (studio.folder / "cache").touch()
    studio.render()
    studio.camera.dof.focus_distance = 6
    settle()
    assert "Only the last frame" in STATE.cache.problem
    assert np.array_equal(shown(node(studio)), studio.render())


def test_another_size_is_named_and_not_shown(studio, animated, settle, shown):
    save(studio, "shot.blend")
    reopen(studio, "shot.blend")
    studio.scene.render.resolution_percentage = 50
    settle()
    assert shown(node(studio)) is None
    assert "another size" in status.of(node(studio).node_tree).hint
    with pytest.raises(RuntimeError, match="another size"):
        bpy.ops.defocal.refocus_animation()


@pytest.mark.parametrize("engine", ["CYCLES", pytest.param(versions.EEVEE, marks=pytest.mark.slow)])
def test_refocus_animation_equals_a_new_render_without_one(studio, traced, engine):
    subject, _ = studio.still_life()
    subject.driver_add("location", 0).driver.expression = "0.2 * frame - 0.4"
    scene, ours = studio.scene, studio.add_node()
    scene.render.engine, scene.view_layers[0].use_pass_normal = engine, True
    scene.render.use_border, scene.render.border_min_x = True, 0.25
    studio.insert("CompositorNodeExposure", ours.inputs["Image"]).inputs[1].default_value = -1
    grade = studio.insert("CompositorNodeExposure", studio.output)
    studio.tree.links.new(studio.render_layers.outputs["Normal"], grade.inputs[1])
    studio.animation(3)

    # A look at another state of the scene is no part of the animation.
    subject.hide_render = True
    bpy.ops.render.render()
    subject.hide_render, scene.render.use_overwrite = False, False
    studio.pull_focus(studio.camera.dof)
    before, traced[:] = studio.contents(), []
    refocused_animation(studio)[0].write_bytes(b"to be overwritten")
    paths = refocused_animation(studio)
    assert not traced
    assert (scene.render.engine, scene.render.use_overwrite) == (engine, False)
    assert studio.contents() == before
    assert defocal.read_frame(paths[2]).lens.focus_distance == 6
    assert np.array_equal([studio.read(path) for path in paths], studio.animation(3))


def test_refocus_animation_keeps_every_pass_of_a_multilayer_file(studio):
    studio.still_life()
    studio.add_node()
    layer = studio.scene.view_layers[0]
    layer.use_pass_cryptomatte_object = layer.use_pass_vector = layer.use_pass_uv = True
    layer.use_pass_emit = layer.cycles.denoising_store_passes = True
    studio.use_multilayer()
    studio.scene.frame_end, studio.scene.render.filepath = 1, str(studio.folder / "first")
    bpy.ops.render.render(animation=True)

    def contents(path):
        parts = defocal.read_frame(path).parts
        mattes = {k: v for k, v in parts[0].header.items() if k.startswith("cryptomatte")}
        return mattes, {name: plane.tobytes() for p in parts for name, plane in p.channels.items()}

    first = contents(studio.folder / "first0001.exr")
    assert first[0]
    assert contents(refocused_animation(studio)[0]) == first


def test_a_pass_that_was_not_rendered_is_named(studio, animated):
    studio.scene.view_layers[0].use_pass_normal = True
    grade = studio.insert("CompositorNodeExposure", studio.output)
    studio.tree.links.new(studio.render_layers.outputs["Normal"], grade.inputs[1])
    with pytest.raises(RuntimeError, match="lack Normal"):
        bpy.ops.defocal.refocus_animation()


def test_an_ordinary_render_renders_anew(studio, animated, traced):
    bpy.data.objects["Card"].hide_render = True
    assert not np.array_equal(studio.render(), animated[0])
    assert traced == [1]


def test_save_refocused_image_is_current_without_waiting(studio, animated, traced):
    scene = studio.scene
    versions.multilayer_output(studio.tree, studio.folder / "raw", {"A": node(studio).outputs[0]})
    studio.insert("CompositorNodeExposure", studio.output).inputs[1].default_value = -1
    node(studio).node_tree.defocal.focus_view, studio.camera.dof.focus_distance = True, 6
    scene.view_settings.view_transform, scene.render.dither_intensity = "Standard", 0
    scene.frame_set(2)
    settings = scene.render.image_settings
    for name in ("a #1.exr", "b.PNG", "c.jpg"):
        assert bpy.ops.defocal.save_refocused(filepath=str(studio.folder / name)) == {"FINISHED"}
    assert not traced
    assert not list(studio.folder.glob("raw*"))
    assert (settings.file_format, settings.color_mode, settings.color_depth) == (
        "OPEN_EXR",
        "RGBA",
        "32",
    )
    expected = studio.render()
    assert list(studio.folder.glob("raw*"))
    assert np.array_equal(studio.read(studio.folder / "a #1.exr"), expected)
    photo = defocal.read_frame(studio.folder / "b.PNG")
    assert photo.lens.focus_distance == 6
    assert studio.psnr(photo.rgba, expected) > 45
    assert studio.psnr(defocal.read_frame(studio.folder / "c.jpg").rgba, expected) > 30


def test_save_refocused_image_names_what_stops_it(studio, animated):
    (studio.folder / "file").touch()
    for name, cause in (("a.gif", "must end in"), ("file/a.png", "file")):
        with pytest.raises(RuntimeError, match=cause):
            bpy.ops.defocal.save_refocused(filepath=str(studio.folder / name))
    studio.scene.render.use_single_layer = True
    with pytest.raises(RuntimeError, match="Single Layer"):
        bpy.ops.defocal.refocus_animation()
    studio.scene.render.use_single_layer = False
    studio.scene.frame_set(9)
    with pytest.raises(RuntimeError, match="frame 9 is not in the cache"):
        bpy.ops.defocal.save_refocused(filepath=str(studio.folder / "a.png"))


def with_a_cryptomatte(studio):
    studio.scene.view_layers[0].use_pass_cryptomatte_object = True
    matte = studio.tree.nodes.new("CompositorNodeCryptomatteV2")
    matte.scene, matte.matte_id, matte.layer_name = studio.scene, "Card", "ViewLayer.CryptoObject"
    grade = studio.insert("CompositorNodeExposure", studio.output)
    for socket in (grade.inputs[1], node(studio).inputs["Mask"]):
        studio.tree.links.new(matte.outputs["Matte"], socket)


def with_another_scene(studio):
    other = bpy.data.scenes.new("Other")
    other.render.engine, other.camera, other.cycles.samples = "CYCLES", studio.scene.camera, 1
    other.cycles.use_denoising = False
    other.collection.objects.link(bpy.data.objects["Card.001"])
    other.view_layers[0].update()
    grade = studio.insert("CompositorNodeExposure", studio.output)
    studio.tree.links.new(
        versions.new_render_layers(studio.tree, other).outputs[0], grade.inputs[1]
    )


def with_grease_pencil(studio):
    bpy.ops.object.grease_pencil_add(type="MONKEY", location=(0, 0, -3), rotation=(-1.57, 0, 0))
    bpy.context.object.data.layers[0].opacity = 0.5  # so that a second coat would show


@pytest.mark.parametrize("extend", [with_a_cryptomatte, with_another_scene, with_grease_pencil])
def test_refocus_animation_of_a_richer_render(studio, traced, extend):
    studio.still_life()
    studio.add_node()
    plain = studio.render()
    extend(studio)
    (expected,) = studio.animation(1)
    assert studio.psnr(expected, plain) < 40
    traced.clear()
    assert np.array_equal(studio.read(*refocused_animation(studio)), expected)
    assert not traced


def test_refocus_animation_writes_a_video(studio, animated):
    render = studio.scene.render
    if not versions.EMBEDDED_TREE:
        render.image_settings.media_type = "VIDEO"
    render.image_settings.file_format, render.ffmpeg.format = "FFMPEG", "MKV"
    (movie,) = refocused_animation(studio)
    assert bpy.data.movieclips.load(str(movie)).frame_duration == 3
    bpy.ops.defocal.save_refocused(filepath=str(studio.folder / "still.png"))
    assert defocal.read_frame(studio.folder / "still.png").rgba.shape == (48, 64, 4)
    assert render.is_movie_format


def test_freestyle_is_refocused_only_while_blender_holds_its_lines(studio, settle, shown):
    studio.still_life()
    studio.add_node()
    plain = studio.render()
    layer = studio.scene.view_layers[0]
    studio.scene.render.use_freestyle = layer.freestyle_settings.as_render_pass = True
    layer.freestyle_settings.linesets[0].linestyle = bpy.data.linestyles.new("White")
    layer.freestyle_settings.linesets[0].linestyle.color = (1, 1, 1)
    grade = studio.insert("CompositorNodeExposure", studio.output)
    studio.tree.links.new(studio.render_layers.outputs["Freestyle"], grade.inputs[1])
    assert studio.psnr(studio.render(), plain) < 40
    assert np.array_equal(shown(node(studio)), plain)
    studio.camera.dof.focus_distance = 6
    settle()
    assert studio.psnr(shown(node(studio)), plain) < 30
    assert STATE.file.noted  # so the Render Result was not loaded anew
    studio.scene.frame_end = 1
    with pytest.raises(RuntimeError, match="Freestyle"):
        bpy.ops.defocal.refocus_animation()
