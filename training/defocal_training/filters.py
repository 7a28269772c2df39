"""Small image filters on (C, H, W) tensors."""

import torch
from torch import Tensor
from torch.nn import functional as F


def tone_of(light: Tensor) -> Tensor:
    """The square root of light, so that one bright pixel does not rule a mean. Never 0."""
    return torch.sqrt(light.clamp(min=1e-12))


def grey_of(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.split([1, 1, 1])
    return (red + green + blue) * (1 / 3)


def widest(x: Tensor, size: int = 3) -> Tensor:
    return F.max_pool2d(x[None], size, stride=1, padding=size // 2).flatten(0, 1)


def smoothed(x: Tensor) -> Tensor:
    return F.avg_pool2d(x[None], 3, stride=1, padding=1, count_include_pad=False).flatten(0, 1)


def reduced(x: Tensor, factor: int = 2) -> Tensor:
    return F.avg_pool2d(x[None], factor).flatten(0, 1)


def enlarged(x: Tensor, factor: float = 2.0) -> Tensor:
    return F.interpolate(x[None], scale_factor=factor, mode="bilinear").flatten(0, 1)


def local_level(tone: Tensor) -> Tensor:
    """The mean tone over about 12 pixels. Networks see tones against it, so exposure cancels."""
    return enlarged(smoothed(reduced(grey_of(tone), 4)), 4.0)


def padded_gain(gain: Tensor, like: Tensor) -> Tensor:
    """Factors for R, G and B, and 1 for alpha if `like` has it: what is opaque stays opaque."""
    return torch.cat([gain, gain[:1] * 0 + 1])[: like.shape[0]]


def alpha_of(picture: Tensor) -> Tensor:
    """1 for a picture with three channels. One graph serves both kinds, so it cannot branch."""
    return torch.cat([picture[3:], picture[:1] * 0 + 1])[:1]


def opaque_gate(picture: Tensor) -> Tensor:
    """1, falling to 0 where a picture with alpha is see-through: colour may not drift from it."""
    return (10 * alpha_of(picture).detach() - 9).clamp(0, 1)
