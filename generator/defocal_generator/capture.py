"""Renders the current scene through a pinhole or a thin lens."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np

from defocal.lens import Lens

from .exr import read_channels
from .scenes.meshes import Array


@dataclass(frozen=True)
class Capture:
    rgba: Array  # linear and premultiplied, top row first
    depth: Array
    mist: Array


def configure(size: tuple[int, int], lit: bool, threads: int) -> None:
    """Set Cycles up so that both images estimate the same radiance, without bias between them."""
    scene = bpy.context.scene
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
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
    cycles.use_denoising = lit
    cycles.denoising_prefilter = "ACCURATE"
    cycles.caustics_reflective = cycles.caustics_refractive = False
    cycles.max_bounces = 8 if lit else 0
    cycles.diffuse_bounces, cycles.glossy_bounces, cycles.transmission_bounces = 1, 3, 8
    cycles.use_light_tree = False
    layer = bpy.context.view_layer
    layer.use_pass_z = layer.use_pass_mist = True


def capture(lens: Lens | None, samples: int, seed: int) -> Capture:
    """Render through `lens`, or through a pinhole if it is None."""
    scene = bpy.context.scene
    scene.cycles.samples, scene.cycles.seed = samples, seed
    dof = scene.camera.data.dof
    dof.use_dof = lens is not None
    if lens is not None:
        dof.focus_distance, dof.aperture_fstop = lens.focus_distance, lens.f_stop
        dof.aperture_blades, dof.aperture_ratio = lens.blades, lens.ratio
        dof.aperture_rotation = math.radians(lens.rotation)
    scene.update_tag()  # or persistent data keeps the last render's samples and seed
    bpy.ops.render.render()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "passes.exr"
        bpy.data.images["Render Result"].save_render(str(path))
        passes = {".".join(name.split(".")[-2:]): c for name, c in read_channels(path).items()}
    rgba = np.dstack([passes[f"Combined.{channel}"] for channel in "RGBA"])
    return Capture(rgba, passes["Depth.Z"], passes["Mist.Z"])
