"""The depth model for photographs: a U-Net that sees a whole scene as a small grid of cells."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from defocal.dataset import Pair, read_pairs
from defocal.depth import clues
from defocal.depth.exposure import exposed_like
from defocal.depth.ladder import position_of
from defocal.depth.matching import cell_side
from defocal.depth.network import CLUES_FORMAT
from defocal.errors import DefocalError
from defocal.optics.depth import Pixels, inverse_depth

from ..data.pairs import Item, decode_pair
from ..data.photographs import photographs
from ..data.rooms import room
from ..model.unet import corrector
from ..recipes.recipe import Recipe, from_table
from .task import Task

ROOM_SHAPE, VIEW_SHAPE = (288, 384), (192, 256)  # pixels; both make a grid of 96 x 128 cells
CACHE_SIZE = 8192  # examples, about 7 GB: their clues cost more to compute than to train on


@dataclass(frozen=True)
class PhotoDepthSettings:
    widths: tuple[int, ...] = (40, 56, 72, 80, 80)
    views: int = 1  # sets of photographs of each generated pair
    rooms: int = 5  # made-up rooms for each generated pair

    def __post_init__(self) -> None:
        if min(self.views, self.rooms) < 0 or not self.views + self.rooms:
            raise DefocalError("model.views and model.rooms must be 0 or more, and not both 0")


class Example(NamedTuple):
    source: Pair
    draw: int
    is_room: bool  # then the source only seeds it


class PhotoDepthNet(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = corrector(clues.PLANES, 7, widths)

    def forward(self, planes: Tensor) -> Tensor:
        return self.batched(planes[None])[0]

    def batched(self, planes: Tensor) -> Tensor:
        """Nx3xhxw: the position on the ladder, its expected error, and the far side's log odds."""
        shares, guess, nudge, error, farness = self.unet(planes).split([3, 1, 1, 1, 1], 1)
        narrow, wide, sky, side = (
            planes[:, i : i + 1] for i in (clues.NARROW, clues.WIDE, clues.SKY, clues.SIDE)
        )
        # Where a cell shows its blur, choosing the measured size keeps that size's precision.
        estimates = torch.cat([narrow, wide, 0.6 * sky + 0.2 * guess], 1)
        position = (shares.softmax(1) * estimates).sum(1, keepdim=True) + 0.02 * nudge
        error = torch.exp((error - 3).clamp(-7, 0))
        return torch.cat([position, error, 2 * farness + side], 1)


class PhotoDepthTask(Task):
    model: PhotoDepthNet
    outputs = ("blur",)

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.settings = from_table(PhotoDepthSettings, recipe.model, "model.")
        self.model = PhotoDepthNet(self.settings.widths)

    def examples(self, folder: Path, split: str) -> list[Example]:
        views, rooms = self.settings.views, self.settings.rooms
        pairs = (pair for pair in read_pairs(folder) if pair.split == split)
        return [Example(pair, n, n >= views) for pair in pairs for n in range(views + rooms)]

    def contract(self, examples: Sequence[Example]) -> dict[str, Any]:
        return {"task": "depth", "multiple": self.model.unet.multiple, "clues": CLUES_FORMAT}

    def read(self, example: Example) -> Any:
        return _decoded(example)

    def pixel_count(self, decoded: Any) -> int:
        return decoded[0].size

    def item(self, decoded: Any, random: np.random.Generator | None) -> Item:
        stack = torch.from_numpy(decoded).float()
        if random is not None:
            stack = stack.flip(2) if random.random() < 0.5 else stack
            order = torch.from_numpy(random.permutation(3))
            tint = torch.from_numpy(random.normal(0, 0.15, (2, 3, 1, 1)).astype(np.float32))
            stack[clues.COLOUR] = stack[clues.COLOUR][order] * tint[0].exp() + tint[1]
        return {"planes": stack[:-2], "position": stack[-2], "side": stack[-1]}

    def loss(self, batch: Sequence[Item]) -> Tensor:
        planes, truth, side = (torch.stack([item[name] for item in batch]) for name in batch[0])
        position, expected, farness = self.model.batched(planes).unbind(1)
        error = (position - truth).abs()
        # A logarithm for each scene, so that easy and hard ones teach alike.
        loss = (error.mean((1, 2)) + _relief_error(position - truth) + 0.01).log().mean()
        loss += 0.15 * (error.detach() / expected + expected.log()).mean()
        return loss + 3 * (side.abs() * F.softplus(-side.sign() * farness)).mean()

    def validate(self, item: Item) -> tuple[dict[str, float], Tensor]:
        position, _, farness = self.model(item["planes"])
        truth, side = item["position"], item["side"]
        error = (position - truth).abs()
        wrong_side = side.abs() * (side * farness < 0)
        scores = {"error": float(error.mean()), "wrong_side": float(wrong_side.mean())}
        return scores, torch.cat([position, truth, 4 * error], 1).clamp(0, 1).expand(3, -1, -1)

    def tracing_inputs(self, size: int) -> Item:
        return {"clues": torch.zeros(clues.PLANES, size, size)}


def _relief_error(error: Tensor) -> Tensor:
    """For each of N scenes, from the Nxhxw `error`: it is least for flat walls and crisp steps."""
    slopes = (
        error[:, ::n, ::n].diff(dim=axis).abs().mean((1, 2)) for n in (1, 4) for axis in (1, 2)
    )
    return 0.5 * torch.stack(list(slopes)).sum(0)


@functools.lru_cache(CACHE_SIZE)
def _decoded(example: Example) -> Any:
    """The clues, the true position, and the true side weighted by how much it matters."""
    seed = zlib.crc32(f"{example.source.name} {example.source.lens}".encode())
    random = np.random.default_rng([seed, example.draw])
    scene = room(*ROOM_SHAPE, random) if example.is_room else _view(example.source)
    (first, *others), blurs, radius, sky = photographs(*scene, random)
    covered = np.ones_like(radius)
    pictures = [first, *(exposed_like(first, other, covered).picture for other in others)]
    side = cell_side(radius.shape)
    radius = radius[side // 2 :: side, side // 2 :: side]
    truth = np.minimum(position_of(np.abs(radius)), 1), np.clip(radius / (0.15 * sky + 0.2), -1, 1)
    return np.concatenate([clues.clues(pictures, blurs, sky).planes, truth], dtype=np.float16)


def _view(source: Pair) -> tuple[Pixels, Pixels]:
    decoded, size = decode_pair(source), VIEW_SHAPE[::-1]
    light = np.nan_to_num(decoded.rgba[..., :3], posinf=0).clip(0)
    return (
        cv2.resize(light, size, interpolation=cv2.INTER_AREA),
        cv2.resize(inverse_depth(decoded.depth), size, interpolation=cv2.INTER_NEAREST_EXACT),
    )
