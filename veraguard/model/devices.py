"""Chooses where a model runs, and at what precision."""

import torch

from veraguard.errors import ModelError
from veraguard.model.forking import CUDA_AFTER_FORK
from veraguard.model.request import Precision


def choose_device(name: str) -> torch.device:
    """The device for "auto" (CUDA, then MPS, then the CPU) or a name, if it can be used."""
    if str(name).startswith(("auto", "cuda")) and torch.cuda._is_in_bad_fork():
        raise ModelError(CUDA_AFTER_FORK)
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f"device {name} is not available: torch sees no such GPU")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise ModelError("device mps is not available: it needs a Mac with Apple silicon")
    return device


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it, since emulation is far slower; never fp16: T5 overflows."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bf16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
