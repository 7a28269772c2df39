"""The files that scenes draw on: Blender's own HDRIs, and whatever the user adds."""

from dataclasses import dataclass
from pathlib import Path

from numpy.random import Generator

from . import textures
from .meshes import Array


@dataclass(frozen=True)
class Assets:
    hdris: tuple[Path, ...]
    models: tuple[Path, ...] = ()

    def texture(self, rng: Generator) -> Array:
        return textures.texture(rng)
