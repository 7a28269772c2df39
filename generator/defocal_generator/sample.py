"""Renders one scene of a dataset. It depends on the settings and its index alone."""

import json
from dataclasses import asdict
from pathlib import Path

import bpy
import numpy as np

from defocal import dataset, lens_record
from defocal.atomic import atomic_path
from defocal.lens import Lens

from . import exr, lenses
from .build import build_scene
from .capture import capture, configure
from .scenes.assets import Assets
from .scenes.families import compose
from .scenes.meshes import Array
from .settings import Settings

SMALL_LIGHT_SAMPLES = 4  # times as many, since few of a bokeh's rays hit its light
MIST_RANGE = 16  # subject distances


def render_sample(folder: Path, index: int, settings: Settings, threads: int) -> None:
    scenery, optics, noise = map(
        np.random.default_rng, np.random.SeedSequence([settings.seed, index]).spawn(3)
    )
    hdris = Path(bpy.utils.system_resource("DATAFILES", path="studiolights/world"))
    assets = Assets(tuple(sorted(hdris.glob("*.exr"))))
    family = settings.families[scenery.integers(len(settings.families))]
    blur = lenses.largest_blur(scenery, settings.size[0])
    stage = compose(scenery, family, settings.size, blur, assets)
    build_scene(stage, settings.lit)
    configure(settings.size, settings.lit, threads)
    mist = bpy.context.scene.world.mist_settings
    mist.start, mist.depth, mist.falloff = 0, MIST_RANGE * stage.view.distance, "LINEAR"
    camera = Lens(stage.view.focal_length, 1, stage.view.distance)
    boost = SMALL_LIGHT_SAMPLES if stage.has_small_lights else 1
    seed = int(noise.integers(2**30))
    pinhole = capture(None, settings.pinhole_samples, seed)
    gain = _exposure(pinhole.rgba) * np.exp(noise.normal(0, 0.2)) * stage.sky.brightness**0.5
    chosen = [
        lenses.random_lens(optics, camera, pinhole.depth, blur, first=number == 0)
        for number in range(settings.lenses)
    ]
    scene = dataset.scene_folder(folder, index)
    passes = {"Z": pinhole.depth} | ({"mist": pinhole.mist} if settings.mist else {})
    exr.write_channels(
        scene / "pinhole.exr", _colour(pinhole.rgba, gain) | passes, _header(chosen[0])
    )
    for number, lens in enumerate(chosen):
        truth = capture(lens, settings.samples * boost, seed + 1 + number)
        header = _header(lens, lens_record.EVERY_LAYER)
        exr.write_channels(scene / f"truth-{number}.exr", _colour(truth.rgba, gain), header)
    record = {
        "seed": settings.seed,
        "index": index,
        "split": settings.split(index),
        "family": family,
        "lenses": [asdict(lens) for lens in chosen],
        "camera_to_world": np.array(bpy.context.scene.camera.matrix_world).tolist(),
        "exposure": float(gain),
        "mist_range": mist.depth,
        "pinhole_samples": settings.pinhole_samples,
        "truth_samples": settings.samples * boost,
        "cycles_seed": seed,
        "denoised": settings.lit,
        "blender": bpy.app.version_string,
    }
    with atomic_path(scene / dataset.SCENE_RECORD) as partial:
        partial.write_text(json.dumps(record, indent=1))


def _exposure(rgba: Array) -> float:
    """The gain that puts the frame's bright tones a little under white."""
    covered = rgba[rgba[..., 3] > 0.5, :3].mean(1)
    if not covered.size:
        return 1.0
    middle, bright = np.maximum(np.quantile(covered, [0.5, 0.9]), 1e-4)
    return float(np.clip(min(np.sqrt(0.18 / middle * 0.55 / bright), 1 / bright), 0.25, 6))


def _colour(rgba: Array, gain: float) -> dict[str, Array]:
    exposed = np.clip(rgba * (gain, gain, gain, 1), -6e4, 6e4).astype(np.float16)
    return dict(zip("RGBA", np.moveaxis(exposed, -1, 0), strict=True))


def _header(lens: Lens, *defocused: str) -> dict[str, str]:
    return {lens_record.ATTRIBUTE: lens_record.LensRecord(lens, defocused).to_text()}
