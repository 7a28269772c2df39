"""Holmström's models, a U-Net straight from colour and depth to the picture, and variants."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from defocal.dataset import Pair
from defocal.errors import DefocalError

from ..data.pairs import Item, decode_pair, reoriented
from ..model.colour import RGB_TO_YUV, YUV_TO_RGB, displayed, from_srgb, mixed
from ..model.unet import UNet
from ..recipes.recipe import Recipe, from_table
from .defocus import DefocusTask

RADIUS_UNIT = 8.0  # pixels; brings usual radii to the colours' range


@dataclass(frozen=True)
class ThesisSettings:
    widths: tuple[int, ...] = (24, 48, 96)
    guide: Literal["depth", "radius"] = "depth"  # the fourth input channel
    near: float = 0.3  # the distance whose depth input is 1; it falls as 1/z, like a reversed Z
    luminance_only: bool = False
    flips: bool = True  # the thesis has no augmentation

    def __post_init__(self) -> None:
        if not self.near > 0:
            raise DefocalError(f"model.near must be positive, not {self.near}")


class ThesisModel(nn.Module):
    def __init__(self, settings: ThesisSettings) -> None:
        super().__init__()
        self.settings = settings
        self.channels = 1 if settings.luminance_only else 3
        self.unet = UNet(self.channels + 1, self.channels, settings.widths, mixed=False)

    def encoded(self, colour: Tensor, guide: Tensor) -> Tensor:
        if self.settings.guide == "depth":
            guide = (guide * self.settings.near).clamp(max=1)
        else:
            guide = (guide / RADIUS_UNIT).clamp(-8, 8)
        yuv = mixed(RGB_TO_YUV, displayed(colour[:3]))
        blurred = self.unet(torch.cat([yuv[: self.channels], guide])[None])[0]
        return mixed(YUV_TO_RGB, torch.cat([blurred, yuv[1:]]) if self.channels == 1 else blurred)

    def forward(self, colour: Tensor, guide: Tensor) -> Tensor:
        return from_srgb(self.encoded(colour, guide).clamp(0, 1))


class ThesisTask(DefocusTask):
    model: ThesisModel

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.settings = from_table(ThesisSettings, recipe.model, "model.")
        self.model = ThesisModel(self.settings)
        self.inputs = ("colour", "nearness" if self.settings.guide == "depth" else "radius")
        self.multiple = self.model.unet.multiple

    def contract(self, examples: Sequence[Pair]) -> dict[str, Any]:
        context = 8 * self.multiple  # covers the receptive field, which bounds the blur
        limits = {"context": context, "max_radius": 0, "alpha": False}
        contract = super().contract(examples) | limits
        apertures = {pair.lens.aperture for pair in examples}
        if len(apertures) == 1:
            contract["aperture"] = {k: v for k, v in asdict(*apertures).items() if k != "image"}
        if self.settings.guide == "depth":
            lenses = {pair.lens for pair in examples}
            # Each dataset has one size, so its first pair speaks for it.
            firsts = {pair.pinhole.parents[1]: pair for pair in examples}.values()
            widths = {decode_pair(pair).depth.shape[1] for pair in firsts}
            if len(lenses) > 1 or len(widths) > 1:
                raise DefocalError(
                    f"a model that sees only depth learns one lens at one size, and this data has "
                    f"{len(lenses)} lenses and {len(widths)} sizes: generate it with --preset "
                    "holmstrom, or use the recipe m2.2-radius"
                )
            contract |= {"lens": asdict(*lenses), "frame_width": widths.pop()}
        return contract

    def augmented(self, item: Item, random: np.random.Generator) -> Item:
        # The network is not told the aperture, so only a round one may be turned.
        round_ = torch.allclose(item["aperture"], item["aperture"].T.flip(0), atol=1e-3)
        return reoriented(item, random) if self.settings.flips and round_ else item

    def predict(self, item: Item) -> Tensor:
        return self.model.encoded(*(item[name] for name in self.inputs))
