"""Occlusion-aware lens blur: differentiable, block-sparse, and exportable as one ONNX graph.

Surfaces are sorted into layers by blur radius. Each layer is blurred, divided by the blurred share
of the frame in which nothing nearer hides it, and composited front to back. The division is what
keeps a surface opaque where it runs across several layers, and extends it behind its occluders.
Only the 8x8 blocks that a layer touches are computed, so cost follows the depth complexity of the
picture and not the radius.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import BLOCK, FAR_BANDS, FOCUS_BAND, LAST_LAYER, Band, Kernels, from_blocks, to_blocks

# A layer seen through less of the aperture than this fades out, rather than being extended.
LEAST_SEEN = 2e-3
LEAST_TRANSMITTANCE = 1e-7  # keeps its logarithm finite


class Surfaces(NamedTuple):
    """Three surfaces a pixel: the two that share it, and one that they hide."""

    colour: Tensor  # (3, C, H, W), multiplied by coverage
    coverage: Tensor  # (3, H, W)
    position: Tensor  # (3, H, W), in layers


class Blocks(NamedTuple):
    """The surfaces, cut into blocks."""

    values: Tensor  # (3, C + 1, blocks, 64): colour, then coverage
    position: Tensor  # (3, blocks, 64)
    occupied: Tensor  # (layers, rows, columns): 1 where a layer has anything in a block


def _pack(occupied: Tensor) -> tuple[Tensor, Tensor]:
    """The flat indices of the ones, and for every element its rank among them, or 0.

    Rank 0 is an extra entry at the head of the list that stands for all the empty blocks.
    """
    flags = occupied.flatten()
    indices = F.pad(torch.nonzero(flags)[:, 0], (1, 0))
    return indices, (torch.cumsum(flags.long(), 0) * flags.long()).reshape(occupied.shape)


def _take(values: Tensor, dim: int, indices: Tensor) -> Tensor:
    return values.index_select(dim, indices.flatten())


class BandBlur(nn.Module):
    """Blurs and composites the layers of one band."""

    pooling: Tensor

    def __init__(self, band: Band) -> None:
        super().__init__()
        self.band = band
        self.kernels = Kernels(band)
        pixels = torch.eye(BLOCK * BLOCK).reshape(-1, BLOCK, BLOCK)
        pooling = F.avg_pool2d(pixels, band.scale).flatten(1)
        self.register_buffer("pooling", pooling, persistent=False)

    def forward(self, blocks: Blocks, behind: Tensor, aperture: Tensor) -> tuple[Tensor, Tensor]:
        """The band's picture with its opacity, and `behind` for the next band outwards.

        `behind` is the visible coverage that lies beyond this band's boundary on the focus side.
        """
        band = self.band
        occupied = blocks.occupied[LAST_LAYER + band.first : LAST_LAYER + band.last + 1]
        used = occupied.flatten(1).amax(1)
        # An empty band keeps one layer: not every execution provider takes empty tensors.
        layers = torch.nonzero(used + F.pad(1 - used.amax(0, True), (0, band.last - band.first)))[
            :, 0
        ]
        occupied = occupied.index_select(0, layers)

        values, visible, slots, occupied = self._sort(blocks, occupied, layers + band.first)
        passed = torch.cumsum(visible, 0)
        start = to_blocks(behind, band.scale)
        if band.last < 0:
            start = start + passed[-1:]
        beyond = start - passed
        outwards = start if band.last < 0 else beyond[-1:]

        kernels = self.kernels(aperture, layers)
        picture = self._composite(*self._blur(values, beyond, slots, occupied, kernels))
        if band.window % 2 == 0:
            picture = picture[:, BLOCK // 2 : -BLOCK // 2, BLOCK // 2 : -BLOCK // 2]
        side = BLOCK // band.scale
        squares = outwards.reshape(*occupied.shape[1:], band.scale, band.scale, side, side)
        return picture, squares.permute(0, 2, 4, 1, 3, 5).reshape(behind.shape)

    def _sort(
        self, blocks: Blocks, occupied: Tensor, layers: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Share each surface between the two layers around it, at the band's resolution."""
        scale = self.band.scale
        count, rows, columns = occupied.shape
        entries, slots = _pack(occupied)
        where = entries % (rows * columns)
        layer = _take(layers, 0, entries // (rows * columns)).float()
        layer = F.pad(layer[1:], (1, 0), value=1e3)  # nothing lies there, so entry 0 stays empty
        share = F.relu(1 - (_take(blocks.position, 1, where) - layer[:, None]).abs())
        front, back, hidden = (_take(blocks.values, 2, where) * share[:, None]).unbind(0)
        seen = front + back
        values, visible = seen + hidden, seen[-1]
        if scale > 1:
            values, visible = values @ self.pooling, visible @ self.pooling
            rows, columns = rows // scale, columns // scale
            parts = slots.reshape(count, rows, scale, columns, scale).permute(0, 1, 3, 2, 4)
            occupied = F.max_pool2d(occupied[None], scale)[0]
            entries, slots = _pack(occupied)
            parts = parts.reshape(-1, scale * scale)
            wanted = F.pad(_take(parts, 0, entries[1:]), (0, 0, 1, 0))
            values = _take(values, 1, wanted).reshape(values.shape[0], -1, BLOCK * BLOCK)
        else:
            parts = slots
        visible = _take(visible, 0, parts).reshape(count, rows * columns, BLOCK * BLOCK)
        return values, visible, slots, occupied

    def _blur(
        self, values: Tensor, beyond: Tensor, slots: Tensor, occupied: Tensor, kernels: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Convolve every block that a layer's light reaches."""
        window, chunk = self.band.window, self.band.chunk
        margin = (window // 2,) * 4
        reached = F.max_pool2d(F.pad(occupied, margin)[None], window, stride=1)[0]
        count, rows, columns = reached.shape
        # Spare entries fill each layer's list to whole chunks, so that one batched product serves
        # all layers. There is always one, and the first is what unreached blocks point to.
        flags = reached.flatten(1)
        spare = chunk - flags.sum(1, keepdim=True).long() % chunk
        flags = torch.cat([(torch.arange(chunk, device=flags.device) < spare).float(), flags], 1)
        entries, ranks = _pack(flags)
        entries, ranks = entries[1:], F.relu(ranks[:, chunk:].float() - 1).long()
        layer, place = entries // flags.shape[1], entries % flags.shape[1] - chunk
        real = place >= 0
        place = place * real

        height, width = rows + window - 1, columns + window - 1
        steps = torch.arange(window, device=flags.device)
        corner = (layer * height + place // columns) * width + place % columns
        around = corner[:, None] + (steps[:, None] * width + steps).flatten()
        dense = torch.ones_like(slots).flatten().cumsum(0).reshape(slots.shape)
        kernels = _take(kernels, 0, layer[::chunk])

        def convolve(table: Tensor, lookup: Tensor) -> Tensor:
            found = _take(F.pad(lookup, margin).flatten(), 0, around).reshape(around.shape)
            windows = _take(table, 1, found * real[:, None])
            windows = windows.reshape(table.shape[0], kernels.shape[0], chunk, kernels.shape[1])
            return (windows @ kernels).flatten(1, 2)

        beyond = convolve(F.pad(beyond.flatten(0, 1), (0, 0, 1, 0))[None], dense)
        places = layer * (rows * columns) + place
        return convolve(values, slots), beyond[0], ranks.reshape(count, rows, columns), places

    def _composite(self, values: Tensor, beyond: Tensor, ranks: Tensor, places: Tensor) -> Tensor:
        count, rows, columns = ranks.shape
        scaling = 1 / (values[-1] + F.relu(beyond)).clamp(min=LEAST_SEEN)
        density = torch.log((1 - values[-1] * scaling).clamp(min=LEAST_TRANSMITTANCE))
        passed = torch.cumsum(_take(density, 0, ranks).reshape(count, -1, BLOCK * BLOCK), 0)
        transmittance = torch.exp(_take(passed.flatten(0, 1), 0, places) - density)
        light = _take(values * (transmittance * scaling), 1, ranks)
        light = light.reshape(values.shape[0], count, rows * columns * BLOCK * BLOCK).sum(1)
        return from_blocks(light, rows, columns)


def _over(front: Tensor, back: Tensor) -> Tensor:
    return front + (1 - front[-1:]) * back


def _doubled(picture: Tensor) -> Tensor:
    return F.interpolate(picture[None], scale_factor=2.0, mode="bilinear")[0]


class LayeredBlur(nn.Module):
    """Surfaces to the picture that a lens gives of them, with its total weight as last channel."""

    def __init__(self) -> None:
        super().__init__()
        self.focus = BandBlur(FOCUS_BAND)
        self.far = nn.ModuleList(BandBlur(band) for band in FAR_BANDS)
        self.near = nn.ModuleList(BandBlur(band.mirrored()) for band in FAR_BANDS)

    def forward(self, surfaces: Surfaces, aperture: Tensor) -> Tensor:
        blocks = _cut(surfaces)
        share = (surfaces.position[:2] - (FOCUS_BAND.first - 1)).clamp(0, 1)
        behind_near = (surfaces.coverage[:2] * share).sum(0, keepdim=True)
        picture, behind_far = self.focus(blocks, behind_near, aperture)
        far = self._side(blocks, behind_far, aperture, self.far)
        near = self._side(blocks, behind_near, aperture, self.near)
        picture = picture if far is None else _over(picture, far)
        return picture if near is None else _over(near, picture)

    def _side(
        self, blocks: Blocks, behind: Tensor, aperture: Tensor, blurs: nn.ModuleList, scale: int = 1
    ) -> Tensor | None:
        """The bands on one side of focus, composited coarse to fine, at `scale`."""
        if not blurs:
            return None
        blur = blurs[0]
        assert isinstance(blur, BandBlur)
        band = blur.band
        if not torch.jit.is_tracing():
            start = LAST_LAYER + band.first
            rest = blocks.occupied[: LAST_LAYER + band.last + 1] if band.last < 0 else None
            if not (blocks.occupied[start:] if rest is None else rest).any():
                return None
        if band.scale > scale:
            behind = F.avg_pool2d(behind[None], 2)[0]
        picture, behind = blur(blocks, behind, aperture)
        outer = self._side(blocks, behind, aperture, blurs[1:], band.scale)
        if outer is not None:
            picture = _over(outer, picture) if band.last < 0 else _over(picture, outer)
        return _doubled(picture) if band.scale > scale else picture


def _cut(surfaces: Surfaces) -> Blocks:
    colour, coverage, position = surfaces
    rows, columns = position.shape[1] // BLOCK, position.shape[2] // BLOCK
    values = to_blocks(torch.cat([colour, coverage[:, None]], 1).flatten(0, 1))
    values = values.reshape(3, -1, rows * columns, BLOCK * BLOCK)
    position = to_blocks(position)

    # Row 0 collects the surfaces that cover nothing; the rest count from the nearest layer.
    row = (position.detach() + (LAST_LAYER + 1)) * (values[:, -1].detach() > 0)
    row = row.permute(1, 0, 2).flatten(1).long()
    lower = position.new_zeros(rows * columns, 2 * LAST_LAYER + 2).scatter(1, row, 1.0)
    lower = lower.t()[1:].reshape(-1, rows, columns)
    return Blocks(values, position, torch.maximum(lower, F.pad(lower[:-1], (0, 0, 0, 0, 1, 0))))
