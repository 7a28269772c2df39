"""Reads a dataset's index: which pairs exist, their split and their lens. See docs/datasets.md."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import DefocalError
from .lens import Lens

FORMAT = "defocal-dataset"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SCENE_RECORD = "scene.json"  # written last, so it marks a finished scene
PINHOLE = "pinhole.exr"
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Pair:
    """A pinhole image with its depth, and the same view through a lens."""

    name: str
    split: str
    pinhole: Path
    truth: Path
    lens: Lens
    family: str = ""
    views: Path | None = None  # the aperture views for this lens, if they were rendered


def read_pairs(folder: Path | str) -> list[Pair]:
    """The finished pairs of a generated dataset, even while it is being rendered.

    A folder of NAME.pinhole.exr, NAME.truth.exr and NAME.lens.json files is read as a test split.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise DefocalError(f"{folder} is not a folder")
    if (folder / MANIFEST).exists():
        read_manifest(folder)
        return [pair for scene in finished_scenes(folder) for pair in scene_pairs(scene)]
    pairs = [_loose_pair(path) for path in sorted(folder.glob("*.lens.json"))]
    if not pairs:
        raise DefocalError(f"{folder} is not a dataset: it has no {MANIFEST} and no *.lens.json")
    return pairs


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_record(folder / MANIFEST)
    if manifest.get("format") != FORMAT:
        raise DefocalError(f"{folder / MANIFEST} is not the manifest of a Defocal dataset")
    if manifest.get("version") != FORMAT_VERSION:
        raise DefocalError(
            f"{folder} has dataset format {manifest.get('version')}, and this Defocal reads "
            f"{FORMAT_VERSION}: upgrade Defocal"
        )
    if not isinstance(manifest.get("settings"), dict):
        raise DefocalError(f"{folder / MANIFEST} is damaged: it has no settings")
    return manifest


def scene_folder(folder: Path, index: int) -> Path:
    return folder / f"{index:06d}"


def truth_path(scene: Path, number: int) -> Path:
    return scene / f"truth-{number}.exr"


def views_path(scene: Path, number: int) -> Path:
    return scene / f"views-{number}.exr"


def is_finished(folder: Path, index: int) -> bool:
    return (scene_folder(folder, index) / SCENE_RECORD).exists()


def finished_scenes(folder: Path) -> list[Path]:
    return sorted(record.parent for record in folder.glob(f"{'[0-9]' * 6}/{SCENE_RECORD}"))


def scene_pairs(scene: Path) -> list[Pair]:
    record = read_record(scene / SCENE_RECORD)
    try:
        return [
            Pair(
                f"{scene.name}-{number}",
                record["split"],
                scene / PINHOLE,
                truth_path(scene, number),
                Lens(**lens),
                record["family"],
                views_path(scene, number) if "views" in record else None,
            )
            for number, lens in enumerate(record["lenses"])
        ]
    except (KeyError, TypeError, DefocalError) as error:
        raise DefocalError(f"{scene / SCENE_RECORD} is damaged: {error}") from error


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise DefocalError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(record, dict):
        raise DefocalError(f"{path} should hold a JSON object")
    return record


def _loose_pair(path: Path) -> Pair:
    name = path.name.removesuffix(".lens.json")
    fields = read_record(path)
    try:
        lens = Lens(**fields)
    except (TypeError, DefocalError) as error:
        raise DefocalError(f"{path} does not describe a lens: {error}") from error
    kinds = "pinhole", "truth", "views"
    pinhole, truth, views = (path.with_name(f"{name}.{kind}.exr") for kind in kinds)
    return Pair(name, "test", pinhole, truth, lens, views=views if views.exists() else None)
