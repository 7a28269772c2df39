"""This process's place in a run: its device, and its peers when started by torchrun."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from defocal.errors import DefocalError


@dataclass(frozen=True)
class Process:
    device: torch.device
    rank: int = 0
    count: int = 1

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over all processes."""
        if self.count > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.count
            distributed.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(mean.reshape(tensor.shape))


def chosen_device(asked: str, cuda: bool, mps: bool, has_peers: bool) -> str:
    """For "auto", the first of CUDA, Apple's MPS and the CPU that can be used."""
    refusals = {
        "cuda": None if cuda else "torch finds no NVIDIA GPU",
        "mps": None if mps else "torch finds no Apple GPU",
        "cpu": None,
    }
    if mps and has_peers:
        refusals["mps"] = "torchrun's processes cannot share gradients on it"
    if asked == "auto":
        return next(device for device, refusal in refusals.items() if not refusal)
    if refusal := refusals[asked]:
        raise DefocalError(f"the device {asked} is not usable here: {refusal}")
    return asked


@contextmanager
def process_group(device: str) -> Iterator[Process]:
    has_peers = distributed.is_available() and distributed.is_torchelastic_launched()
    cuda = device != "cpu" and torch.cuda.is_available()  # asking wakes the driver
    chosen = torch.device(chosen_device(device, cuda, torch.backends.mps.is_available(), has_peers))
    gpus = torch.cuda.device_count() if chosen.type == "cuda" else 0
    if gpus:
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % gpus)
        torch.cuda.set_device(chosen)
    if not has_peers:
        yield Process(chosen)
        return
    # One process cannot keep a large GPU busy, so several may share it. NCCL refuses that.
    distributed.init_process_group(
        "nccl" if int(os.environ["LOCAL_WORLD_SIZE"]) <= gpus else "gloo"
    )
    try:
        yield Process(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
