"""Verifies a dataset's files, and gathers each split's depths and blur radii on the way."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from defocal import dataset
from defocal.dataset import Pair
from defocal.errors import DefocalError
from defocal.frames import Frame, read_frame
from defocal.optics.depth import inverse_depth
from defocal.progress import Progress

from .scenes.meshes import Array

DEPTH_BINS = np.geomspace(0.01, 1000, 61)  # scene units; the sky falls in the last
RADIUS_BINS = np.arange(-64.5, 65)  # pixels


@dataclass
class SplitStatistics:
    scenes: int = 0
    pairs: int = 0
    depths: Array = field(default_factory=lambda: np.zeros(len(DEPTH_BINS) - 1))
    radii: Array = field(default_factory=lambda: np.zeros(len(RADIUS_BINS) - 1))


@dataclass(frozen=True)
class CheckedScene:
    name: str
    split: str
    family: str
    pinhole: Path
    defocused: Path  # the first such picture


@dataclass
class Audit:
    splits: dict[str, SplitStatistics] = field(default_factory=dict)
    scenes: list[CheckedScene] = field(default_factory=list)  # the sound ones
    faults: list[str] = field(default_factory=list)
    gaps: list[int] = field(default_factory=list)  # unfinished, and below the last one begun


def audit(folder: Path) -> Audit:
    report = Audit()
    loose, settings = {}, {}
    if (folder / dataset.MANIFEST).exists():
        settings = dataset.read_manifest(folder)["settings"]
        scenes = dataset.finished_scenes(folder)
        last = max((int(path.name) for path in folder.glob("[0-9]" * 6)), default=-1)
        report.gaps = sorted(set(range(last + 1)) - {int(scene.name) for scene in scenes})
    else:
        loose = {folder / pair.name: pair for pair in dataset.read_pairs(folder)}
        scenes = list(loose)
    progress = Progress(0, len(scenes), "scenes")
    for done, path in enumerate(scenes, 1):
        try:
            if pair := loose.get(path):
                scene = CheckedScene(pair.name, pair.split, "", pair.pinhole, pair.truth)
                _tally(report, scene, [pair])
            else:
                _generated(report, path, settings)
        except (DefocalError, OSError) as error:
            report.faults.append(f"{path.name}: {error}")
        if done % 100 == 0 or done == len(scenes):
            progress.show(done)
    return report


def _generated(report: Audit, path: Path, settings: dict) -> None:
    record, pairs = dataset.read_record(path / dataset.SCENE_RECORD), dataset.scene_pairs(path)
    if (record.get("seed"), record.get("index")) != (settings.get("seed"), int(path.name)):
        raise DefocalError("its record belongs to another dataset or index")
    if record.get("split") not in dataset.SPLITS:
        raise DefocalError(f"its split is {record.get('split')}")
    if len(pairs) != (0 if settings.get("gaussian") else settings.get("lenses")):
        raise DefocalError(f"it has {len(pairs)} lenses, unlike the manifest")
    size = tuple(settings.get("size", ()))
    if settings.get("preset") == "chowdhury":
        for name in ("sharp", "labels", "defocused"):
            _read(path / f"{name}.png", size)
    defocused = pairs[0].truth if pairs else path / "defocused.png"
    family = str(record.get("family"))
    scene = CheckedScene(path.name, record["split"], family, path / dataset.PINHOLE, defocused)
    _tally(report, scene, pairs, size)


def _tally(report: Audit, scene: CheckedScene, pairs: list[Pair], size: tuple = ()) -> None:
    depth = _read(scene.pinhole, size).depth
    if depth is None or np.isnan(depth).any():
        raise DefocalError(f"{scene.pinhole.name} has no depth, or NaN in it")
    for pair in pairs:
        if _read(pair.truth, depth.shape[::-1]).lens not in (None, pair.lens):
            raise DefocalError(f"{pair.truth.name} was rendered with another lens than is listed")
        if pair.views and not _read(pair.views, depth.shape[::-1]).aperture_views:
            raise DefocalError(f"{pair.views.name} holds no aperture views")
    split = report.splits.setdefault(scene.split, SplitStatistics())
    split.scenes += 1
    split.pairs += len(pairs)
    split.depths += _histogram(1 / np.maximum(inverse_depth(depth), 1e-9), DEPTH_BINS)
    for pair in pairs:
        split.radii += _histogram(pair.lens.blur_radius(depth, depth.shape[1]), RADIUS_BINS)
    report.scenes.append(scene)


def _read(path: Path, size: tuple) -> Frame:
    frame = read_frame(path)
    height, width = frame.rgba.shape[:2]
    if size and (width, height) != size:
        raise DefocalError(f"{path.name} is {width}x{height}, not {'x'.join(map(str, size))}")
    if not np.isfinite(frame.rgba).all():
        raise DefocalError(f"{path.name} has pixels that are not finite")
    return frame


def _histogram(values: Array, bins: Array) -> Array:
    return np.histogram(values.astype(float).clip(bins[0], bins[-1]), bins)[0]
