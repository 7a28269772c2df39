"""Mixed precision, on hardware where it is faster."""

import functools

import torch


def mixed_precision(device: torch.device, enabled: bool) -> torch.autocast:
    """bfloat16 has float32's range, so gradients need no scaling."""
    return torch.autocast(device.type, torch.bfloat16, enabled and _has_bfloat16(device.type))


@functools.cache
def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
