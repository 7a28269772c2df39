"""From a camera and a node's settings to optics: plain values that any thread may use."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, Node, NodeTree, Object, Scene

from ...errors import DefocalError
from ...images.atomic import writing
from ...images.parts import Window
from ...lens import Lens
from ...look.settings import IDEAL, Look
from ...worker.specs import DepthUse, Framing, ModelChoice, Optics
from .. import preferences, scratch
from ..state import STATE
from . import group, look
from .graph import Links

OVERRIDES = {  # each switch of a node, and the fields of Lens that it takes from the node
    "override_focus": ("focus_distance",),
    "override_aperture": ("f_stop", "blades", "rotation", "ratio"),
    "override_view": ("focal_length", "sensor_width"),
}
_LENS_FIELDS = {name for names in OVERRIDES.values() for name in names}


@dataclass(frozen=True)
class CameraState:
    """A camera on one frame. It is judged only later, as the node may override what is wrong."""

    lens: dict[str, Any]  # Lens fields, the rotation in radians
    pixel_aspect: float = 1.0
    clip_end: float = math.inf
    problem: str = ""
    width_in_shifts: float = 1.0  # the frame's; a shift of 1 is the side that the sensor spans
    render_scale: float = 1.0


@dataclass(frozen=True)
class NodeState:
    """A node's settings on one frame."""

    overrides: dict[str, Any]
    near_strength: float
    far_strength: float
    look: Look = IDEAL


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
    scale = render.resolution_percentage / 100
    return CameraState(
        lens, pixel_aspect, data.clip_end, width_in_shifts=across, render_scale=scale
    )


def camera_at(scene: Scene, frame: int) -> Object | None:
    """As Blender switches by markers: the last one so far, or else the first."""
    cuts = [m for m in scene.timeline_markers if m.camera and not m.camera.hide_render]
    cuts.sort(key=lambda marker: marker.frame)
    passed = [marker for marker in cuts if marker.frame <= frame] or cuts[:1]
    return passed[-1].camera if passed else scene.camera


def read_node(tree: NodeTree, node: Node) -> NodeState:
    """`tree` is the node's group. Both must be evaluated, or neither."""
    chosen = tree.defocal
    overrides = {
        name: getattr(chosen, name)
        for switch, names in OVERRIDES.items()
        if getattr(chosen, switch)
        for name in names
    }
    if chosen.override_view:
        overrides["ortho_width"] = None
    overrides |= changed_fields(tree, node)
    return NodeState(overrides, chosen.near_strength, chosen.far_strength, look.read(chosen))


def changed_fields(tree: NodeTree, node: Node) -> dict[str, float]:
    """The node's own Focus and F-Stop, where they are edited, animated or linked.

    Otherwise they only show the value in use, and equal what the group has noted for them.
    """
    changed, links = {}, Links(node.id_data)
    for name, setting in group.LENS_INPUTS.items() if group.is_intact(tree) else ():
        field, source = node.inputs[name], links.into(node.inputs[name])
        shown = tree.get(shown_key(setting), field.default_value)
        if source and source.node.type == "VALUE":
            changed[setting] = source.default_value
        elif field.default_value != shown:
            changed[setting] = field.default_value
    return changed


def shown_key(setting: str) -> str:
    return f"defocal_shown_{setting}"


def check(camera: CameraState, node: NodeState) -> None:
    if camera.problem and not node.overrides.keys() >= _LENS_FIELDS:
        raise DefocalError(camera.problem)


def lens_of(fields: dict[str, Any]) -> Lens:
    """From fields as Blender has them, with the rotation in radians."""
    in_degrees: dict[str, Any] = {"rotation": math.degrees(fields["rotation"])}
    return Lens(**fields | in_degrees)


def optics(camera: CameraState, node: NodeState, tree: NodeTree) -> Optics:
    check(camera, node)
    chosen = tree.defocal
    image = chosen.aperture_image
    return Optics(
        lens=lens_of(camera.lens | node.overrides),
        aperture_image=image and _aperture_file(image),
        pixel_aspect=camera.pixel_aspect,
        clip_end=camera.clip_end,
        near_strength=node.near_strength,
        far_strength=node.far_strength,
        model=model_choice(tree),
        depth_use=DepthUse(chosen.depth_kind, chosen.depth_scale, chosen.map_blur),
        look=node.look,
        render_scale=camera.render_scale,
    )


def model_choice(tree: NodeTree) -> ModelChoice:
    if not tree.defocal.model:
        return ModelChoice(None, "", preferences.device())
    path = Path(bpy.path.abspath(tree.defocal.model, library=tree.library)).absolute()
    if not path.is_file():
        raise DefocalError(f"the model {path} does not exist")
    stat = path.stat()
    revision = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    return ModelChoice(path, revision, preferences.device())


def framing(scene: Scene) -> Framing:
    render, (width, height) = scene.render, frame_size(scene)
    box = (render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y)
    # Blender multiplies in single precision, and truncates.
    edges = np.array(box if render.use_border else (0, 1, 0, 1), np.float32)
    left, right, bottom, top = map(int, edges * np.array([width, width, height, height], "f4"))
    border = Window(left, height - top, right - left, top - bottom)
    return Framing((width, height), border, render.use_crop_to_border)


def frame_size(scene: Scene) -> tuple[int, int]:
    """The whole frame in pixels, whatever the border."""
    render = scene.render
    percent = render.resolution_percentage
    width, height = render.resolution_x * percent // 100, render.resolution_y * percent // 100
    return max(width, 1), max(height, 1)


def forget_apertures() -> None:
    """Not every change to an image's pixels is noticed, so each render reads them again."""
    while STATE.file.aperture_files:
        scratch.discard(STATE.file.aperture_files.popitem()[1])


def _focus_distance(camera: Object) -> float:
    dof = camera.data.dof
    target = dof.focus_object
    if target is None:
        return dof.focus_distance
    bone = target.pose and target.pose.bones.get(dof.focus_subtarget)
    point = (target.matrix_world @ bone.matrix if bone else target.matrix_world).translation
    axis = camera.matrix_world.col[2].xyz.normalized()
    return abs(axis.dot(point - camera.matrix_world.translation))


def _aperture_file(image: Image) -> Path:
    files, revision = STATE.file.aperture_files, (*STATE.edits.revision(image), image.filepath)
    if revision not in files:
        shape, path = look.pixels_of(image), scratch.new_path(".npy")
        with writing(path):
            np.save(path, shape)
        files[revision] = path
    return files[revision]
