"""The node as a node: adding, removing, duplicating, undoing, saving, and several at once."""

from pathlib import Path

import bpy
import numpy as np
import pytest

from defocal import blender
from defocal.blender import versions
from defocal.blender.node import graph
from defocal.blender.results import render_result, status


def test_adding_and_removing_keeps_the_users_nodes_and_links(studio):
    tree = versions.ensure_compositor(studio.scene)
    exposure = studio.insert("CompositorNodeExposure", studio.output)
    viewer, saver = map(tree.nodes.new, ("CompositorNodeViewer", "CompositorNodeOutputFile"))
    if not versions.EMBEDDED_TREE:
        saver.file_output_items.new("RGBA", "Raw")
    for node in (viewer, saver):
        tree.links.new(studio.render_layers.outputs["Image"], node.inputs[0])
    before = studio.contents()

    node = studio.add_node()
    assert studio.scene.view_layers[0].use_pass_z
    links = graph.Links(tree)
    assert links.into(exposure.inputs[0]) == links.into(viewer.inputs[0]) == node.outputs[0]
    assert saver.inputs[0].links[0].from_node == studio.render_layers
    assert bpy.ops.defocal.remove_node() == {"FINISHED"}
    assert studio.contents() == before


def test_a_link_from_the_sharp_alpha_gets_the_blurred_one(studio):
    studio.card(6, 1.5, (1, 1, 1))
    studio.scene.render.film_transparent = True
    versions.ensure_compositor(studio.scene)
    cut_out = studio.insert("CompositorNodeSetAlpha", studio.output)
    studio.tree.links.new(studio.render_layers.outputs["Alpha"], cut_out.inputs["Alpha"])
    sharp = studio.render()
    studio.add_node()
    assert (studio.render()[..., 3] > 0.01).sum() > 1.5 * (sharp[..., 3] > 0.01).sum()
    bpy.ops.defocal.remove_node()
    assert np.array_equal(studio.render(), sharp)


def test_adding_again_does_not_blur_twice(studio):
    studio.still_life()
    studio.add_node()
    once = studio.render()
    assert not studio.add_node().outputs[0].is_linked
    assert np.array_equal(studio.render(), once)


@pytest.mark.skipif(versions.EMBEDDED_TREE, reason="4.5's tree has no Group Input")
def test_a_tree_that_starts_from_its_group_input(studio):
    studio.still_life()
    studio.add_node()
    expected, tree = studio.render(), studio.tree
    bpy.ops.defocal.remove_node()
    tree.nodes.remove(studio.render_layers)
    tree.interface.new_socket("Image", socket_type="NodeSocketColor")
    tree.links.new(tree.nodes.new("NodeGroupInput").outputs[0], studio.output)
    studio.add_node()
    assert np.allclose(studio.render(), expected, atol=1e-5)


def test_a_duplicate_has_settings_of_its_own(studio, settle):
    studio.still_life()
    first = studio.add_node()
    first.node_tree.defocal.override_focus = True
    studio.pull_focus(first.node_tree.defocal)
    near = studio.render()
    second = studio.tree.nodes.new("CompositorNodeGroup")
    second.node_tree = first.node_tree  # what Shift+D makes
    for name in ("Image", "Depth"):
        studio.tree.links.new(studio.render_layers.outputs[name], second.inputs[name])
    settle()
    chosen = second.node_tree.defocal
    chosen.focus_distance = 6
    chosen.keyframe_insert("focus_distance", frame=1)
    assert np.array_equal(studio.render(), near)

    studio.tree.links.new(second.outputs[0], studio.output)
    far = studio.render()
    assert studio.psnr(far, near) < 25
    studio.tree.nodes.remove(first)
    settle()
    assert np.array_equal(studio.render(), far)
    assert len([image for image in bpy.data.images if "Defocal Result" in image.name]) == 1


def test_undo_and_redo(studio, settle):
    studio.still_life()
    versions.ensure_compositor(studio.scene)
    before = studio.contents()
    bpy.ops.ed.undo_push(message="Start")
    studio.add_node()
    bpy.ops.ed.undo_push(message="Add")
    picture = studio.render()
    studio.camera.dof.focus_distance = 6
    settle()
    bpy.ops.ed.undo_push(message="Refocus")

    bpy.ops.ed.undo()
    settle()
    (node,) = graph.defocal_nodes(studio.scene)
    assert np.array_equal(studio.read(node.node_tree.nodes["Result"].image.filepath), picture)
    bpy.ops.ed.undo()
    settle()
    assert studio.contents() == before
    bpy.ops.ed.redo()
    assert np.array_equal(studio.render(), picture)


def test_saving_and_reopening_with_and_without_the_extension(studio, settle):
    studio.still_life()
    studio.add_node().node_tree.defocal.far_strength = 0.5
    before, path = studio.contents(), str(studio.folder / "shot.blend")
    picture, sharp = studio.render(), studio.sharp()
    studio.render()
    bpy.ops.wm.save_as_mainfile(filepath=path)
    settle()
    assert studio.tree.nodes["Defocal"].node_tree.nodes["Result"].image is not None

    bpy.ops.wm.open_mainfile(filepath=path)
    assert studio.contents() == before
    assert np.array_equal(studio.render(), picture)

    blender.unregister()
    assert np.array_equal(studio.render(), sharp)
    bpy.ops.wm.open_mainfile(filepath=path)
    assert not [image for image in bpy.data.images if image.source == "FILE"]
    assert np.array_equal(studio.render(), sharp)
    blender.register()
    assert np.array_equal(studio.render(), picture)


def test_disabling_leaves_no_handler_timer_or_file(studio):
    from defocal.blender import events, scratch

    studio.add_node()
    studio.render()
    blender.unregister()
    lists = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    handlers = [handler for each in lists if isinstance(each, list) for handler in each]
    assert not [handler for handler in handlers if "defocal" in handler.__module__]
    assert not bpy.app.timers.is_registered(events.tick)
    assert not scratch.folder().exists()


def add_up(studio, source):
    """Add a second Render Layers node's picture to the output."""
    mix = studio.tree.nodes.new("ShaderNodeMix")
    mix.data_type, mix.blend_type, mix.inputs[0].default_value = "RGBA", "ADD", 1
    studio.tree.links.new(studio.output.links[0].from_socket, mix.inputs["A"])
    studio.tree.links.new(source.outputs["Image"], mix.inputs["B"])
    studio.tree.links.new(mix.outputs["Result"], studio.output)


def own_collection(studio, name, thing):
    collection = bpy.data.collections.new(name)
    studio.scene.collection.children.link(collection)
    studio.scene.collection.objects.unlink(thing)
    collection.objects.link(thing)


def test_each_view_layer_can_have_a_node_or_keep_the_cameras_lens(studio):
    studio.card(6.001, 50, (0, 0, 0))
    own_collection(studio, "Left", studio.card(6, 0.24, (9, 9, 9), at=(-1, 0)))
    own_collection(studio, "Right", studio.card(6, 0.24, (9, 9, 9), at=(1, 0)))
    scene = studio.scene
    scene.cycles.samples, studio.camera.dof.use_dof = 64, True
    scene.view_layers.new("Second.Layer").layer_collection.children["Left"].exclude = True
    scene.view_layers[0].layer_collection.children["Right"].exclude = True
    second = versions.ensure_compositor(scene).nodes.new("CompositorNodeRLayers")
    second.layer = "Second.Layer"
    add_up(studio, second)
    cycles = studio.render()
    width = studio.spread(cycles[:, 32:])[0]

    studio.add_node()
    picture = studio.render()
    assert np.array_equal(picture[:, 32:, :3], cycles[:, 32:, :3])
    assert studio.spread(picture[:, :32])[0] == pytest.approx(width, rel=0.1)

    studio.add_node().node_tree.defocal.far_strength = 0.5
    picture = studio.render()
    assert studio.spread(picture[:, :32])[0] == pytest.approx(width, rel=0.1)
    assert studio.spread(picture[:, 32:])[0] == pytest.approx(0.55 * width, rel=0.1)

    scene.view_layers["Second.Layer"].use = False
    assert studio.render()[:, :32] == pytest.approx(picture[:, :32], abs=1e-5)


def test_scenes_have_their_own_nodes_and_cameras(studio):
    light = studio.light(at=(-1, 0))
    first = studio.scene
    studio.add_node()
    left = studio.render()

    other = first.copy()
    other.name = "Other/Scene"
    other.camera = bpy.data.objects.new("Camera", studio.camera.copy())
    other.camera.data.dof.aperture_fstop, other.camera.data.dof.use_dof = 0.2, True
    other.camera.location.x = -2
    other.collection.objects.link(other.camera)
    other.view_layers[0].update()
    if not versions.EMBEDDED_TREE:
        copy = studio.tree.copy()
        if versions.EFFECT_STACK:
            other.compositor_effects[0].node_group = copy
        else:
            other.compositing_node_group = copy
    for node in versions.compositor_trees(other)[0].nodes:
        if node.type == "R_LAYERS":
            node.scene = other
    with bpy.context.temp_override(scene=other):
        right = studio.render(scene=other.name)
    assert studio.spread(right)[0] == pytest.approx(0.55 * studio.spread(left)[0], rel=0.1)

    source = studio.tree.nodes.new("CompositorNodeRLayers")
    source.scene = other
    add_up(studio, source)
    node = studio.add_node()
    assert np.allclose(studio.render()[..., :3], (left + right)[..., :3], atol=1e-5)
    assert status.of(node.node_tree).spec.optics.lens.f_stop == pytest.approx(0.2)
    assert light.name in first.objects


def test_a_node_linked_from_a_library_is_refused(studio, refused):
    library = str(studio.folder / "library.blend")
    node = studio.add_node()
    bpy.data.libraries.write(library, {node.node_tree})
    with bpy.data.libraries.load(library, link=True) as (_, linked):
        linked.node_groups = ["Defocal"]
    node.node_tree = linked.node_groups[0]
    assert "linked from another file" in refused()


def test_a_viewer_shows_the_final_picture(studio):
    tree = versions.ensure_compositor(studio.scene)
    for viewer in [node for node in tree.nodes if node.type == "VIEWER"]:  # 4.5 makes one
        tree.nodes.remove(viewer)
    grade = studio.insert("CompositorNodeExposure", studio.output)
    studio.add_node()
    studio.add_node()
    (viewer,) = (node for node in studio.tree.nodes if node.type == "VIEWER")
    links = graph.Links(studio.tree)
    assert links.into(viewer.inputs[0]) == links.into(studio.output) == grade.outputs[0]
    areas = bpy.data.screens["Compositing"].areas
    assert "COMPOSITING" in map(render_result.shown_in, areas)
    for effect in getattr(studio.scene, "compositor_effects", ()):  # 5.3 previews the active one
        assert effect.is_active and effect.enable_for_preview


def test_the_radius_and_the_matte(studio):
    studio.still_life()
    studio.card(1.2, 0.2, (1, 1, 1), at=(0.3, 0))
    node, places = studio.add_node(), (24, [20, 34, 54])  # in focus, far and near
    studio.tree.links.new(node.outputs["Blur Radius"], studio.output)
    assert studio.render()[..., 0][places] == pytest.approx([0, 7.41, -7.41], abs=0.01)
    studio.tree.links.new(node.outputs["In Focus"], studio.output)
    assert studio.render()[..., 0][places] == pytest.approx([1, 0, 0], abs=1e-5)


def test_focus_and_f_stop_on_the_node(studio, settle, refused):
    studio.still_life()
    node, dof = studio.add_node(), studio.camera.dof
    focus, f_stop, chosen = node.inputs["Focus"], node.inputs["F-Stop"], node.node_tree.defocal
    dof.focus_distance, dof.aperture_fstop = 6, 0.2
    settle()
    assert (focus.default_value, f_stop.default_value) == pytest.approx((6, 0.2))
    assert not (chosen.override_focus or chosen.override_aperture)
    expected = studio.render()

    dof.focus_distance, dof.aperture_fstop = 3, 1
    settle()
    focus.default_value, f_stop.default_value = 6, 0.2
    assert np.array_equal(studio.render(), expected)
    assert chosen.override_focus and chosen.override_aperture
    assert dof.focus_distance == 3

    value = studio.tree.nodes.new("ShaderNodeValue")
    value.outputs[0].default_value, chosen.focus_distance = 6, 1
    studio.tree.links.new(value.outputs[0], focus)
    assert np.array_equal(studio.render(), expected)
    studio.tree.links.new(studio.render_layers.outputs["Depth"], focus)
    assert "Focus takes a Value node" in refused()


def test_keyframes_on_the_node_pull_focus(studio):
    studio.still_life()
    focus = studio.add_node().inputs["Focus"]
    for frame, distance in ((1, 2), (3, 6)):
        focus.default_value = distance
        focus.keyframe_insert("default_value", frame=frame)
    studio.scene.frame_set(1)
    pictures = studio.animation(3)
    bpy.ops.defocal.remove_node()
    studio.add_node()
    studio.pull_focus(studio.camera.dof)
    assert np.allclose(pictures, studio.animation(3), atol=1e-4)


def test_an_override_starts_from_the_camera_unless_it_was_set(studio):
    chosen, dof = studio.add_node().node_tree.defocal, studio.camera.dof
    for distance in (3, 4):
        dof.focus_distance, dof.aperture_blades, studio.camera.lens = distance, distance, distance
        chosen.override_focus = chosen.override_aperture = chosen.override_view = True
        assert chosen.focus_distance == chosen.blades == chosen.focal_length == distance
        chosen.override_focus = chosen.override_aperture = chosen.override_view = False
    chosen.focus_distance = 7
    for _ in range(2):
        chosen.override_focus = True
        assert chosen.focus_distance == 7


def test_a_file_with_the_first_format_renders_as_it_did(studio):
    stored = Path(__file__).parents[1] / "stored"
    bpy.ops.wm.open_mainfile(filepath=str(stored / "node-1.blend"))
    node = graph.defocal_nodes(studio.scene)[0]
    assert node.node_tree["defocal_format"] == 3
    assert node.node_tree.defocal.far_strength == 0.5
    studio.use_single_layer_files()
    # The stored frames are from that release's model, and from another Blender.
    old = np.load(stored / "node-1.npz")["frames"]
    assert min(map(studio.psnr, studio.animation(3), old)) > 39
    node.node_tree.defocal.far_strength = 1
    lost = min(map(studio.psnr, studio.animation(3), old))
    assert lost < 36, "the limit would let a lost setting pass"


def test_a_file_with_the_second_format_renders_as_it_did(studio):
    """It has two views, and a coloured aperture image, which was taken as grey."""
    stored = Path(__file__).parents[1] / "stored"
    bpy.ops.wm.open_mainfile(filepath=str(stored / "node-2.blend"))
    chosen = graph.defocal_nodes(studio.scene)[0].node_tree.defocal
    assert (chosen.far_strength, chosen.views, chosen.aperture_colour) == (0.5, 2, 0)
    studio.use_single_layer_files()
    old = np.load(stored / "node-2.npz")["frame"]
    assert studio.psnr(studio.render(), old) > 36
    chosen.aperture_colour = 1
    assert studio.psnr(studio.render(), old) < 33, "the limit would let a lost setting pass"
