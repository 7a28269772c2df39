"""The default model: a network splits each pixel into surfaces, and optics blur them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from defocal.model.wide import BLOCK
from defocal.optics.layer_blur import BURYING, over

from .filters import dilated, enlarged, gradient_clipped, reduced, smoothed, with_alpha
from .guess import FEATURES, first_guess
from .network import Network
from .optics.blur import LayeredBlur
from .surfaces import CHANNELS, ODDS_GAIN, Corrections, surfaces_of


class MattingModel(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.network = Network(FEATURES, sum(CHANNELS), widths)
        self.blur = LayeredBlur()

    def forward(
        self, colour: Tensor, radius: Tensor, known: Tensor, backdrop: Tensor, aperture: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`defocal.model.inputs` describes the inputs, and docs/architecture.md the outputs."""
        backdrop = enlarged(with_alpha(backdrop), BLOCK)
        guess = first_guess(with_alpha(colour), radius, backdrop)
        outputs = gradient_clipped(self.network(guess.features), pixel_axes=(1, 2))
        corrections = Corrections(*outputs.split(CHANNELS))
        blurred = self.blur(surfaces_of(colour, known, guess, corrections), aperture)

        doubt = guess.edgy * torch.sigmoid(ODDS_GAIN * corrections.softening - 1)
        picture = over(blurred.near, _softened(_smoothed_where_buried(blurred.rest, radius), doubt))
        # The backdrop shows where no layer reaches. It adds no coverage, so a wide layer still can.
        behind = F.pad(backdrop[: colour.shape[0]], (0, 0, 0, 0, 0, 1))
        return over(picture, behind), blurred.cells, blurred.places


def _smoothed_where_buried(picture: Tensor, radius: Tensor) -> Tensor:
    """Well inside a widely blurred near thing, all that shows through it is guessed.

    Each layer is continued there for some way, and where one ends, it would draw an edge.
    """
    least_blur = -dilated(F.max_pool2d(radius[None], 4).squeeze(0))  # of the 12x12 pixels around
    buried = ((least_blur - BURYING[0]) / (BURYING[1] - BURYING[0])).clamp(0, 1)
    smooth = smoothed(smoothed(reduced(picture, 4)))
    return picture + enlarged(buried, 4) * (enlarged(smooth, 4) - picture)


def _softened(picture: Tensor, doubt: Tensor) -> Tensor:
    """Blur away the detail that the network is unsure of, such as the trace of a hidden outline.

    Two pixels trade light by the product of their doubts, so none is gained or lost.
    """

    def around(planes: Tensor) -> Tensor:
        return F.avg_pool2d(planes[None], 5, stride=1, padding=2).squeeze(0)

    return picture * (1 - doubt * around(doubt)) + doubt * around(doubt * picture)
