"""Everything that decides what a dataset's scenes look like. The manifest stores it."""

import math
from dataclasses import dataclass

from .scenes.families import FAMILIES


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    size: tuple[int, int] = (512, 288)
    shading: str = "lit"
    families: tuple[str, ...] = tuple(FAMILIES)
    lenses: int = 2
    focal_stack: bool = False
    samples: int = 128
    pinhole_samples: int = 64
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

    @property
    def lit(self) -> bool:
        return self.shading == "lit"

    def split(self, index: int) -> str:
        """Spread evenly over the indices, so that a run in progress has its share of each split."""
        tests = _count(index, self.test_share)
        if _count(index + 1, self.test_share) > tests:
            return "test"
        share = self.validation_share / (1 - self.test_share)
        held_out = _count(index - tests + 1, share) > _count(index - tests, share)
        return "validation" if held_out else "train"


def _count(scenes: int, share: float) -> int:
    return math.floor(scenes * share + 0.5)
