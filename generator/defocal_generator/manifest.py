"""Ties a folder to one set of settings, so that runs can resume and shard but never mix."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from defocal import dataset
from defocal.errors import DefocalError
from defocal.images.atomic import write_bytes

from .scenes.assets import SUFFIXES, find_files
from .settings import DatasetSettings

# Raise it with any change that makes the same settings give different pictures.
RECIPE = 1


def describe(settings: DatasetSettings) -> dict[str, Any]:
    """Files are known by their content, since a farm's machines may mount them anywhere."""
    stored = json.loads(json.dumps(asdict(settings)))
    for kind in SUFFIXES:
        stored[kind] = stored[kind] and _digest(find_files(kind, stored[kind]))
    stored["blend"] = settings.blend and _digest([Path(settings.blend)])
    version = dataset.FORMAT_VERSION
    return {"format": dataset.FORMAT, "version": version, "recipe": RECIPE, "settings": stored}


def claim(folder: Path, wanted: dict[str, Any]) -> None:
    """Write the manifest if there is none, and refuse a folder that has another."""
    has_scenes = next(folder.glob(f"*/{dataset.SCENE_RECORD}"), None) is not None
    if (folder / dataset.MANIFEST).exists():
        check(folder, wanted)
    elif has_scenes:
        raise DefocalError(f"{folder} holds scenes but no {dataset.MANIFEST}: use another --out")
    else:
        write_record(folder / dataset.MANIFEST, wanted)


def check(folder: Path, wanted: dict[str, Any]) -> None:
    if not (folder / dataset.MANIFEST).exists():
        return
    found = dataset.read_manifest(folder)
    if found.get("recipe") != RECIPE:
        raise DefocalError(
            f"{folder} holds scenes of recipe {found.get('recipe')}, and this Defocal makes "
            f"recipe {RECIPE}: use another --out"
        )
    stored = {"views": 1} | found["settings"]  # a manifest need not name it, nor what is None
    differences = [
        f"{name} {stored.get(name)}, not {value}"
        for name, value in wanted["settings"].items()
        if stored.get(name) != value
    ]
    if differences:
        raise DefocalError(
            f"{folder} was rendered with {'; '.join(differences)}: "
            "repeat its settings or use another --out"
        )


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_bytes(path, json.dumps(record, indent=1).encode())


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"files:{digest.hexdigest()[:16]}"
