"""Renders the current scene through a pinhole or a thin lens."""

import math
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from defocal.aperture_views import plan_views
from defocal.errors import DefocalError
from defocal.images.atomic import scratch_file, writing
from defocal.lens import Lens
from defocal.optics.noise import unbiased
from defocal.optics.viewpoints import ApertureView

from .exr import read_parts
from .scenes.meshes import Array

GPU_BACKENDS = ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI")
NO_DENOISER = "this Blender has no Open Image Denoise: pass --no-denoise, or use blender.org's"


@dataclass(frozen=True)
class RenderPasses:
    rgba: Array  # linear and premultiplied, top row first
    depth: Array
    mist: Array
    noisy: Array | None  # `rgba` before the denoiser, if that ran


def configure(size: tuple[int, int], denoise: bool, threads: int, eevee: bool = False) -> None:
    """So that both images estimate the same radiance, without bias between them."""
    scene = bpy.context.scene
    render, cycles = scene.render, scene.cycles
    eevee_name = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
    render.engine = eevee_name if eevee else "CYCLES"
    render.resolution_x, render.resolution_y, render.resolution_percentage = *size, 100
    render.threads_mode, render.threads = "FIXED" if threads else "AUTO", max(threads, 1)
    render.use_persistent_data = True  # the lenses of a scene share its BVH and shaders
    render.use_compositing = render.use_sequencer = False
    if hasattr(render.image_settings, "media_type"):  # Blender 5
        render.image_settings.media_type = "MULTI_LAYER_IMAGE"
    render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
    render.image_settings.color_depth, render.image_settings.exr_codec = "32", "NONE"
    # Adaptive sampling would stop at a dark pixel before any of its rays had found a small light.
    cycles.use_adaptive_sampling = False
    cycles.sampling_pattern = "TABULATED_SOBOL"  # as quiet as blue noise, and faster
    cycles.sample_clamp_direct = 0
    cycles.use_denoising = denoise
    if denoise:
        try:
            cycles.denoiser, cycles.denoising_prefilter = "OPENIMAGEDENOISE", "ACCURATE"
        except TypeError:  # Cycles would leave the noise in, and say nothing
            raise DefocalError(NO_DENOISER) from None
    layer = bpy.context.view_layer
    layer.use_pass_z = layer.use_pass_mist = True


def use_device(device: str, worker: int, workers: int) -> str:
    """Select Cycles' GPUs, shared out among the workers, or else the CPU. Returns their names."""
    preferences = bpy.context.preferences.addons["cycles"].preferences
    built = {kind for kind, *_ in preferences.get_device_types(bpy.context)}
    for backend in GPU_BACKENDS if device != "cpu" else ():
        found = preferences.get_devices_for_type(backend) if backend in built else []
        if gpus := [each for each in found if each.type == backend]:
            mine = gpus[worker % len(gpus) :: workers]
            preferences.compute_device_type = backend
            for each in found:
                each.use = each in mine
            bpy.context.scene.cycles.device = "GPU"
            return ", ".join(f"{each.name} ({backend})" for each in mine)
    if device == "gpu":
        raise DefocalError("Cycles finds no GPU here: use --device cpu")
    bpy.context.scene.cycles.device = "CPU"
    return "the CPU"


def set_lens(lens: Lens | None) -> None:
    dof = bpy.context.scene.camera.data.dof
    dof.use_dof = lens is not None
    if lens is not None:
        dof.focus_distance, dof.aperture_fstop = lens.focus_distance, lens.f_stop
        dof.aperture_blades, dof.aperture_ratio = lens.blades, lens.ratio
        dof.aperture_rotation = math.radians(lens.rotation)


def capture(lens: Lens | None, samples: int, seed: int) -> RenderPasses:
    """Render through `lens`, or through a pinhole if it is None."""
    scene = bpy.context.scene
    scene.cycles.samples, scene.cycles.seed = samples, seed
    scene.eevee.taa_render_samples = samples
    set_lens(lens)
    scene.update_tag()  # or persistent data keeps the last render's samples and seed
    bpy.ops.render.render()
    path = Path(bpy.app.tempdir) / "passes.exr"
    with writing(path), scratch_file(path):
        bpy.data.images["Render Result"].save_render(str(path))
        parts = read_parts(path)  # Blender may cut the file short without a word
    passes = {".".join(n.split(".")[-2:]): plane for p in parts for n, plane in p.channels.items()}

    def colour(name: str) -> Array:
        return np.dstack([passes[f"{name}.{channel}"] for channel in "RGBA"])

    noisy = colour("Noisy Image") if "Noisy Image.R" in passes else None
    depth = passes["Depth.Z"]
    if scene.render.engine != "CYCLES":  # EEVEE 4.5 puts the sky at the far clipping plane
        depth = np.where(depth < 0.999 * scene.camera.data.clip_end, depth, np.float32(1e10))
    return RenderPasses(colour("Combined"), depth, passes["Mist.Z"], noisy)


def capture_views(lens: Lens, count: int, samples: int, seed: int) -> list[ApertureView]:
    """Pinhole views across the aperture of `lens`, which share `samples`."""
    scene = bpy.context.scene
    camera, size = scene.camera, (scene.render.resolution_x, scene.render.resolution_y)
    data, turn = camera.data, camera.matrix_basis.to_quaternion()
    framing = data.sensor_width, data.shift_x, data.shift_y
    views = []
    for index, (at, share) in enumerate(plan_views(count, lens, samples, size[0], size)):
        camera.delta_location = turn @ Vector((*at.place, 0))
        data.sensor_width = framing[0] / at.zoom
        # The shift keeps the focus plane where it was.
        data.shift_x, data.shift_y = (-step * at.magnification / at.focus for step in at.place)
        passes = capture(None, share, seed + index)
        views.append(ApertureView(unbiased(passes.rgba, passes.noisy), passes.depth, at))
    camera.delta_location = 0, 0, 0
    data.sensor_width, data.shift_x, data.shift_y = framing
    return views
