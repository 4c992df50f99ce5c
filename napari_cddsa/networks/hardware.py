"""Choosing a device and a precision."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from napari_cddsa.core.errors import CddsaError


def choose_device(name: str = "auto") -> torch.device:
    """CUDA, then Apple's MPS, then the CPU."""
    available: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    if name == "auto":
        return torch.device(next(kind for kind, works in available.items() if works()))
    kind = name.partition(":")[0]
    if kind not in available or not available[kind]():
        raise CddsaError(f"The device '{name}' is not available on this machine. Choose auto or cpu.")
    return torch.device(name)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class InBfloat16(nn.Module):
    """Runs a module in bfloat16, between float32 ones."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module.bfloat16()

    def forward(self, features: Tensor) -> Tensor:
        answer: Tensor = self.module(features.bfloat16())
        return answer.float()
