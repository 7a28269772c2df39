"""D. Emerson's DfD-Net, as Chowdhury (2018) uses it: a residual U-Net with 256 classes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import default_collate

from defocal.depth.gaussian import LABELS, SIGMA_RANGE, label_sigmas, labels_of
from defocal.depth.resample import padded
from defocal.errors import DefocalError
from defocal.images.encoding import to_srgb8

from ..data import depth_pairs
from ..data.depth_pairs import DISC_PER_SIGMA, MIDDLEBURY_DRAWS, Blur, Example, Pixels8
from ..data.pairs import Item, crop_window, reoriented
from ..model.precision import mixed_precision
from ..model.unet import check_widths
from ..recipes.recipe import Recipe, from_table
from .task import Task

WINDOW = 192  # pixels a side that are blurred at once, for the crops to come from
CACHE_SIZE = 16384  # windows, about 4 GB


@dataclass(frozen=True)
class DfdNetSettings:
    widths: tuple[int, ...] = (128, 256, 512)
    blur: Blur = "gaussian"  # a lens's disc is labelled as the Gaussian of the same variance
    sigma: tuple[float, ...] = SIGMA_RANGE
    # Above 0, the blurred picture enters as its difference from the sharp one, times this. The
    # first convolution could learn the same, but takes hours to find so faint a signal.
    difference: float = 0.0
    # Further windows of each training view, each with other colours and another span of labels.
    # From a few photographs as they are, the network learns each thing's depth by heart.
    variants: int = 0
    # Above 0, the truth is a bell of this many labels. Else a near miss costs as much as any.
    # The result is then the median label, and not the likeliest, which can be a hole's.
    spread: float = 0.0

    def __post_init__(self) -> None:
        check_widths(self.widths, most=6)
        if not 0 <= self.variants <= CACHE_SIZE:
            raise DefocalError(f"model.variants must be from 0 to {CACHE_SIZE}")
        if len(self.sigma) != 2:
            raise DefocalError(f"model.sigma must be [MIN, MAX], not {list(self.sigma)}")
        label_sigmas((self.sigma[0], self.sigma[1]))  # checks the range


def _activated(convolution: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.PReLU())


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(_activated(_convolution(width, width)), _convolution(width, width))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class DfdNet(nn.Module):
    def __init__(self, widths: Sequence[int], difference: float, takes_median: bool) -> None:
        super().__init__()
        self.difference, self.takes_median = difference, takes_median
        self.multiple = 2 ** (len(widths) - 1)
        entries = [_convolution(6, widths[0])]
        entries += [nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths)]
        self.encoder = nn.ModuleList(
            nn.Sequential(_activated(entry), Residual(entry.out_channels)) for entry in entries
        )
        rising = list(pairwise(reversed(widths)))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in rising)
        self.decoder = nn.ModuleList(
            nn.Sequential(_activated(_convolution(2 * b, b)), Residual(b)) for _, b in rising
        )
        first = widths[0]
        self.head = nn.Sequential(nn.BatchNorm2d(first), nn.PReLU(), _convolution(first, LABELS))

    def logits(self, pictures: Tensor) -> Tensor:
        if self.difference > 0:
            sharp, blurred = pictures.split([3, 3], 1)
            pictures = torch.cat([sharp - 0.5, self.difference * (blurred - sharp)], 1)
        # The blur shows as a grey level or two, which 16 bits would round away.
        entry, block = self.encoder[0].children()
        x = entry(pictures.contiguous(memory_format=torch.channels_last))
        with mixed_precision(x.device, self.training):
            skips = [x := block(x)]
            for encode in self.encoder[1:]:
                skips.append(x := encode(x))
            for widen, decode, skip in zip(self.widen, self.decoder, skips[-2::-1], strict=True):
                x = decode(torch.cat([widen(x), skip], 1))
            return self.head(x).float()

    def forward(self, pictures: Tensor) -> Tensor:
        """6xHxW, the sharp and the blurred picture in sRGB, to 1xHxW labels."""
        logits = self.logits(pictures[None])
        if self.takes_median:
            return (logits.softmax(1).cumsum(1) < 0.5).float().sum(1)
        return logits.argmax(1).float()


class DfdNetTask(Task):
    model: DfdNet
    outputs = ("labels",)

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.settings = from_table(DfdNetSettings, recipe.model, "model.")
        self.model = DfdNet(
            self.settings.widths, self.settings.difference, self.settings.spread > 0
        )

    def examples(self, folder: Path, split: str) -> list[Example]:
        found = depth_pairs.examples(folder, split, [self.settings.blur])
        views = dict.fromkeys(each.source for each in found)
        draws = range(MIDDLEBURY_DRAWS, MIDDLEBURY_DRAWS + self.settings.variants)
        varied = [Example(view, self.settings.blur, draw) for view in views for draw in draws]
        return found + varied if split == "train" else found

    def contract(self, examples: Sequence[Example]) -> dict[str, Any]:
        sigma_range = list(self.settings.sigma)
        return {"task": "depth", "multiple": self.model.multiple, "sigma_range": sigma_range}

    def read(self, example: Example) -> Pixels8:
        return _decoded(example, *self.settings.sigma)

    def pixel_count(self, decoded: Pixels8) -> int:
        # One crop for each reading: given many in a row, the network learns depth from colour.
        return self.recipe.training.crop**2

    def item(self, decoded: Pixels8, random: np.random.Generator | None) -> Item:
        side = WINDOW if random is None else min(self.recipe.training.crop, WINDOW)
        crop = decoded[:, *crop_window(decoded.shape[1:], side, random)].astype(np.float32)
        # Crops are stacked, so a small picture is padded to a whole one.
        crop = padded(crop, 1 if random is None else side)
        stack = torch.from_numpy(padded(crop, self.model.multiple))
        item = {"pictures": stack[:6] / 255, "labels": stack[6]}
        return item if random is None else reoriented(item, random)

    def loss(self, batch: Sequence[Item]) -> Tensor:
        stacked = default_collate(list(batch))
        logits = self.model.logits(stacked["pictures"]).permute(0, 2, 3, 1)
        truth = stacked["labels"].long().ravel()
        if self.settings.spread > 0:
            labels = torch.arange(LABELS, device=truth.device)
            bells = (-0.5 * ((labels[:, None] - labels) / self.settings.spread) ** 2).softmax(1)
            truth = (bells * (bells > 1e-9))[truth]  # denormal products are slow
        return F.cross_entropy(logits.reshape(-1, LABELS), truth)

    def validate(self, item: Item) -> tuple[dict[str, float], Tensor]:
        found, truth = (x / (LABELS - 1) for x in (self.model(item["pictures"])[0], item["labels"]))
        error = (found - truth).abs()
        return {"nmae": float(error.mean())}, torch.cat([found, truth, error], 1).expand(3, -1, -1)

    def tracing_inputs(self, size: int) -> Item:
        return {"pictures": torch.zeros(6, size, size)}


@functools.lru_cache(CACHE_SIZE)
def _decoded(example: Example, least: float, most: float) -> Pixels8:
    """Both pictures in sRGB, and the labels."""
    pair, _ = depth_pairs.training_pair(example, WINDOW, (least, most))
    sigma = pair.size if pair.lens is None else np.abs(pair.size) / DISC_PER_SIGMA
    planes = [to_srgb8(pair.sharp), to_srgb8(pair.blurred), labels_of(sigma, (least, most))]
    return np.moveaxis(np.dstack(planes), 2, 0)
