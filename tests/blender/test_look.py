"""A look on the node: against Cycles with a real tube, and through keyframes and files."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from numpy.testing import assert_allclose

from defocal.blender.node import graph, look
from defocal.blender.results import status
from defocal.blender.state import STATE
from defocal.blender.ui import swatches
from defocal.look.file import read_look
from defocal.look.presets import PRESETS


def add_tube(studio, cats_eye):
    """Black, from the aperture's rim forwards. It narrows as the axis's rays do, to clear them."""
    data, render = studio.camera, studio.scene.render
    radius, focus = data.lens * 1e-3 / (2 * data.dof.aperture_fstop), data.dof.focus_distance
    corner = np.hypot(1, render.resolution_y / render.resolution_x) * data.sensor_width / data.lens
    length = 1 / (corner / 2 / (1.2 * cats_eye * radius) + 1 / focus)
    bpy.ops.mesh.primitive_cone_add(
        vertices=96,
        radius1=radius * (1 - length / focus),
        radius2=radius * 1.01,
        depth=length,
        end_fill_type="NOTHING",
        location=(0, 0, -length / 2),
    )
    bpy.context.object.data.materials.append(studio.card(90, 1, (0, 0, 0)).data.materials[0])
    data.clip_start = 1e-4


def test_the_cats_eye_is_that_of_a_tube_before_cycles_lens(studio):
    studio.scene.render.resolution_x, studio.scene.render.resolution_y = 128, 88
    studio.camera.dof.aperture_fstop = 0.2
    studio.card(6.01, 12, (0.1, 0.15, 0.2))
    studio.card(2, 0.3, (0.9, 0.4, 0.1), checks=5)
    for x, y in ((-1.6, 1), (1.6, -1), (0, 1.1), (-1.7, 0)):
        studio.card(6, 0.15, (8, 8, 8), at=(x, y))
    studio.card(1.2, 0.03, (8, 8, 8), at=(0.3, 0.18))  # in front of focus
    chosen = studio.add_node().node_tree.defocal
    pictures = []
    for chosen.cats_eye, chosen.darkening in ((0, 0), (0.8, 0), (0.8, 1)):
        pictures.append(studio.render())
    add_tube(studio, 0.8)
    truth = studio.truth()
    scores = [studio.psnr(picture[..., :3], truth[..., :3]) for picture in pictures]
    # With no tube and no look this scene scores 33.7 dB.
    assert scores[2] > max(33, scores[0] + 10, scores[1] + 10)
    assert pictures[2][..., :3].sum() == pytest.approx(truth[..., :3].sum(), rel=0.02)


def test_a_look_is_keyframed_and_refocused_without_a_render(studio, settle, shown, traced):
    studio.still_life()
    node = studio.add_node()
    chosen = node.node_tree.defocal
    chosen.darkening, chosen.views = 1, 2
    for frame, chosen.cats_eye in ((1, 0), (2, 1)):
        chosen.keyframe_insert("cats_eye", frame=frame)
    first, second = studio.animation(2)
    corner = np.s_[:6, -6:, 2]
    assert second[corner].mean() / first[corner].mean() == pytest.approx(0.35, abs=0.08)

    traced.clear()
    studio.scene.frame_set(2)
    chosen.darkening, chosen.largest_blur = 0, 3
    settle()
    assert shown(node)[corner].mean() > 2 * second[corner].mean()
    assert status.of(node.node_tree).picture.largest_radius == 3
    assert not traced


def test_a_look_follows_the_frame_at_any_percentage_and_border(studio, settle, shown):
    studio.still_life()
    node, render = studio.add_node(), studio.scene.render
    chosen = node.node_tree.defocal
    chosen.cats_eye, chosen.darkening, chosen.sharp_zone, chosen.tilt = 1, 1, 2, 30
    whole = studio.render()
    render.resolution_x, render.resolution_y, render.resolution_percentage = 128, 96, 50
    chosen.sharp_zone = 4
    render.use_border = render.use_crop_to_border = True
    render.border_min_x = render.border_min_y = 0.5
    assert studio.psnr(studio.render()[:-6, 6:], whole[:18, 38:]) > 60

    chosen.sharp_zone = 0
    assert bpy.ops.defocal.pick_focus(position=(0.9, 0.9)) == {"FINISHED"}
    settle()
    radius = studio.read(status.of(node.node_tree).picture.radius_path)[..., 0]
    assert abs(radius[2, 28]) < 0.01 < 0.2 < abs(radius[20, 28])


def gel():
    image = bpy.data.images.new("Gel", 2, 2)
    image.pixels = [1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 1, 1, 1, 1, 1, 1]
    image.pack()
    return image


def test_presets_files_and_the_panels_pictures(studio):
    def pictures():
        swatches.icons(bpy.context)
        return np.array([STATE.swatches[label].image_pixels_float[:] for label in swatches.LABELS])

    chosen, path = studio.add_node().node_tree.defocal, studio.folder / "look.json"
    centre, corner = pictures()
    assert centre.max() > 0.5 and (centre == corner).all()
    chosen.tilt, chosen.obstruction = 12, 0.5
    bpy.ops.defocal.use_preset(preset="vintage")
    assert look.read(chosen) == replace(PRESETS["vintage"], tilt=12)
    centre, corner = pictures().reshape(2, -1, 4)[..., 1] > 0.1
    assert corner.sum() < 0.7 * centre.sum()

    chosen.aperture_image = gel()
    wanted = replace(look.read(chosen), aperture_image=look.pixels_of(chosen.aperture_image))
    bpy.ops.defocal.save_look(filepath=str(path))
    assert read_look(path) == wanted
    bpy.ops.defocal.use_preset(preset="ideal")
    chosen.tilt, chosen.aperture_image = 0, None
    bpy.ops.defocal.load_look(filepath=str(path))
    bpy.ops.wm.save_as_mainfile(filepath=str(studio.folder / "look.blend"))
    bpy.ops.wm.revert_mainfile()
    chosen = graph.defocal_nodes(studio.scene)[0].node_tree.defocal
    assert (
        replace(look.read(chosen), aperture_image=look.pixels_of(chosen.aperture_image)) == wanted
    )

    path.write_text("{}")
    with pytest.raises(RuntimeError, match="is not a look"):
        bpy.ops.defocal.load_look(filepath=str(path))


def test_an_aperture_image_has_colour_but_not_in_a_file_of_format_2(studio):
    studio.light()
    tree = studio.add_node().node_tree
    tree.defocal.aperture_image = gel()
    coloured = studio.render()
    red, green, _, _ = coloured[24:, :32].sum(axis=(0, 1))
    assert red > 3 * green

    tree["defocal_format"] = 2
    bpy.ops.wm.save_as_mainfile(filepath=str(studio.folder / "old.blend"))
    bpy.ops.wm.revert_mainfile()
    grey = studio.render()
    assert_allclose(grey[..., 0], grey[..., 1], atol=1e-5)
    assert grey[..., :3].sum() == pytest.approx(coloured[..., :3].sum(), rel=0.01)
