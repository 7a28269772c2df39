"""Everything that decides what a dataset's scenes look like. The manifest stores it."""

import math
from dataclasses import dataclass
from typing import Any

from defocal.errors import DefocalError
from defocal.lens import Lens
from defocal.optics.viewpoints import MOST_VIEWS

from .scenes.families import FAMILIES

SIDES = (16, 16_384)  # pixels
MAX_SCENES = 1_000_000  # folder names have six digits
MAX_LENSES = 256
MAX_SAMPLES = 2**20

HOLMSTROM_LENS = Lens(focal_length=40, f_stop=1.4, focus_distance=2.5)
# The values that each preset gives to flags left out. Counts are the theses' own.
PRESETS: dict[str, dict[str, Any]] = {
    "holmstrom": {
        "count": 181,
        "size": (1920, 1080),
        "lenses": 1,
        "validation_share": 0.0,
        "test_share": 23 / 181,
    },
    # His task as well as his lens. It has 12 frames more than he had, for validation.
    "holmstrom-eevee": {
        "count": 193,
        "size": (1920, 1080),
        "lenses": 1,
        "shading": "emission",
        "samples": 16,
        "pinhole_samples": 16,
        "sets": 2,
        "validation_share": 12 / 193,
        "test_share": 23 / 193,
    },
    "chowdhury": {"count": 500, "size": (640, 480), "lenses": 1, "gaussian": True},
}


@dataclass(frozen=True)
class DatasetSettings:
    seed: int = 0
    size: tuple[int, int] = (384, 216)
    shading: str = "lit"
    families: tuple[str, ...] = tuple(FAMILIES)
    sets: int | None = None  # all frames are views of this many scenes; None builds one for each
    lenses: int = 2
    radius: tuple[float, float] | None = None  # px; the range of a scene's largest blur
    focal_stack: bool = False
    samples: int = 128
    pinhole_samples: int = 64
    views: int = 1  # across the aperture, sharing `pinhole_samples`
    denoise: bool | None = None  # None denoises lit scenes only
    validation_share: float = 0.08
    test_share: float = 0.04
    preset: str | None = None
    gaussian: bool = False
    mist: bool = False
    save_blend: bool = False
    models: str | None = None
    textures: str | None = None
    hdris: str | None = None
    blend: str | None = None

    def __post_init__(self) -> None:
        require_range("--seed", self.seed, 0, 2**63)
        require_range("each side of --size", min(self.size), *SIDES)
        require_range("each side of --size", max(self.size), *SIDES)
        require_range("--lenses", self.lenses, 1, MAX_LENSES)
        require_range("--sets", 1 if self.sets is None else self.sets, 1, MAX_SCENES)
        require_range("--samples", self.samples, 1, MAX_SAMPLES)
        require_range("--pinhole-samples", self.pinhole_samples, 1, MAX_SAMPLES)
        require_range("--views", self.views, 1, MOST_VIEWS)
        if self.views > 1 and self.pinhole_samples < self.views + 2:
            raise DefocalError(
                f"--views {self.views} needs --pinhole-samples {self.views + 2} or more"
            )
        require_range("--test-share", self.test_share, 0, 1)
        require_range("--validation-share", self.validation_share, 0, 1)
        if self.test_share + self.validation_share > 1:
            raise DefocalError("--test-share and --validation-share add up to more than 1")
        if self.radius:
            require_range("the least --radius", self.radius[0], 0.1, self.radius[1])
            require_range("the most --radius", self.radius[1], 0.1, self.size[0])
        if self.preset and self.radius:
            raise DefocalError(f"--preset {self.preset} has its own blur, and takes no --radius")
        if self.preset and (self.lenses > 1 or self.focal_stack):
            raise DefocalError(f"--preset {self.preset} has one lens a scene")
        if self.focal_stack and self.lenses < 2:
            raise DefocalError("--focal-stack needs --lenses 2 or more")
        if self.uses_eevee and (self.denoise or self.views > 1):
            raise DefocalError(f"--preset {self.preset} takes neither --denoise nor --views")
        dressed = self.models or self.textures or self.hdris or self.families != tuple(FAMILIES)
        if self.blend and (dressed or self.sets or not self.lit):
            raise DefocalError(
                "--blend renders the file as it is, so it cannot take --families, --models, "
                "--textures, --hdris, --sets or --shading emission"
            )

    @property
    def lit(self) -> bool:
        return self.shading == "lit"

    @property
    def uses_eevee(self) -> bool:
        return self.preset == "holmstrom-eevee"

    @property
    def fixed_lens(self) -> Lens | None:
        return HOLMSTROM_LENS if self.preset == "holmstrom" or self.uses_eevee else None

    @property
    def denoised(self) -> bool:
        return self.lit and not self.uses_eevee if self.denoise is None else self.denoise

    def split(self, index: int) -> str:
        """Spread evenly over the indices, so that a run in progress has its share of each split."""
        tests = _count(index, self.test_share)
        if _count(index + 1, self.test_share) > tests:
            return "test"
        share = self.validation_share / (1 - self.test_share)
        held_out = _count(index - tests + 1, share) > _count(index - tests, share)
        return "validation" if held_out else "train"


def require_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise DefocalError(f"{name} must be from {least} to {most}, not {value}")


def _count(scenes: int, share: float) -> int:
    return math.floor(scenes * share + 0.5)
