"""One U-Net for every model here, from Holmström's to the default."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from defocal.errors import DefocalError

from .precision import mixed_precision

MAX_WIDTH = 1024


def check_widths(widths: Sequence[int], most: int) -> None:
    if not 1 <= len(widths) <= most or not all(1 <= width <= MAX_WIDTH for width in widths):
        raise DefocalError(
            f"model.widths must be 1 to {most} numbers from 1 to {MAX_WIDTH}, not {list(widths)}"
        )


def _convolutions(*widths: int) -> nn.Sequential:
    steps = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(inplace=True)) for a, b in pairwise(widths)]
    return nn.Sequential(*(module for step in steps for module in step))


def unfolded(x: Tensor, patch: int) -> Tensor:
    """`pixel_shuffle` as two swaps of axes, which ONNX Runtime does three times faster."""
    batch, _, height, width = x.shape
    x = x.reshape(-1, patch, height * width).transpose(1, 2)
    x = x.reshape(-1, patch, height, width * patch).transpose(1, 2)
    return x.reshape(batch, -1, height * patch, width * patch)


class UNet(nn.Module):
    """`widths` are the channels at each level; each level halves the resolution.

    By default it is the thesis's (section 3.2): double convolutions, a 1x1 bottleneck, bilinear
    upsampling and concatenated skips. `light` adds the skips instead and decodes with single
    convolutions, at about half the cost. With `patch` above 1 the first convolution strides by that
    many pixels and the last one fills them in again, so that no layer runs at full size.
    With a `hint_width`, another U-Net's features of that width join the first convolution.
    `mixed` lets it train in 16 bits, which suits corrections but is too coarse for whole pictures.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        light: bool = False,
        patch: int = 1,
        hint_width: int = 0,
        mixed: bool = True,
    ) -> None:
        super().__init__()
        check_widths(widths, most=7 if patch == 1 else 6)  # the coarsest level is 1/64 size
        self.light, self.patch, self.mixed = light, patch, mixed
        self.multiple = patch * 2 ** (len(widths) - 1)  # of the input's height and width
        levels = [_convolutions(a, b, b) for a, b in pairwise([inputs, *widths])]
        levels[0][0] = nn.Conv2d(inputs, widths[0], patch + 2, stride=patch, padding=1)
        self.encoder = nn.ModuleList(levels)
        rising = list(pairwise(reversed(widths)))
        if light:
            self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in rising)
            self.decoder = nn.ModuleList(_convolutions(b, b) for _, b in rising)
        else:
            self.bottleneck = nn.Conv2d(widths[-1], widths[-1], 1)
            self.decoder = nn.ModuleList(_convolutions(a + b, b, b) for a, b in rising)
        self.head = nn.Conv2d(widths[0], outputs * patch**2, 1)
        if hint_width:
            self.hint = nn.Conv2d(hint_width, widths[0], 1)

    def forward(self, x: Tensor, hint: Tensor | None = None) -> Tensor:
        return self.with_features(x, hint)[0]

    def with_features(self, x: Tensor, hint: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The output, and the features that it is read from."""
        # Only the network runs in 16 bits: the optics around it need full precision.
        with mixed_precision(x.device, self.training and self.mixed):
            features = self._features(x, hint)
            x = self.head(features)
        x = x.float().contiguous()
        return unfolded(x, self.patch) if self.patch > 1 else x, features

    def _features(self, x: Tensor, hint: Tensor | None) -> Tensor:
        finest, *coarser = self.encoder.children()
        first, *rest = finest.children()
        x = first(x.contiguous(memory_format=torch.channels_last))
        if hint is not None:
            x = x + self.hint(hint)
        for step in rest:
            x = step(x)
        skips = [x]
        for encode in coarser:
            skips.append(encode(F.max_pool2d(skips[-1], 2)))
        x = skips.pop() if self.light else self.bottleneck(skips.pop())
        for level, decode in enumerate(self.decoder):
            if self.light:
                x = F.interpolate(self.narrow[level](x), scale_factor=2.0) + skips.pop()
                x = decode(x) + x
            else:
                x = F.interpolate(x, scale_factor=2.0, mode="bilinear")
                x = decode(torch.cat([x, skips.pop()], 1))
        return x


def corrector(inputs: int, outputs: int, widths: Sequence[int], hint_width: int = 0) -> UNet:
    """A light U-Net whose output starts at zero, so that training begins from the optics alone."""
    unet = UNet(inputs, outputs, widths, light=True, patch=2, hint_width=hint_width)
    for module in unet.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, a=0.5)
            nn.init.zeros_(module.get_parameter("bias"))
    nn.init.zeros_(unet.head.weight)
    return unet
