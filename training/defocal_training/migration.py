"""Weights of checkpoint format 1 in today's layered model.

It has more inputs and outputs before the blur, and a hint for the U-Net after it. Each is appended
as zeros, which leaves what the networks compute as it was.
"""

from typing import Any

import torch
from torch import Tensor

HEAD = "surfaces.unet.head"
# The axis that grew, and its length. The head has four channels for each output.
GROWN = {
    "surfaces.unet.encoder.0.0.weight": (1, 14),
    f"{HEAD}.weight": (0, 52),
    f"{HEAD}.bias": (0, 52),
}
HINT = "retouch.unet.hint"


def _is_outdated(weights: dict[str, Tensor]) -> bool:
    return f"{HEAD}.bias" in weights and len(weights[f"{HEAD}.bias"]) == 36


def _grown(name: str, tensor: Tensor) -> Tensor:
    if name not in GROWN or not tensor.ndim:
        return tensor
    axis, length = GROWN[name]
    shape = list(tensor.shape)
    shape[axis] = length - shape[axis]
    return torch.cat([tensor, tensor.new_zeros(shape)], axis)


def migrated_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Those of any other model come back as they are."""
    if not _is_outdated(weights):
        return weights
    width, hint_width = (weights[f"{n}.unet.head.weight"].shape[1] for n in ("retouch", "surfaces"))
    return {name: _grown(name, tensor) for name, tensor in weights.items()} | {
        f"{HINT}.weight": torch.zeros(width, hint_width, 1, 1),
        f"{HINT}.bias": torch.zeros(width),
    }


def migrated_optimiser(optimiser: dict[str, Any], weights: dict[str, Tensor]) -> dict[str, Any]:
    """`weights` are the stored ones, whose order the optimiser's state follows."""
    if not _is_outdated(weights):
        return optimiser
    names, (group,) = list(weights), optimiser["param_groups"]
    state = {
        index: {key: _grown(names[index], moment) for key, moment in moments.items()}
        for index, moments in optimiser["state"].items()
    }
    indices = list(range(len(migrated_weights(weights))))
    return {"state": state, "param_groups": [group | {"params": indices}]}
