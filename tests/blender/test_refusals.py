"""A render that cannot be right stops, says why, and leaves no frame."""

import shutil

import bpy
import numpy as np
import pytest

from defocal.blender import preferences
from defocal.blender.results import status


@pytest.mark.parametrize("content", [None, b"not a model"])
def test_a_model_that_cannot_run_stops_the_render(studio, refused, settle, content):
    path = studio.folder / "mine.onnx"
    if content:
        path.write_bytes(content)
    tree = studio.add_node().node_tree
    tree.defocal.model = str(path)
    assert "mine.onnx" in refused()
    settle()
    assert "mine.onnx" in status.of(tree).error


def test_the_preferences_choose_the_device(studio, refused):
    tree = studio.add_node().node_tree
    preferences.chosen().device = "cpu"
    studio.render()
    assert status.of(tree).picture.device == "cpu"
    if not shutil.which("nvidia-smi"):
        preferences.chosen().device = "cuda"
        assert "the device cuda is not usable" in refused()


def test_without_onnx_runtime_it_enables_says_why_and_exits_non_zero(another_blender, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('DLL load failed')")
    blender = another_blender(
        "import time\n"
        "from defocal import blender\n"
        "from defocal.blender import events\n"
        "from defocal.blender.results import status\n"
        "studio = Studio('.')\n"
        "blender.register()\n"
        "tree = studio.add_node().node_tree\n"
        "while not status.of(tree).error: events.tick(); time.sleep(0.02)\n"
        "print('panel:', status.of(tree).error)\n"
        "studio.folder = studio.folder.resolve()\n"
        "studio.animation(2) and print('wrote frames')\n"
    )
    printed = blender.communicate(timeout=120)[0]
    assert blender.returncode == 1, printed
    assert "panel: ONNX Runtime does not load: DLL load failed" in printed
    assert "Defocal: error: frame 1: ONNX Runtime does not load" in printed
    assert "wrote frames" not in printed


def test_render_single_layer_falls_back_on_the_cameras_lens(studio, refused):
    studio.still_life()
    chosen = studio.add_node().node_tree.defocal
    studio.render()
    studio.scene.render.use_single_layer = True
    studio.camera.dof.focus_distance = 6
    assert studio.psnr(studio.render(), studio.truth()) > 25
    assert not studio.camera.dof.use_dof
    chosen.far_strength = 2  # which no camera can do
    assert "single layer" in refused()


def test_rendering_one_named_layer_never_writes_the_previous_result(studio, refused, settle):
    studio.still_life()
    tree = studio.add_node().node_tree
    studio.render()
    studio.camera.dof.focus_distance = 6
    assert "single layer" in refused(layer="ViewLayer")
    settle()
    refocused = studio.read(status.of(tree).picture.path)
    assert np.array_equal(refocused, studio.render())


def test_what_would_come_out_wrong_is_refused_by_name(studio, refused):
    studio.still_life()
    node, render = studio.add_node(), studio.scene.render
    layer = studio.scene.view_layers[0]

    render.use_multiview = True
    assert "stereoscopy" in refused()
    render.use_multiview = False

    render.use_freestyle = layer.use_freestyle = True
    assert "Freestyle" in refused()
    render.use_freestyle = False

    mover = studio.insert("CompositorNodeTranslate", node.inputs["Image"])
    assert "moves the picture" in refused()
    mover.mute = True

    node.node_tree["defocal_format"] = 4
    assert "format 4" in refused()
    node.node_tree["defocal_format"] = 3

    second = studio.add_node()
    studio.tree.links.new(node.outputs[0], second.inputs["Image"])
    studio.tree.links.new(studio.render_layers.outputs["Depth"], second.inputs["Depth"])
    studio.tree.links.new(second.outputs[0], studio.output)
    assert "blur twice" in refused()
    bpy.ops.defocal.remove_node()

    layer.use_pass_z = False
    assert "turn on the Z pass" in refused()


def test_a_node_inside_a_group_is_refused(studio, refused):
    inner = studio.add_node().node_tree
    outer = bpy.data.node_groups.new("Mine", "CompositorNodeTree")
    outer.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    outer.nodes.new("CompositorNodeGroup").node_tree = inner
    wrapper = studio.tree.nodes.new("CompositorNodeGroup")
    wrapper.node_tree = outer
    studio.tree.links.new(wrapper.outputs[0], studio.output)
    assert "inside the group" in refused()


def test_a_panoramic_camera_is_refused_before_its_frame_is_path_traced(studio, traced, capfd):
    studio.still_life()
    studio.add_node()
    for frame, kind in ((1, "PERSP"), (3, "PANO")):
        marker = studio.scene.timeline_markers.new("Cut", frame=frame)
        marker.camera = studio.new_camera()
        marker.camera.data.type = kind
    assert len(studio.animation(4)) == 2
    assert traced == [1, 2]
    assert "frame 3: " in capfd.readouterr().err
    assert studio.scene.view_layers[0].use


def test_a_scripts_render_from_a_viewport_with_a_local_camera(studio, refused):
    studio.add_node()
    area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    area.spaces.active.use_local_camera, area.spaces.active.camera = True, studio.new_camera(1)
    studio.render(use_viewport=True)
    with bpy.context.temp_override(area=area):
        assert "Local Camera" in refused(use_viewport=True)


@pytest.mark.parametrize(("frame", "status"), [(1, 0), (2, 1)])
def test_only_a_retry_of_the_failed_frame_clears_the_exit_status(another_blender, frame, status):
    blender = another_blender(
        "from defocal import blender\n"
        "studio = Studio(Path.cwd())\n"
        "blender.register()\n"
        "studio.add_node()\n"
        "studio.camera.type = 'PANO'\n"
        "bpy.ops.render.render()\n"
        "studio.camera.type = 'PERSP'\n"
        f"studio.scene.frame_set({frame})\n"
        "studio.render()\n"
    )
    printed = blender.communicate(timeout=120)[0]
    assert "panoramic" in printed
    assert "Traceback" not in printed
    assert blender.returncode == status
