"""The Vera checkpoints of Liu et al.: a T5 encoder whose head hides in unused embedding rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from veraguard.errors import ModelError
from veraguard.model.checkpoint import Spec

if TYPE_CHECKING:
    from torch import Tensor

_WEIGHT_ROW, _BIAS_ROW, _TEMPERATURE_ROW = 32099, 32098, 32097
# An embedding row of a plain T5 has a root mean square of 6 or more; a trained head is far below 1.
_MAX_HEAD_RMS = 1.0


def extract_head(
    embeddings: Tensor, name: str, *, check_head: bool
) -> tuple[Spec, dict[str, Tensor]]:
    """Restate a released checkpoint in the terms of our own format."""
    if len(embeddings) <= _WEIGHT_ROW:
        raise ModelError(f"{name} is not a Vera checkpoint: its vocabulary has no room for a head")
    rows = embeddings.detach()[[_WEIGHT_ROW, _BIAS_ROW, _TEMPERATURE_ROW]].float()
    weight, bias, temperature = rows[:1], rows[1, :1], rows[2, 0].item()
    size = weight.square().mean().sqrt().item()
    if check_head and size > _MAX_HEAD_RMS:
        raise ModelError(
            f"{name} is not a Vera checkpoint: it looks like a plain T5 encoder (its head has a "
            f"root mean square of {size:.1f}). If it is one, load it with check_head=False"
        )
    if not 0 < temperature < float("inf"):
        raise ModelError(f"{name} is not a Vera checkpoint: its temperature is {temperature:.2f}")
    spec = Spec(backbone=name, readout="last_token", temperature=temperature)
    return spec, {"head.weight": weight, "head.bias": bias}
