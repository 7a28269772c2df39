"""The default model: a U-Net that prepares surfaces, and the optics that blur them."""

from collections.abc import Sequence

from torch import Tensor, nn

from .blur import LayeredBlur
from .layers import layer_position
from .surfaces import SurfaceNet

FALLBACK = 1e-6  # weight of the sharp pixel, for where no layer reaches


class LayeredModel(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.surfaces = SurfaceNet(widths)
        self.blur = LayeredBlur()

    def forward(self, colour: Tensor, radius: Tensor, known: Tensor, aperture: Tensor) -> Tensor:
        surfaces = self.surfaces(colour, layer_position(radius), known)
        picture = self.blur(surfaces, aperture)
        return (picture[:-1] + FALLBACK * colour) / (picture[-1:] + FALLBACK)
