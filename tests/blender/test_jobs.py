"""The buttons that run another process: Generate Dataset, Train, Export and Make Depth."""

import sys

import bpy
import numpy as np
import pytest

import defocal
from defocal import dataset
from defocal.blender import preferences
from defocal.blender.node import graph
from defocal.blender.results import render_result
from defocal.blender.state import STATE


@pytest.fixture
def tools(studio):
    tools = bpy.context.window_manager.defocal_models
    tools.dataset, tools.run = (str(studio.folder / name) for name in ("-my data", "run; 1"))
    tools.size, tools.samples, tools.shading = (48, 32), 4, "emission"
    return tools


def test_generate_can_be_cancelled_and_resumed_and_leaves_the_scene_alone(studio, tools, finished):
    studio.add_node()
    before, tools.count = studio.contents(), 500
    bpy.ops.defocal.generate()
    with pytest.raises(RuntimeError, match="running already"):
        bpy.ops.defocal.generate()
    messages = set()
    finished("defocal.generate", until=lambda job: messages.add(job.message) or job.progress)
    assert all(text == "Starting" or "/500 scenes" in text for text in messages)  # no log lines
    bpy.ops.defocal.cancel_job(job="defocal.generate")
    assert finished("defocal.generate").message == "Cancelled"
    done = len({pair.pinhole for pair in dataset.read_pairs(studio.folder / "-my data")})
    assert 1 <= done < 500

    tools.count = done + 1
    bpy.ops.defocal.generate()
    job = finished("defocal.generate")
    assert (job.failed, job.progress) == (False, 1)
    assert len({p.pinhole for p in dataset.read_pairs(studio.folder / "-my data")}) == done + 1
    assert studio.contents() == before


def test_a_failed_job_says_why(studio, tools, finished):
    with pytest.raises(RuntimeError, match="Training Python"):
        bpy.ops.defocal.train()
    preferences.chosen().python = sys.executable
    tools.recipe = "no-such-recipe"
    bpy.ops.defocal.train()
    job = finished("defocal.train")
    assert job.failed
    assert "no-such-recipe" in job.message
    tools.dataset = "//data"
    with pytest.raises(RuntimeError, match="not saved yet"):
        bpy.ops.defocal.generate()


@pytest.mark.slow
def test_train_export_and_render_with_the_result(studio, tools, finished):
    pytest.importorskip("torch")
    preferences.chosen().python = sys.executable
    tools.count, tools.recipe, tools.steps = 2, "m2.2-radius", 2
    studio.still_life()
    studio.add_node()
    shipped = studio.render()
    assert not bpy.ops.defocal.use_model.poll()
    for name in ("generate", "train", "export"):
        getattr(bpy.ops.defocal, name)()
        job = finished(f"defocal.{name}")
        assert not job.failed, job.message
    assert STATE.jobs["defocal.train"].progress == 1
    bpy.ops.defocal.use_model()
    picture = studio.render()
    assert np.isfinite(picture).all()
    assert studio.psnr(picture, shipped) < 30  # two steps teach it nothing


def test_two_photographs_become_a_depth_image_and_a_scene_that_refocuses(studio, finished):
    studio.card(6, 12, (0.9, 0.9, 0.9), checks=15)
    studio.card(3, (1.2, 5), (0.9, 0.5, 0.2), at=(-0.6, 0), checks=17)
    studio.scene.render.resolution_percentage, studio.camera.dof.aperture_fstop = 150, 0.25
    sharp, depth = studio.sharp(), bpy.context.window_manager.defocal_depth
    for name, picture in (("sharp", sharp), ("blurred", studio.truth())):
        defocal.write_image(studio.folder / f"{name}.png", picture, bits=16)
        setattr(depth, name, str(studio.folder / "sharp.png"))
    depth.f_stop, depth.side = 0.25, "far"
    bpy.ops.defocal.make_depth()
    assert "identical" in finished("defocal.make_depth").message
    assert not bpy.ops.defocal.refocus_photo.poll()

    depth.blurred = str(studio.folder / "blurred.png")
    bpy.ops.defocal.make_depth()
    job = finished("defocal.make_depth")
    assert not job.failed, job.message
    found = defocal.read_frame(studio.folder / "sharp-depth.exr").depth
    assert np.median(found[:, :36]) == pytest.approx(3, rel=0.2)
    assert np.median(found[:, 60:]) == pytest.approx(6, rel=0.3)

    studio.camera.dof.focus_distance, original = 6, studio.scene
    truth = studio.truth()
    with bpy.context.temp_override(area=bpy.context.screen.areas[-1]):
        bpy.ops.defocal.refocus_photo()
    assert render_result.shown_in(bpy.context.screen.areas[-1]) == "COMPOSITING"
    (viewer,) = (node for node in studio.tree.nodes if node.type == "VIEWER")
    assert graph.Links(studio.tree).into(viewer.inputs[0]).node.name == "Defocal"
    assert studio.scene != original
    studio.use_single_layer_files()
    studio.tree.nodes["Defocal"].node_tree.defocal.focus_distance = 6
    assert studio.psnr(studio.render(), truth) > studio.psnr(sharp, truth) + 3
