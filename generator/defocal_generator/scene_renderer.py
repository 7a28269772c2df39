"""Renders one scene of a dataset. It depends on the settings and its index alone."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.random import Generator

from defocal import dataset, lens_choice
from defocal.errors import DefocalError
from defocal.frames.aperture_views import view_parts
from defocal.images import lens_record
from defocal.images.atomic import PARTIAL_PREFIX, atomic_path, ends_with
from defocal.images.encoding import to_stored
from defocal.images.parts import Window
from defocal.lens import Lens

from . import chowdhury, exr
from .build import build_scene, studio_hdris
from .capture import capture, capture_views, configure, set_lens
from .manifest import write_record
from .scenes.assets import Assets, find_files
from .scenes.families import compose
from .scenes.meshes import Array
from .settings import MAX_LENSES, MAX_SCENES, DatasetSettings
from .user_scene import UserScene, wander

SMALL_LIGHT_SAMPLES = 4  # times as many, since few of a bokeh's rays hit its light
MIST_RANGE = 16  # subject distances
FRAMES_IN_A_ROW = 16  # from one set, as EEVEE takes long to compile another's shaders
BLEND_END = b"\xb1\xea\x92\x8f"  # of a compressed one: the magic number of seekable Zstandard


@dataclass(frozen=True)
class BuiltScene:
    """What is known of the scene that stands ready in Blender."""

    family: str
    camera: Lens  # focused on the subject
    blur: float  # the largest radius wanted, in pixels
    samples: int  # for the truth
    brightness: float = 1.0


class SceneRenderer:
    def __init__(self, settings: DatasetSettings, threads: int) -> None:
        self.settings = settings
        self.user_scene = UserScene(Path(settings.blend)) if settings.blend else None
        self.assets = Assets(
            studio_hdris() + find_files("hdris", settings.hdris),
            find_files("models", settings.models),
            find_files("textures", settings.textures),
        )
        self._set: tuple[int, BuiltScene, Any] | None = None  # its number, and its camera's place
        configure(settings.size, settings.denoised, threads, settings.uses_eevee)

    def randomness(self, index: int) -> list[Generator]:
        """Separate streams for scenery, lenses and noise: more lenses leave the scene as it is."""
        seeds = np.random.SeedSequence([self.settings.seed, index]).spawn(3)
        return [np.random.default_rng(seed) for seed in seeds]

    def set_up(self, rng: Generator) -> BuiltScene:
        settings, width = self.settings, self.settings.size[0]
        family = settings.families[rng.integers(len(settings.families))]
        blur = lens_choice.largest_blur(rng, width)
        if settings.radius:
            blur = float(np.exp(rng.uniform(*np.log(settings.radius))))
        fixed = settings.fixed_lens
        if fixed:
            blur = 2 * lens_choice.sky_radius(fixed, width)
        elif settings.preset == "chowdhury":
            blur = chowdhury.BLUR_RADIUS
        if self.user_scene:
            return BuiltScene("blend", self.user_scene.aim(rng, fixed), blur, settings.samples)
        camera = (fixed.focal_length, fixed.focus_distance) if fixed else None
        stage = compose(rng, family, settings.size, blur, self.assets, camera)
        stage.transparent &= settings.preset is None  # neither thesis has alpha
        build_scene(stage, settings.lit)
        is_noisy = stage.has_small_lights and not settings.uses_eevee
        samples = settings.samples * (SMALL_LIGHT_SAMPLES if is_noisy else 1)
        lens = Lens(stage.view.focal_length, 1, stage.view.distance)
        return BuiltScene(family, lens, blur, samples, stage.sky.brightness)

    def enter_set(self, number: int, rng: Generator) -> BuiltScene:
        """A random view within one of the scenes that all frames share."""
        scene = bpy.context.scene
        if self._set is None or self._set[0] != number:
            built = self.set_up(self.randomness(MAX_SCENES + number)[0])
            self._set = number, built, scene.camera.matrix_basis.copy()
        _, built, scene.camera.matrix_basis = self._set
        distance = wander(scene.camera.evaluated_get(bpy.context.evaluated_depsgraph_get()), rng)
        return replace(built, camera=replace(built.camera, focus_distance=distance))

    def choose_lenses(self, rng: Generator, built: BuiltScene, depth: Array) -> list[Lens]:
        settings = self.settings
        if settings.fixed_lens:
            return [settings.fixed_lens]
        if settings.preset == "chowdhury":
            return [] if settings.gaussian else [chowdhury.lens_for(built.camera, depth)]
        chosen = [
            lens_choice.random_lens(rng, built.camera, depth, built.blur, first=number == 0)
            for number in range(settings.lenses)
        ]
        if settings.focal_stack:
            return lens_choice.focal_stack(chosen[0], depth, built.blur, settings.lenses)
        return chosen

    def render(self, folder: Path, index: int) -> None:
        settings, scene = self.settings, dataset.scene_folder(folder, index)
        for leftover in scene.glob(f"{PARTIAL_PREFIX}*"):
            leftover.unlink(missing_ok=True)
        scenery, optics, noise = self.randomness(index)
        if settings.sets:
            built = self.enter_set(index // FRAMES_IN_A_ROW % settings.sets, scenery)
        else:
            built = self.set_up(scenery)
        mist = bpy.context.scene.world.mist_settings
        mist.start, mist.depth, mist.falloff = 0, MIST_RANGE * built.camera.focus_distance, "LINEAR"
        seed = int(noise.integers(2**30))
        pinhole = capture(None, settings.pinhole_samples, seed)
        gain = _exposure(pinhole.rgba) * np.exp(noise.normal(0, 0.2)) * built.brightness**0.5
        chosen = self.choose_lenses(optics, built, pinhole.depth)
        sharp, truth = _exposed(pinhole.rgba, gain), None
        passes = {"Z": pinhole.depth} | ({"mist": pinhole.mist} if settings.mist else {})
        header = _header(chosen[0]) if chosen else {}
        exr.write_channels(scene / dataset.PINHOLE, _halves(sharp) | passes, header)
        for number, lens in enumerate(chosen):
            truth = _exposed(capture(lens, built.samples, seed + 1 + number).rgba, gain)
            header = _header(lens, lens_record.EVERY_LAYER)
            exr.write_channels(dataset.truth_path(scene, number), _halves(truth), header)
            if settings.views > 1:
                self._render_views(dataset.views_path(scene, number), lens, gain, seed)
        if settings.preset == "chowdhury":
            chowdhury.write_pictures(scene, sharp, pinhole.depth, truth)
        if settings.save_blend:
            set_lens(chosen[0] if chosen else None)
            _save_blend(scene / "scene.blend")
        record = {
            "seed": settings.seed,
            "index": index,
            "split": settings.split(index),
            "family": built.family,
            "lenses": [asdict(lens) for lens in chosen],
            "focal_length": built.camera.focal_length,
            "camera_to_world": np.array(bpy.context.scene.camera.matrix_world).tolist(),
            "frame": bpy.context.scene.frame_current,
            "exposure": float(gain),
            "mist_range": mist.depth,
            "pinhole_samples": settings.pinhole_samples,
            "truth_samples": built.samples,
            "cycles_seed": seed,
            "denoised": settings.denoised,
            "blender": bpy.app.version_string,
        }
        if settings.views > 1:
            record["views"] = settings.views
        write_record(scene / dataset.SCENE_RECORD, record)

    def _render_views(self, path: Path, lens: Lens, gain: float, seed: int) -> None:
        settings = self.settings
        first = seed + 1 + MAX_LENSES  # with a truth's seed, shared noise would count as agreement
        views = [
            view._replace(rgba=to_stored(_exposed(view.rgba, gain), np.float16))
            for view in capture_views(lens, settings.views, settings.pinhole_samples, first)
        ]
        whole = Window(0, 0, *settings.size)
        # OpenImageIO cannot write a part without a name.
        exr.write_parts(path, view_parts(views, lens, whole, whole, first_name="view0"))


def _exposure(rgba: Array) -> float:
    """The gain that puts the frame's bright tones a little under white."""
    covered = rgba[rgba[..., 3] > 0.5, :3].mean(1)
    if not covered.size:
        return 1.0
    middle, bright = np.maximum(np.quantile(covered, [0.5, 0.9]), 1e-4)
    return float(np.clip(min(np.sqrt(0.18 / middle * 0.55 / bright), 1 / bright), 0.25, 6))


def _exposed(rgba: Array, gain: float) -> Array:
    if not np.isfinite(rgba).all():
        raise DefocalError("Cycles gave pixels that are not finite")
    return rgba * (gain, gain, gain, 1)


def _halves(rgba: Array) -> dict[str, Array]:
    return dict(zip("RGBA", np.moveaxis(to_stored(rgba, np.float16), -1, 0), strict=True))


def _header(lens: Lens, *defocused: str) -> dict[str, str]:
    return {lens_record.ATTRIBUTE: lens_record.LensRecord(lens, defocused).to_text()}


def _save_blend(path: Path) -> None:
    for image in bpy.data.images:
        if image.is_dirty and image.source == "GENERATED":
            image.pack()
    with atomic_path(path) as partial:
        bpy.ops.wm.save_as_mainfile(filepath=str(partial), copy=True, compress=True)
        if not ends_with(partial, BLEND_END):  # Blender reports success on a full disk
            raise DefocalError("the file was cut short")
