"""Samples views of the user's own .blend, around its cameras and along their animation."""

from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix, Vector
from numpy.random import Generator

from defocal.errors import DefocalError
from defocal.lens import Lens

from .scenes.stage import SENSOR_WIDTH

WANDER = 0.2  # how far a view strays from its camera, in subject distances


class UserScene:
    def __init__(self, path: Path) -> None:
        try:
            bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
        except RuntimeError as error:
            raise DefocalError(f"cannot open {path}: {error}") from error
        scene = bpy.context.scene
        cameras = (each for each in scene.objects if each.type == "CAMERA")
        self.cameras = sorted((c for c in cameras if c.data.type == "PERSP"), key=lambda c: c.name)
        if not self.cameras:
            raise DefocalError(f"{path} has no perspective camera to take views around")
        _plain_render_settings(scene)
        scene.camera = bpy.data.objects.new("Defocal", bpy.data.cameras.new("Defocal"))
        scene.collection.objects.link(scene.camera)
        scene.camera.data.sensor_fit, scene.camera.data.sensor_width = "HORIZONTAL", SENSOR_WIDTH

    def aim(self, rng: Generator, fixed: Lens | None) -> Lens:
        """Move the scene's camera to a random view. Returns its lens, focused on what it faces."""
        scene = bpy.context.scene
        scene.frame_set(int(rng.integers(scene.frame_start, scene.frame_end + 1)))
        graph = bpy.context.evaluated_depsgraph_get()
        source = self.cameras[rng.integers(len(self.cameras))].evaluated_get(graph)
        distance, slope = wander(source, rng), source.data.sensor_width / source.data.lens / 2
        data, focal_length = scene.camera.data, SENSOR_WIDTH / 2 / slope * rng.uniform(0.9, 1.6)
        data.lens = fixed.focal_length if fixed else focal_length
        data.clip_start, data.clip_end = source.data.clip_start, source.data.clip_end
        return Lens(data.lens, 1, distance)


def wander(source: Any, rng: Generator) -> float:
    """Put the scene's camera near the camera `source`, and face a surface that that one sees.

    Returns the distance to it.
    """
    scene, graph = bpy.context.scene, bpy.context.evaluated_depsgraph_get()
    origin, turn, _ = source.matrix_world.decompose()
    slope = source.data.sensor_width / source.data.lens / 2
    for x, y in rng.uniform(-1, 1, (200, 2)) * (0.7 * slope, 0.4 * slope):
        direction = turn @ Vector((x, y, -1)).normalized()
        hit, target, *_ = scene.ray_cast(graph, origin + direction * 1e-3, direction)
        if hit:
            break
    else:
        raise DefocalError(f"{source.name} sees no surface at frame {scene.frame_current}")
    step = Vector(rng.uniform(-1, 1, 3)) * WANDER * (target - origin).length
    blocked, wall, *_ = scene.ray_cast(graph, origin, step.normalized(), distance=step.length)
    position = origin + ((wall - origin) / 2 if blocked else step)
    facing = (target - position).to_track_quat("-Z", "Y")
    scene.camera.matrix_world = Matrix.LocRotScale(position, facing, None)
    return float((target - position).length)


def _plain_render_settings(scene: Any) -> None:
    """Undo what would crop, smear, repeat or cut short a render, or swap its camera."""
    scene.animation_data_clear()
    scene.timeline_markers.clear()
    scene.world = scene.world or bpy.data.worlds.new("World")
    render, cycles, layer = scene.render, scene.cycles, bpy.context.view_layer
    render.use_border = render.use_multiview = render.use_motion_blur = False
    render.use_freestyle = render.use_stamp = False
    render.pixel_aspect_x = render.pixel_aspect_y = 1
    render.image_settings.color_management = "FOLLOW_SCENE"
    cycles.use_animated_seed = cycles.use_sample_subset = False
    cycles.time_limit = layer.samples = 0
    layer.cycles.use_denoising = True
    for each in scene.view_layers:
        each.use = each == layer
