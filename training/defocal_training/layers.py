"""How blur radii are divided into layers, and each layer's kernel."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from defocal.aperture import APERTURE_SIZE

BLOCK = 8  # pixels a side, at any scale
SPACING = 12.0  # neighbouring layers are 1 + radius / SPACING pixels apart
LAST_LAYER = 37


def layer_radius(layer: int) -> float:
    """The unsigned blur radius of a layer, in pixels."""
    return SPACING * math.expm1(abs(layer) / SPACING)


def layer_position(radius: Tensor) -> Tensor:
    """The signed, fractional layer of a blur radius. Wider blurs stop at the last layer."""
    position = (SPACING * torch.log(1 + radius.abs() / SPACING)).clamp(max=LAST_LAYER)
    # Under one pixel a blur acts through its variance, which goes with the radius squared.
    return position * position.clamp(max=1) * radius.sign()


@dataclass(frozen=True)
class Band:
    """A run of layers that are blurred at one resolution."""

    first: int
    last: int
    scale: int  # full-size pixels a side in one of this band's pixels
    window: int  # blocks a side that reach one output block: radii to 4 * (window - 1) pixels
    chunk: int  # output blocks that share one matrix product

    def mirrored(self) -> "Band":
        return Band(-self.last, -self.first, self.scale, self.window, self.chunk)


FOCUS_BAND = Band(-3, 3, scale=1, window=2, chunk=32)
FAR_BANDS = (
    Band(4, 6, scale=1, window=3, chunk=32),
    Band(7, 10, scale=2, window=3, chunk=16),
    Band(11, 15, scale=2, window=5, chunk=16),
    Band(16, 22, scale=4, window=5, chunk=16),
    Band(23, LAST_LAYER, scale=8, window=9, chunk=16),
)


def to_blocks(image: Tensor, parts: int = 1) -> Tensor:
    """(C, H, W) to (C, blocks, 64). A block lists its `parts` x `parts` squares one by one."""
    channels, height, width = image.shape
    side = BLOCK // parts
    squares = image.reshape(channels, height // BLOCK, parts, side, width // BLOCK, parts, side)
    return squares.permute(0, 1, 4, 2, 5, 3, 6).reshape(channels, -1, BLOCK * BLOCK)


def from_blocks(blocks: Tensor, rows: int, columns: int) -> Tensor:
    """(C, blocks, 64) to (C, H, W), for blocks in plain row order."""
    squares = blocks.reshape(-1, rows, columns, BLOCK, BLOCK).permute(0, 1, 3, 2, 4)
    return squares.reshape(-1, rows * BLOCK, columns * BLOCK)


class Kernels(nn.Module):
    """A band's convolutions, each as the matrix from a window of blocks to one output block."""

    shrink: Tensor
    source: Tensor
    target: Tensor

    def __init__(self, band: Band) -> None:
        super().__init__()
        reach = BLOCK // 2 * (band.window - 1)
        taps = 2 * (reach + BLOCK - 1) + 1  # every offset from a window's pixel to the block's
        shrink = [_shrink(layer, band.scale, taps) for layer in range(band.first, band.last + 1)]
        self.register_buffer("shrink", torch.stack(shrink), persistent=False)

        side = torch.arange(band.window * BLOCK, dtype=torch.int32)
        offsets = side[:, None] * taps + side
        source = to_blocks(offsets[None], band.scale).reshape(-1, 1)
        target = offsets[:BLOCK, :BLOCK].reshape(1, -1) + (reach + taps // 2) * (taps + 1)
        self.register_buffer("source", source, persistent=False)
        self.register_buffer("target", target, persistent=False)

    def forward(self, aperture: Tensor, layers: Tensor) -> Tensor:
        shrink = self.shrink.index_select(0, layers)
        kernels = (shrink @ aperture @ shrink.transpose(1, 2)).flatten(1)
        kernels = kernels / kernels.sum(1, keepdim=True)
        matrices = kernels.index_select(1, (self.target - self.source).flatten())
        return matrices.reshape(-1, self.source.shape[0], BLOCK * BLOCK)


def _shrink(layer: int, scale: int, taps: int) -> Tensor:
    """The share of each row (or column) of the aperture image that falls on each kernel tap."""
    # Binning, pooling and upsampling each add variance (in the band's px²), so the shape is made
    # smaller by as much: a disc's variance is a quarter of its radius squared. Sharpening the
    # kernel instead would draw dark rings around bright lights.
    added = 1 / 12 + (1 / 12 + 1 / 4) * (1 - 1 / scale**2)
    radius = math.sqrt(max((layer_radius(layer) / scale) ** 2 - 4 * added, 1e-2))
    edges = torch.linspace(-radius, radius, APERTURE_SIZE + 1)
    centres = torch.arange(taps)[:, None] - taps // 2
    overlap = torch.minimum(edges[1:], centres + 0.5) - torch.maximum(edges[:-1], centres - 0.5)
    shares = overlap.clamp(min=0) / (edges[1] - edges[0])
    return shares.flip(1) if layer < 0 else shares
