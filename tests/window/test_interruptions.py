"""However a render is interrupted, Blender neither waits for the model nor crashes.

The model's process is paused, so a Blender that waited for it would hang until the test gives up.
"""

import os
import signal
import time

import numpy as np
import psutil
import pytest

import defocal

CLEAN = (
    "[len(bpy.data.scenes), bpy.context.preferences.filepaths.render_cache_directory,"
    " bpy.context.scene.render.use_render_cache, 'defocal_loans' in bpy.context.scene]"
)
RENDERING = "bpy.app.is_job_running('RENDER')"


def begin(blender, stage):
    """Returns the model's process, once the render has got to `stage`."""
    worker = psutil.Process(blender("state().worker.process.pid"))
    if stage == "model":
        os.kill(worker.pid, signal.SIGSTOP)
    else:
        blender("scene.cycles.samples = 1_000_000")
    blender.render(wait=False)
    blender.until(
        "status().progress is not None" if stage == "model" else "len(bpy.data.scenes) > 1"
    )
    return worker


def renders_again(blender):
    blender("bpy.context.scene.cycles.samples = 1")
    blender.render()
    return blender("status().picture is not None and not status().error")


@pytest.mark.parametrize("stage", [pytest.param("path tracing", marks=pytest.mark.slow), "model"])
def test_esc_closing_the_window_and_undo(blender, stage):
    for keys in (["Escape"], ["alt+F4"], ["ctrl+z"]):
        begin(blender, stage)
        blender.point_at("IMAGE_EDITOR", -1)
        blender.key(*keys)
        blender.until(f"not {RENDERING}")
        blender.settle()
        assert blender(CLEAN) == [1, "", False, False]
        assert not blender("status().error")
        blender("scene = bpy.context.scene; undo_push()")
        assert renders_again(blender)


def test_views_are_rendered_refocused_and_cancelled(blender):
    blender.open_sidebar("VIEW_3D")
    blender(
        "scene.render.resolution_percentage, scene.cycles.samples = 25, 8\n"
        "node().node_tree.defocal.views = 4\n"
        "before = studio.contents()"
    )
    blender.render()
    first = blender("status().picture.largest_radius")
    blender("studio.camera.dof.aperture_fstop /= 2")
    blender.until(f"status().picture.largest_radius > {1.9 * first}")
    assert blender("status().spec.source.has_views")

    # The third view is made endless, so that Esc comes between those done and those to come.
    blender(
        "reached = []\n"
        "def prolong(scene, depsgraph):\n"
        "    if scene.name.endswith('view 3'):\n"
        "        reached.append(1); depsgraph.view_layer_eval.samples = 1_000_000\n"
        "bpy.app.handlers.frame_change_post.append(prolong)"
    )
    blender.render(wait=False)
    blender.until("bool(reached)")
    blender.point_at("IMAGE_EDITOR", -1)
    assert blender(RENDERING)
    blender.key("Escape")
    blender.until(f"not {RENDERING}")
    blender.settle()
    assert blender(CLEAN) == [1, "", False, False]
    assert blender("studio.contents() == before and not status().error")
    assert blender("scene.cycles.samples, scene.view_layers[0].samples") == [8, 0]
    assert not blender("list(module('scratch').folder().glob('*.exr'))")


@pytest.mark.parametrize("stage", ["path tracing", "model"])
@pytest.mark.slow
def test_a_new_file(blender, stage):
    begin(blender, stage)
    blender("bpy.ops.wm.read_homefile()")
    assert blender(CLEAN) == [1, "", False, False]
    blender.still_life()
    assert renders_again(blender)


@pytest.mark.slow
def test_an_undo_before_the_render_has_been_prepared(blender):
    blender(
        "with inside(editor('VIEW_3D')):\n"
        "    bpy.ops.render.render('INVOKE_DEFAULT'); bpy.ops.ed.undo()"
    )
    blender.settle()
    assert blender(CLEAN) == [1, "", False, False]
    assert renders_again(blender)


@pytest.mark.parametrize("stage", ["path tracing", "model"])
@pytest.mark.slow
def test_quitting_leaves_no_process_and_no_borrowed_preference(blender, start, stage):
    blender("bpy.context.preferences.filepaths.render_cache_directory = '/mine'")
    worker = begin(blender, stage)
    blender("bpy.ops.wm.save_userpref()")
    blender.point_at("VIEW_3D")
    blender.key("ctrl+q")
    assert blender.process.wait(120) == 0
    assert not worker.is_running()
    start().until("bpy.context.preferences.filepaths.render_cache_directory == '/mine'")


@pytest.mark.parametrize("stage", ["path tracing", "model"])
@pytest.mark.slow
def test_disabling_the_extension(blender, stage):
    worker = begin(blender, stage)
    blender("bpy.ops.preferences.addon_disable(module=EXTENSION)")
    if stage == "path tracing":
        blender.point_at("IMAGE_EDITOR", -1)
        blender.key("Escape")
    blender.until(f"not {RENDERING} and not hasattr(bpy.types.NodeTree, 'defocal')")
    assert blender(CLEAN) == [1, "", False, False]
    assert not worker.is_running()
    assert "the extension was disabled" in blender.log
    blender("bpy.ops.preferences.addon_enable(module=EXTENSION)")
    blender.key("Escape")  # the message
    assert renders_again(blender)


def test_only_the_main_thread_writes_to_blenders_data(blender):
    """Each change that a render makes goes through one of these."""
    blender(
        "import threading\n"
        "threads = []\n"
        "def spy(owner, name):\n"
        "    real = getattr(owner, name)\n"
        "    def spied(*a, **k):\n"
        "        threads.append((name, threading.current_thread().name)); return real(*a, **k)\n"
        "    setattr(owner, name, spied)\n"
        "spy(module('temporary'), 'assign'); spy(module('node.group'), 'show')\n"
        "spy(module('render.hook'), 'remove_all'); spy(module('render.hook'), '_add_scene')\n"
        "spy(module('render.hook').Hook, 'use_depsgraph')\n"
        "scene.frame_end, scene.render.filepath = 2, str(FOLDER / 'frame')\n"
        "users = scene.users"
    )
    blender.render("ctrl+F12")
    names, threads = zip(*blender("threads"), strict=True)
    assert len(set(names)) == 5
    assert set(threads) == {"MainThread"}
    assert len(list(blender.folder.glob("frame*.exr"))) == 2
    assert blender("scene.users == users")


@pytest.mark.slow
def test_editing_and_saving_during_an_animation(blender, start):
    blender("scene.frame_end, scene.render.filepath = 6, str(FOLDER / 'frame')")
    blender.render("ctrl+F12", wait=False)
    while blender(RENDERING):
        blender(
            "scene.collection.children.link(bpy.data.collections.new('New'))\n"
            "bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / 'shot.blend'), copy=True)"
            " if len(bpy.data.scenes) > 1 else None"
        )
        time.sleep(0.2)
    blender.settle()
    assert len(list(blender.folder.glob("frame*.exr"))) == 6
    blender.close()
    assert start("shot.blend")(CLEAN) == [1, "", False, False]


@pytest.mark.slow
def test_a_viewport_render_is_left_alone(blender):
    blender(
        "scene.render.filepath = str(FOLDER / 'playblast.exr')\n"
        "with inside(editor('VIEW_3D')): bpy.ops.render.opengl(write_still=True)"
    )
    blender.settle()
    assert (blender.folder / "playblast.exr").exists()
    assert "Defocal" not in blender.log


@pytest.mark.slow
def test_an_edit_with_a_scene_strip(blender):
    blender(
        "edit = bpy.data.scenes.new('Edit'); edit.frame_end = 3\n"
        "edit.render.resolution_x, edit.render.resolution_y = 640, 360\n"
        "edit.render.filepath = str(FOLDER / 'cut')\n"
        "edit.sequence_editor_create().strips.new_scene('Shot', scene, 1, 1)\n"
        "edit.view_layers[0].update()\n"
        "with inside(editor('VIEW_3D')):\n"
        "    bpy.ops.render.render('INVOKE_DEFAULT', animation=True, scene='Edit')"
    )
    blender.settle()
    assert blender(CLEAN) == [2, "", False, False]
    assert "Defocal:" not in blender.log
    frames = [defocal.read_frame(path).rgba for path in blender.folder.glob("cut*.png")]
    assert len(frames) == 3
    assert all(abs(np.diff(frame[:40, :, 2], axis=1)).max() < 0.2 for frame in frames)  # the wall
