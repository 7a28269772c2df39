"""Recover what one depth a pixel has lost: the two surfaces in an edge pixel, and a hidden one.

Optics make a first estimate and the U-Net corrects it. The corrections are built so that they
cannot break what is known: the two visible surfaces always add up to the pixel, a flat colour and
a flat depth are left alone, and scaling the light scales the result.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .blur import Surface
from .filters import (
    enlarged,
    grey_of,
    local_level,
    opaque_gate,
    padded_gain,
    reduced,
    smoothed,
    tone_of,
    widest,
)
from .layers import layer_at
from .unet import corrector

FILL_LEVELS = 6  # the hidden surface is sought up to 2**6 pixels away
FILL_FALLOFF = 0.1  # weight of each coarser level against the one before
# Left free, training switches the hidden surface off, and wide blurred things turn solid.
LEAST_HIDDEN = 0.15


def _local_mean(values: Tensor, weight: Tensor) -> Tensor:
    sums = smoothed(smoothed(torch.cat([values * weight, weight])))
    return sums[:-1] / sums[-1:]


def _pull_push(sums: Tensor, levels: int) -> Tensor:
    if not levels:
        return sums
    return sums + enlarged(FILL_FALLOFF * _pull_push(reduced(sums), levels - 1))


def _squashed(gap: Tensor) -> Tensor:
    return gap / (gap + 2)


def _tamed(gradient: Tensor) -> Tensor:
    """Clip outliers: left alone, some 50 pixels hold most of a crop's gradient, as noise."""
    limit = 5 * gradient.square().mean((-2, -1), keepdim=True).sqrt()
    return gradient.clamp(-limit, limit)


class SurfaceNet(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = corrector(14, 13, widths)

    def forward(
        self, colour: Tensor, position: Tensor, known: Tensor
    ) -> tuple[list[Surface], Tensor]:
        """The surfaces, and the U-Net's last features.

        `colour` is (C, H, W); `blur_position` and the 0/1 mask `known` are (1, H, W).
        """
        tone = tone_of(colour)
        nearest, farthest = -widest(-position), widest(position)
        spread = farthest - nearest

        # Colours of the two surfaces, from pixels well inside each where there are any.
        near_tone = _local_mean(tone, torch.exp(-0.5 * (farthest + position)))
        far_tone = _local_mean(tone, torch.exp(0.5 * (nearest + position)))
        near_colour, far_colour = near_tone * near_tone, far_tone * far_tone
        # Coverage: where the pixel lies between them, or what Z says if they look alike.
        total = near_colour + far_colour
        step = (near_colour - far_colour) / total
        sampled = (farthest - position + 5e-4) / (spread + 1e-3)
        prior = 0.5 * (sampled + smoothed(sampled))
        evidence = (step * (colour - far_colour) / total).sum(0, keepdim=True)
        coverage = (evidence + 0.05 * prior) / ((step * step).sum(0, keepdim=True) + 0.05)
        coverage = 0.5 * (coverage.clamp(0, 1) + prior)

        # Behind focus the blur itself extends a surface under its occluders, so all of it counts
        # alike here; in front, the farther the better.
        weight = torch.exp(1.5 * nearest.clamp(max=0))
        sums = _pull_push(torch.cat([tone * weight, position * weight, weight]), FILL_LEVELS)
        hidden_tone, hidden_position = sums[:-2] / sums[-1:], sums[-2:-1] / sums[-1:]
        gap = F.relu(hidden_position - nearest)

        # Glass shows, and Z can miss, surfaces that are only seen some way off.
        coarse = F.max_pool2d(torch.cat([position, -position])[None], 4)[0]
        wide = torch.cat([widest(coarse[:1], 15), -widest(coarse[1:])])
        wide_far, wide_near = F.interpolate(wide[None], scale_factor=4.0)[0].split(1)

        level = local_level(tone[:3])
        relative = tone[:3] / (tone[:3] + level)
        grey = grey_of(relative)
        unlike = hidden_tone[:3] / (hidden_tone[:3] + level) - relative
        red, green, blue = (6 * unlike).split([1, 1, 1])
        features = [
            6 * relative - 3,
            torch.tanh(position * 0.5),
            position * 0.1,
            2 * _squashed(position - nearest),
            2 * _squashed(farthest - position),
            _squashed(wide_far - farthest),
            _squashed(nearest - wide_near),
            _squashed(gap),
            (coverage - 0.5) * _squashed(spread) * 4,
            green,
            red,
            blue,
        ]
        corrections, hint = self.unet.with_features(torch.cat(features)[None])
        if corrections.requires_grad:
            corrections.register_hook(_tamed)
        parts = corrections.flatten(0, 1).split([1, 3, 1, 1, 1, 1, 1, 3, 1])
        more, tint, front_own, front_wide, back_own, back_wide = parts[:6]
        hidden_more, hidden_tint, hidden_slide = parts[6:]
        # Zero on a flat colour.
        contrast = (16 * (widest(grey) + widest(-grey))).clamp(max=1)
        opaque = -widest(-opaque_gate(colour))
        hidden_contrast = (contrast + 3 * (red.abs() + green.abs() + blue.abs())).clamp(max=1)

        coverage = coverage * 0.98 + 0.01
        odds = coverage * torch.exp((3 * more).clamp(-8, 8))
        coverage = odds / (odds + 1 - coverage)
        gain = padded_gain(torch.exp((tint * (3 * contrast * opaque)).clamp(-8, 8)), colour)
        near_light = coverage * near_colour * gain
        light = colour * known
        front = light * (near_light / (near_light + (1 - coverage) * far_colour))

        positions = [
            nearest + front_own * (position - nearest) + front_wide * (wide_near - nearest),
            farthest + back_own * (position - farthest) + back_wide * (wide_far - farthest),
            hidden_position + hidden_slide * gap.clamp(max=4),
        ]
        needed = (gap - 1).clamp(0, 1) * (-nearest).clamp(0, 1)
        trust = LEAST_HIDDEN + (1 - LEAST_HIDDEN) * torch.sigmoid(3 * hidden_more)
        hidden_coverage = needed * coverage * trust * known
        fill = hidden_tone * hidden_tone
        gate = hidden_contrast * opaque * opaque_gate(fill)
        hidden = fill * padded_gain(torch.exp((hidden_tint * gate).clamp(-4, 4)), colour)
        # Brighter than all around it, it would draw a light trace where a wire was.
        hidden = torch.minimum(hidden, torch.maximum(fill, widest(colour)))
        hidden = hidden + colour.clamp(max=0)  # tones drop what is negative
        values = [
            torch.cat([front, coverage * known]),
            torch.cat([light - front, (1 - coverage) * known]),
            torch.cat([hidden * hidden_coverage, hidden_coverage]),
        ]
        return [Surface(*s) for s in zip(values, map(layer_at, positions), strict=True)], hint
