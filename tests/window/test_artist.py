"""The installed extension, used as an artist would, and judged by the screen and by files."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

import defocal

ROOT = Path(__file__).resolve().parents[2]
WALL, CARD = (0.6, 0.55), (0.33, 0.5)  # places in the still life, each on an edge of its checks


def edge(blender, place, *editor):
    """The largest step between pixels on the screen: near 0.7 if sharp, and under 0.2 if not."""
    patch = blender.patch(*place, *editor, reach=45).max(axis=2)
    return max(np.abs(np.diff(patch, axis=axis)).max() for axis in (0, 1))


def saved_as(blender, name):
    """What Image > Save As writes."""
    path = blender.folder / name
    blender(
        "with inside(editor('IMAGE_EDITOR', -1)):\n"
        f"    bpy.ops.image.save_as(filepath={str(path)!r}, copy=True)"
    )
    return defocal.read_frame(path)


def test_a_real_scene_is_rendered_refocused_and_saved(desktop, start, tmp_path, until):
    build = ROOT / "tests/window/chess.py"
    desktop.blender(
        "-b", "--python-exit-code", "1", "-P", build, "--", tmp_path / "chess.blend", cwd=ROOT
    )
    blender = start("chess.blend")
    blender.open_sidebar("VIEW_3D")
    blender.click("defocal.add_node", "VIEW_3D")
    blender.until("len(bpy.data.node_groups) == 2")
    blender.render()
    assert blender("status().picture.largest_radius") > 8
    first, on_screen = saved_as(blender, "first.png"), blender.patch(0.5, 0.5, reach=150)

    # Picked from the main window's panel, on the Render window's picture.
    blender.click("defocal.pick_focus", "VIEW_3D")
    blender.raise_window(-1)
    blender.point(*blender.place(0.15, 0.9))
    desktop.xdotool("click", 1)
    blender.until("node().node_tree.defocal.override_focus")
    blender.settle()
    focus = blender("node().node_tree.defocal.focus_distance")
    assert focus > 2 * first.lens.focus_distance
    until(lambda: np.abs(blender.patch(0.5, 0.5, reach=150) - on_screen).mean() > 0.01)

    blender.click("defocal.save_refocused", "VIEW_3D")
    blender.until("any(a.type == 'FILE_BROWSER' for w in windows() for a in w.screen.areas)")
    blender.point_at("FILE_BROWSER", -1)
    blender.key("Return")
    until((tmp_path / "chess.png").exists)
    blender.settle()
    saved = defocal.read_frame(tmp_path / "chess.png")
    assert saved.lens.focus_distance == pytest.approx(focus)

    blender.render()
    assert np.array_equal(saved.rgba, saved_as(blender, "again.png").rgba)
    assert np.abs(saved.rgba - first.rgba).mean() > 0.005
    assert not list(tmp_path.glob("output*"))  # F12 still writes no file
    assert not blender("[name for name in ('OpenEXR', 'onnxruntime') if name in sys.modules]")


@pytest.mark.slow
def test_the_sharp_picture_and_the_progress_show_while_the_model_runs(blender, until):
    worker = blender("state().worker.process.pid")
    os.kill(worker, signal.SIGSTOP)
    blender.render(wait=False)
    blender.until("status().progress is not None")
    until(lambda: edge(blender, WALL) > 0.4)
    assert blender("module('ui.panels')._state(status())") == "Working 0%"
    os.kill(worker, signal.SIGCONT)
    until(lambda: 0.01 < edge(blender, WALL) < 0.2)


def test_the_preview_and_the_tint_are_seen_but_never_saved(blender, until):
    def is_green(place):
        red, green, blue = blender.patch(*place).mean(axis=(0, 1))
        return green > max(red, blue) + 0.1

    blender.render()
    plain = saved_as(blender, "plain.exr")
    blender("node().node_tree.defocal.focus_view = True")
    blender.render()
    until(lambda: is_green(CARD))
    assert np.array_equal(saved_as(blender, "tinted.exr").rgba, plain.rgba)

    blender("node().node_tree.defocal.focus_view = False")
    blender("module('results.refocus').SETTLE = 1e9; studio.camera.dof.focus_distance = 6")
    until(lambda: edge(blender, CARD) < 0.2 < edge(blender, WALL))
    previewed = blender.patch(0.5, 0.5, reach=150)
    assert np.array_equal(saved_as(blender, "previewed.exr").rgba, plain.rgba)

    blender("module('results.refocus').SETTLE = 0")
    blender.settle()
    blender.until("state().file.overlay is None")
    assert np.abs(blender.patch(0.5, 0.5, reach=150) - previewed).mean() < 0.03
    refocused = saved_as(blender, "refocused.exr")
    assert refocused.lens is None
    blender.render()
    assert np.array_equal(refocused.rgba, saved_as(blender, "rendered.exr").rgba)


@pytest.mark.slow
def test_pick_focus_follows_a_drag_on_the_backdrop_and_sets_the_camera(blender, desktop, until):
    blender.render()
    blender.point_at("IMAGE_EDITOR", -1)
    blender.key("alt+F4")
    blender("windows()[0].workspace = bpy.data.workspaces['Compositing']")
    blender.until("len(windows()) == 1 and windows()[0].screen.name == 'Compositing'")
    blender("space = editor('NODE_EDITOR').spaces.active; space.show_backdrop = True")
    blender("space.backdrop_zoom, space.backdrop_offset = 0.8, (-500, 20)")
    until(lambda: edge(blender, CARD, "NODE_EDITOR", 0) > 0.4)

    def pick():
        blender(
            "with inside(editor('NODE_EDITOR')):\n"
            "    bpy.ops.defocal.pick_focus('INVOKE_DEFAULT', camera=True)"
        )
        blender.point(*blender.place(*WALL, "NODE_EDITOR"))
        desktop.xdotool("mousedown", 1)
        blender.until("abs(studio.camera.dof.focus_distance - 6) < 1e-3")

    pick()
    blender.key("Escape")
    desktop.xdotool("mouseup", 1)
    blender.until("studio.camera.dof.focus_distance == 2 and state().file.picking is None")
    blender("studio.camera.dof.focus_distance = 3")
    pick()
    blender.point(*blender.place(*CARD, "NODE_EDITOR"))
    blender.until("abs(studio.camera.dof.focus_distance - 2) < 1e-3")
    desktop.xdotool("mouseup", 1)
    blender.until("state().file.picking is None")
    assert not blender("node().node_tree.defocal.override_focus")


@pytest.mark.slow
def test_an_animation_is_refocused_after_reopening(blender, start, until):
    blender(
        "scene.frame_end, scene.render.filepath = 2, '//frame'\n"
        "for frame in (1, 2):\n"
        "    bpy.data.objects['Card.001'].location.y = 9 * (frame == 1)\n"
        "    bpy.data.objects['Card.001'].keyframe_insert('location', frame=frame)\n"
        "bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / 'shot.blend'))"
    )
    blender.render("ctrl+F12")
    blender.close()

    def is_orange():
        red, _, blue = blender.patch(*CARD, reach=60).mean(axis=(0, 1))
        return red > blue + 0.1

    blender = start("shot.blend")
    blender.point_at("VIEW_3D")
    blender.key("F11")
    blender.until("len(windows()) == 2")
    blender("scene = bpy.context.scene; scene.camera.data.dof.focus_distance = 6")
    blender("scene.frame_set(2)")
    until(lambda: is_orange() and edge(blender, CARD) < 0.2)
    blender("scene.frame_set(1)")
    blender.settle()
    blender.until("state().file.overlay is None")
    until(lambda: not is_orange() and edge(blender, WALL) > 0.4)

    blender.open_sidebar("VIEW_3D")
    last = blender.folder / "frame0002.exr"
    written = last.stat().st_mtime_ns
    blender.click("defocal.refocus_animation", "VIEW_3D")
    until(lambda: last.stat().st_mtime_ns != written)
    blender.settle()
    assert defocal.read_frame(last).lens.focus_distance == 6
    assert blender("[scene.render.engine, scene.render.use_lock_interface]") == ["CYCLES", False]


@pytest.mark.parametrize("engine", ["CYCLES", "BLENDER_EEVEE"])
@pytest.mark.slow
def test_a_viewports_local_camera_is_followed_or_refused(blender, until, engine):
    blender(
        f"scene.render.engine = {engine!r}\n"
        "space = editor('VIEW_3D').spaces.active\n"
        "space.use_local_camera, space.camera = True, studio.new_camera(0.4)\n"
        "space.camera.data.dof.focus_distance, space.camera.data.dof.use_dof = 6, True"
    )
    blender.render()
    assert blender("status().spec.optics.lens.focus_distance") == 6
    until(lambda: edge(blender, CARD) < 0.2 < edge(blender, WALL))

    blender.point_at("PROPERTIES")
    blender.key("F12")
    blender.until("status().spec and status().spec.optics.lens.focus_distance == 2")
    blender.settle()
    blender(
        "with inside(editor('VIEW_3D')): bpy.ops.render.render('INVOKE_DEFAULT', use_viewport=True)"
    )
    until(lambda: "Local Camera" in blender.log)


def test_depth_from_photographs_opens_on_its_own_picture(blender, until):
    blender("scene.render.resolution_percentage, scene.cycles.samples = 150, 1")
    blender("studio.camera.dof.aperture_fstop = 2")
    blender.render()
    defocal.write_image(blender.folder / "blurred.png", saved_as(blender, "blurred.exr").rgba)
    blender("node().mute = True")
    blender.render()
    defocal.write_image(blender.folder / "sharp.png", saved_as(blender, "sharp.exr").rgba)
    blender(
        "tools = bpy.context.window_manager.defocal_depth\n"
        "tools.sharp, tools.blurred = str(FOLDER / 'sharp.png'), str(FOLDER / 'blurred.png')\n"
        "bpy.data.objects['Card.001'].hide_render = True"
    )
    blender.render()  # so that the editors hold another picture
    blender(
        "bpy.ops.defocal.make_depth(); job = state().jobs['defocal.make_depth']; shares = set()\n"
        "bpy.app.timers.register(lambda: shares.add(job.progress) or 0.01)"
    )
    blender.until("not job.running")
    assert blender("job.message").startswith("Wrote")
    assert blender("any(0 < share < 1 for share in shares)")

    blender("with inside(editor('IMAGE_EDITOR', -1)): bpy.ops.defocal.refocus_photo()")
    kind = blender("windows()[-1].screen.areas[0].type")
    blender.raise_window(-1)
    until(lambda: np.subtract(*blender.patch(*CARD, kind, reach=90).mean(axis=(0, 1))[::2]) > 0.1)
    blender.until("any(each.picture for each in state().file.statuses.values())")


@pytest.mark.slow
def test_the_timeline_loads_frames_and_leaves_the_interface_as_it_is(blender, desktop):
    blender("scene.frame_end, scene.render.filepath = 3, str(FOLDER / 'frame')")
    blender.render("ctrl+F12")
    timeline = "editor('DOPESHEET_EDITOR')"
    blender(f"with inside({timeline}): bpy.ops.action.view_all()")
    blender(
        "bpy.context.view_layer.objects.active = bpy.data.objects['Card']\n"
        "with inside(editor('VIEW_3D')): bpy.ops.object.mode_set(mode='EDIT')"
    )
    interface = "bpy.context.mode, [area.ui_type for area in windows()[0].screen.areas]"
    before = blender(interface)
    left, top, _, _ = blender.rectangle("DOPESHEET_EDITOR")
    blender.raise_window(0)
    for frame in (2, 3, 1):
        x, _ = blender(f"region({timeline}).view2d.view_to_region({frame}, 0, clip=False)")
        blender.point(left + x, top + 10)
        desktop.xdotool("click", 1)
        blender.until(f"status().spec and status().spec.source.frame == {frame}")
    assert blender(interface) == before


def test_the_program_renders_in_the_background_with_nodes_before_ours(blender, desktop):
    blender(
        "studio.insert('CompositorNodeExposure', node().inputs['Image'])\n"
        "node().id_data.nodes['Exposure'].inputs[1].default_value = -1\n"
        "scene.frame_end, scene.render.filepath = 2, '//frame'\n"
        "bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / 'shot.blend'))"
    )
    blender.render()
    desktop.blender("-b", blender.folder / "shot.blend", "-a")
    written = defocal.read_frame(blender.folder / "frame0001.exr").rgba
    assert np.array_equal(written, saved_as(blender, "window.exr").rgba)
    assert written[..., 2].max() == pytest.approx(0.45, abs=0.05)
