"""From a camera and a node's settings to a shot: plain values that any thread may use."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, NodeTree, Object, Scene

from ..errors import DefocalError
from ..lens import Lens, Pixels
from . import edits, settings
from .shot import Shot

_OVERRIDES = {
    "override_focus": ("focus_distance",),
    "override_aperture": ("f_stop", "blades", "rotation", "ratio"),
    "override_view": ("focal_length", "sensor_width"),
}
_LENS_FIELDS = {name for names in _OVERRIDES.values() for name in names}


@dataclass(frozen=True)
class CameraState:
    """A camera on one frame. It is judged only later, as the node may override what is wrong."""

    lens: dict[str, Any]  # Lens fields, the rotation in radians
    pixel_aspect: float = 1.0
    clip_end: float = math.inf
    problem: str = ""


@dataclass(frozen=True)
class NodeState:
    """A node's settings on one frame."""

    overrides: dict[str, Any]
    near_strength: float
    far_strength: float


def scene_cameras(scene: Scene) -> list[Object]:
    """Every camera that `scene` may switch to."""
    objects = {scene.camera, *(marker.camera for marker in scene.timeline_markers)}
    return [camera for camera in objects if camera is not None and camera.type == "CAMERA"]


def read_camera(scene: Scene, camera: Object | None) -> CameraState:
    """`camera` must be evaluated, or else belong to the frame that the interface is on."""
    if camera is None or camera.type != "CAMERA":
        return CameraState(
            {}, problem=f'the scene "{scene.name}" has no camera to take a lens from'
        )
    data, render = camera.data, scene.render
    if data.type not in ("PERSP", "ORTHO"):
        kind = {"PANO": "panoramic"}.get(data.type, data.type.lower())
        return CameraState(
            {}, problem=f'"{camera.name}" is a {kind} camera, which is not supported'
        )

    pixel_aspect = render.pixel_aspect_x / render.pixel_aspect_y
    width, height = frame_size(scene)
    shape = width * pixel_aspect / height
    upright = data.sensor_fit == "VERTICAL" or (data.sensor_fit == "AUTO" and shape < 1)
    across = shape if upright else 1.0  # the frame's width over the side that the sensor spans
    sensor = data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width
    lens = {
        "focal_length": data.lens,
        "sensor_width": sensor * across,
        "ortho_width": data.ortho_scale * across if data.type == "ORTHO" else None,
        "focus_distance": _focus_distance(camera),
        "f_stop": data.dof.aperture_fstop,
        "blades": data.dof.aperture_blades,
        "rotation": data.dof.aperture_rotation,
        "ratio": data.dof.aperture_ratio,
    }
    return CameraState(lens, pixel_aspect, data.clip_end)


def read_node(group: NodeTree) -> NodeState:
    chosen = group.defocal
    overrides = {
        name: getattr(chosen, name)
        for switch, names in _OVERRIDES.items()
        if getattr(chosen, switch)
        for name in names
    }
    if chosen.override_view:
        overrides["ortho_width"] = None
    return NodeState(overrides, chosen.near_strength, chosen.far_strength)


def make_shot(camera: CameraState, node: NodeState, group: NodeTree) -> Shot:
    if camera.problem and not node.overrides.keys() >= _LENS_FIELDS:
        raise DefocalError(camera.problem)
    fields = camera.lens | node.overrides
    fields["rotation"] = math.degrees(fields["rotation"])
    lens = Lens(**fields)
    aperture, image = lens.aperture, group.defocal.aperture_image
    revision = image and (*edits.revision(image), image.filepath)
    if image is not None:
        aperture = replace(aperture, image=_transmission(image, revision))
    return Shot(
        lens=lens,
        aperture=aperture,
        aperture_revision=revision,
        pixel_aspect=camera.pixel_aspect,
        clip_end=camera.clip_end,
        near_strength=node.near_strength,
        far_strength=node.far_strength,
        model=model_path(group),
        device=settings.device(),
    )


def model_path(group: NodeTree) -> Path | None:
    path = group.defocal.model
    return Path(bpy.path.abspath(path, library=group.library)) if path else None


def frame_size(scene: Scene) -> tuple[int, int]:
    """The whole frame in pixels, whatever the border."""
    render = scene.render
    percent = render.resolution_percentage
    width, height = render.resolution_x * percent // 100, render.resolution_y * percent // 100
    return max(width, 1), max(height, 1)


def forget_images() -> None:
    _transmission.cache_clear()


def _focus_distance(camera: Object) -> float:
    dof = camera.data.dof
    target = dof.focus_object
    if target is None:
        return dof.focus_distance
    bone = target.pose and target.pose.bones.get(dof.focus_subtarget)
    point = (target.matrix_world @ bone.matrix if bone else target.matrix_world).translation
    axis = camera.matrix_world.col[2].xyz.normalized()
    return abs(axis.dot(point - camera.matrix_world.translation))


@lru_cache(maxsize=4)
def _transmission(image: Image, revision: object) -> Pixels:
    """The image's brightness, centred on a square, top row first."""
    width, height = image.size
    if not width:
        raise DefocalError(f'the aperture image "{image.name}" cannot be loaded')
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    grey = pixels[::-1, :, :3].mean(axis=2)
    if image.channels == 4 and not image.is_float:  # only float pixels are premultiplied
        grey *= pixels[::-1, :, 3]
    grey = np.nan_to_num(grey, posinf=0).clip(0)
    if not grey.any():
        raise DefocalError(f'the aperture image "{image.name}" is black: it lets no light in')
    rows, columns = max(width - height, 0), max(height - width, 0)
    return np.pad(grey, [(n // 2, n - n // 2) for n in (rows, columns)])
