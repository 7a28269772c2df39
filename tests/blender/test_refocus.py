"""Render once, then change the focus."""

import threading
from types import SimpleNamespace

import bpy
import numpy as np
import pytest

from defocal.blender import events, group, operators, shot, status


@pytest.fixture
def rendered(studio):
    studio.still_life()
    node = studio.add_node()
    studio.render()
    return node


def shown(studio, node):
    return studio.read(group.shown(node.node_tree))


def composite_alone(studio):
    """What Blender's compositor makes of the node as it stands, with no extension to prompt it."""
    bpy.app.handlers.render_init.remove(events.render_init)
    picture = studio.render()
    bpy.app.handlers.render_init.append(events.render_init)
    return picture


def test_a_change_updates_the_composite_without_path_tracing(studio, rendered, settle):
    first = group.shown(rendered.node_tree)
    settle()
    assert group.shown(rendered.node_tree) == first

    renders = []
    bpy.app.handlers.render_pre.append(lambda *_: renders.append(1))
    studio.camera.dof.focus_distance = 6
    settle()
    assert not renders
    assert np.array_equal(composite_alone(studio), studio.render())


def test_a_compositor_of_another_size_shows_its_own_picture(studio, rendered, settle):
    """As the 3D Viewport's does."""
    settle()
    studio.scene.render.resolution_x = 50
    assert np.array_equal(composite_alone(studio), studio.sharp())


def test_the_timer_notices_an_edit_by_itself(studio, rendered, settle, monkeypatch):
    monkeypatch.setattr(events, "RECHECK", 1e9)
    settle()
    assert events.tick() == events.IDLE_INTERVAL
    studio.camera.dof.aperture_fstop = 0.2
    bpy.context.view_layer.update()
    assert events.tick() == events.BUSY_INTERVAL


def test_a_small_preview_comes_first_and_off_the_main_thread(studio, settle, monkeypatch):
    monkeypatch.setattr(shot, "PREVIEW_PIXELS", 32 * 24)
    studio.still_life()
    studio.scene.render.resolution_x = 65
    node = studio.add_node()
    before, threads = studio.render(), []

    def develop(*arguments, real=shot.develop):
        threads.append(threading.current_thread())
        return real(*arguments)

    monkeypatch.setattr(shot, "develop", develop)
    studio.camera.dof.focus_distance = 6
    settle(until=lambda: status.of(node.node_tree).is_preview)
    assert shown(studio, node).shape == (16, 21, 4)
    preview = composite_alone(studio)
    settle()
    final = shown(studio, node)
    assert len(threads) == 2
    assert threading.main_thread() not in threads
    assert studio.psnr(preview, final) > studio.psnr(before, final) + 3

    studio.camera.dof.focus_distance = 2
    settle(until=lambda: status.of(node.node_tree).is_preview)
    assert np.array_equal(studio.render(), before)  # a render never takes the preview


def test_an_edit_upstream_is_followed(studio, rendered, settle):
    plain = shown(studio, rendered)[..., :3]
    curves = studio.insert("CompositorNodeCurveRGB", rendered.inputs["Image"])
    settle()
    assert np.allclose(shown(studio, rendered)[..., :3], plain, atol=2e-3)
    path = group.shown(rendered.node_tree)
    curves.location.x += 10
    settle()
    assert group.shown(rendered.node_tree) == path

    curves.mapping.curves[3].points[1].location = (1, 0.5)
    curves.mapping.update()
    settle()
    assert np.abs(shown(studio, rendered)[..., :3] - plain / 2).mean() < 0.01


def test_another_frames_lens_never_reaches_the_kept_frame(studio, rendered, settle):
    picture = shown(studio, rendered)
    studio.pull_focus(studio.camera.dof)
    studio.scene.frame_set(3)
    settle()
    assert np.array_equal(shown(studio, rendered), picture)
    assert "frame 1" in status.of(rendered.node_tree).hint
    studio.scene.frame_set(1)
    settle()
    assert not status.of(rendered.node_tree).hint


def test_passes_of_an_older_render_are_never_used(studio, rendered, settle):
    rendered.mute = True
    studio.render()
    rendered.mute = False
    settle()
    assert group.shown(rendered.node_tree) is None
    assert "Render once" in status.of(rendered.node_tree).hint


def test_picking_the_focus(studio, settle):
    studio.card(2, 0.3, (1, 1, 1), at=(-0.5, 0.35))
    studio.card(6, 1, (1, 1, 1))
    chosen = studio.add_node().node_tree.defocal
    assert not bpy.ops.defocal.pick_focus.poll()
    studio.render()
    for position, distance in (((0.5, 0.5), 6), ((0.15, 0.82), 2), ((0.9, 0.1), 1e6)):
        assert bpy.ops.defocal.pick_focus(position=position) == {"FINISHED"}
        assert chosen.override_focus
        assert chosen.focus_distance == pytest.approx(distance, rel=1e-4)
    assert bpy.ops.defocal.pick_focus(position=(1.2, 0.5)) == {"CANCELLED"}


def test_a_click_on_the_backdrop_finds_its_pixel():
    space = SimpleNamespace(show_backdrop=True, backdrop_zoom=0.5, backdrop_offset=(100, -20))
    area = SimpleNamespace(type="NODE_EDITOR", spaces=SimpleNamespace(active=space))
    region = SimpleNamespace(width=1000, height=600)
    assert operators.picture_position(area, region, (600, 280), (800, 400)) == (0.5, 0.5)
    assert operators.picture_position(area, region, (400, 380), (800, 400)) == (0, 1)


def test_the_focus_view_tints_the_composite_but_no_render(studio, settle):
    for distance, x in ((1.2, -0.3), (2, 0), (6, 1.5)):
        studio.card(distance, (0.2 * distance, 9), (0.5, 0.5, 0.5), at=(x, 0))
    node = studio.add_node()
    plain = studio.render()
    node.node_tree.defocal.focus_view = True
    settle()
    assert shown(studio, node)[24, [9, 32, 55], :3].argmax(axis=1).tolist() == [0, 1, 2]
    assert np.array_equal(studio.render(), plain)
