"""Puts a checkpoint's weights into a network."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from veraguard.errors import ModelError


@torch.no_grad()
def apply_weights(module: nn.Module, weights: Mapping[str, Tensor], lora_scale: float) -> None:
    """Put a checkpoint's weights in place, merging its adapters."""
    parameters = dict(module.named_parameters(remove_duplicate=False))
    missing = [name for name in parameters if name.startswith("head.") and name not in weights]
    if missing:
        raise ModelError(f"the checkpoint is broken: it has no {missing[0]}")
    for name, value in weights.items():
        layer, _, kind = name.rpartition(".")
        try:
            if kind == "lora_A":
                target = parameters[f"{layer}.weight"]
                change = weights[f"{layer}.lora_B"].float() @ value.float()
                target.copy_(target.float() + lora_scale * change.view(target.shape))
            elif kind != "lora_B" or f"{layer}.lora_A" not in weights:
                parameters[name].copy_(value.view(parameters[name].shape))
        except (KeyError, RuntimeError) as error:
            raise ModelError(f"the checkpoint's {name} does not fit its backbone") from error
