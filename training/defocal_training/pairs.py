"""Pinhole and thin-lens pairs as training items: what all the defocus tasks share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from defocal.dataset import Pair, read_pairs
from defocal.errors import DefocalError
from defocal.frames import read_frame
from defocal.lens import Aperture, Lens, Pixels
from defocal.model_inputs import model_inputs

from . import losses
from .colour import displayed
from .recipe import Recipe
from .task import Graph, Item, Task


@dataclass(frozen=True, eq=False)
class DecodedPair:
    rgba: Pixels
    depth: Pixels
    truth: Pixels
    lens: Lens

    @property
    def radius(self) -> Pixels:
        return self.lens.blur_radius(self.depth, self.depth.shape[1])


def decode_pair(pair: Pair) -> DecodedPair:
    frame, truth = read_frame(pair.pinhole), read_frame(pair.truth).rgba
    if frame.depth is None:
        raise DefocalError(f"{pair.pinhole} has no depth channel")
    if truth.shape != frame.rgba.shape:
        raise DefocalError(f"{pair.truth} is not the size of {pair.pinhole}")
    return DecodedPair(frame.rgba, frame.depth, truth, pair.lens)


def crop_window(
    shape: Sequence[int], side: int, random: np.random.Generator | None
) -> tuple[slice, slice]:
    """A random square, or the middle one; less where the picture is smaller."""
    spare = [max(length - side, 0) for length in shape[:2]]
    top, left = (n // 2 if random is None else int(random.integers(n + 1)) for n in spare)
    return slice(top, top + side), slice(left, left + side)


def reoriented(item: Item, random: np.random.Generator) -> Item:
    """One of the eight flips and quarter turns, of every picture alike, the aperture included."""
    flips = [axis for axis in (-1, -2) if random.random() < 0.5]
    turn = random.random() < 0.5
    return {
        name: (value.transpose(-1, -2) if turn else value).flip(flips).contiguous()
        for name, value in item.items()
    }


class DefocusTask(Task):
    """A model from a pinhole render to the lens's picture."""

    inputs: Sequence[str]  # of `defocal.model_inputs`, in the order that the model takes them
    multiple: int
    border = 0  # pixels left out of the loss: light from outside the crop reaches them

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self._loss = losses.weighted(recipe.loss)

    def examples(self, folder: Path, split: str) -> list[Pair]:
        return [pair for pair in read_pairs(folder) if pair.split == split]

    def read(self, example: Pair) -> DecodedPair:
        return decode_pair(example)

    def pixel_count(self, decoded: DecodedPair) -> int:
        return decoded.depth.size

    def item(self, decoded: DecodedPair, random: np.random.Generator | None) -> Item:
        window = crop_window(decoded.depth.shape, self.recipe.training.crop, random)
        depth, lens = decoded.depth[window], decoded.lens
        radius = lens.blur_radius(depth, decoded.depth.shape[1])
        arrays = model_inputs(decoded.rgba[window], depth, radius, lens.aperture, self.multiple)
        truth = model_inputs(decoded.truth[window], None, radius, Aperture(), self.multiple)
        arrays["truth"] = truth["colour"][:3]
        arrays["scored"] = truth["known"] * arrays["known"]
        item = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return item if random is None else self.augmented(item, random)

    @abstractmethod
    def augmented(self, item: Item, random: np.random.Generator) -> Item: ...

    def shown(self, item: Item) -> Tensor:
        """The model's result as the loss sees it: sRGB-encoded."""
        return displayed(self.model(*(item[name] for name in self.inputs))[:3])

    def _compared(self, item: Item) -> tuple[Tensor, Tensor]:
        truth = displayed(item["truth"])
        result = torch.lerp(truth, self.shown(item), item["scored"])
        border = min(self.border, min(truth.shape[1:]) // 8)
        inner = slice(border, -border or None)
        return result[:, inner, inner], truth[:, inner, inner]

    def loss(self, batch: Sequence[Item]) -> Tensor:
        return torch.stack([self._loss(*self._compared(item)) for item in batch]).mean()

    def validate(self, item: Item) -> tuple[dict[str, float], Tensor]:
        result, truth = self._compared(item)
        result = result.clamp(0, 1)
        scores = {
            "psnr": -10 * float(((result - truth).square().mean() + 1e-10).log10()),
            "ssim": 1 - float(losses.ssim(result, truth)),
        }
        return scores, torch.cat([result, truth, (4 * (result - truth).abs()).clamp(max=1)], 2)

    def graph(self, size: int) -> Graph:
        ramp = np.tile(np.linspace(1, 2, size, dtype=np.float32), (size, 1))
        arrays = model_inputs(np.ones((size, size, 4), np.float32), ramp, ramp, Aperture(), 1)
        axes = {name: {1: "height", 2: "width"} for name in (*self.inputs, "picture")}
        axes.pop("aperture", None)
        axes["colour"][0], axes["picture"][0] = "channels", "picture_channels"
        inputs = {name: torch.from_numpy(arrays[name]) for name in self.inputs}
        return Graph(self.model, inputs, ["picture"], axes)
