"""Trains adapters on the verifier's fast path, with the frozen matrices in int8 both ways."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from veraguard.model.batching import Tokens
from veraguard.model.fast import int8
from veraguard.model.fast.layout import Matrix, parts
from veraguard.model.fast.t5 import FastT5, Linear, float_linear
from veraguard.model.network import Network
from veraguard.trainer.packing import Packed, unpack


class Int8Network(nn.Module):
    """Stands in for `PackedNetwork`. It is quantised on `sample`, so a resumed run is the same."""

    @torch.no_grad()
    def __init__(self, network: Network, max_tokens: int, sample: list[Tokens]) -> None:
        super().__init__()
        self.network = network
        tensors, linear = {}, {}
        for name, part in parts(network, max_tokens):
            if isinstance(part, Matrix):
                linear[name] = _linear(part)
            else:
                tensors[name] = part.detach()
        self._engine = FastT5(tensors, linear, rounded=True)
        self._engine(sample)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self._engine.hidden(unpack(Packed(*tensors)))
        return self.network.head(hidden).squeeze(-1), hidden


def _linear(matrix: Matrix) -> Linear:
    if matrix.form == "side_by_side":
        return _Frozen(matrix.layers)
    if matrix.form == "in_turn":
        first, second = (_Frozen([layer]) for layer in matrix.layers)
        return lambda rows: second(first(rows))
    return partial(_merged, matrix)


def _merged(matrix: Matrix, rows: Tensor) -> Tensor:
    """In fp32, which costs little for the one row that each statement has in the decoder."""
    (layer,) = matrix.layers
    down, up = _adapter(layer)
    weight = layer.weight.addmm(up, down) if len(down) else layer.weight
    return float_linear(matrix.fuse([weight]), rows)


def _adapter(layer: Any) -> tuple[Tensor, Tensor]:
    """A layer's two LoRA factors, of rank 0 if it has none."""
    if not hasattr(layer, "lora_A"):
        return torch.empty(0, layer.in_features), torch.empty(layer.out_features, 0)
    return layer.lora_A["default"].weight, layer.lora_B["default"].weight * layer.scaling["default"]


class _Frozen:
    """Layers that share an input. The first input that they see decides how they are rounded."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self._layers = layers
        self._forwards: Linear | None = None

    def __call__(self, rows: Tensor) -> Tensor:
        downs, ups = zip(*map(_adapter, self._layers), strict=True)
        down, up = torch.cat(downs), torch.block_diag(*ups)
        product: Tensor = _Product.apply(rows, down, up, self)  # type: ignore[no-untyped-call]
        return product

    def forwards(self, rows: Tensor) -> Tensor:
        if self._forwards is None:
            self._forwards = int8.linear(**int8.quantise(self._weight()[None], rows))
        return self._forwards(rows)

    @cached_property
    def backwards(self) -> Linear:
        weight = self._weight()
        # Gradients centre on zero, and are larger where the weights that they pass are smaller.
        spread = 1 / weight.norm(dim=1).clamp_min(1e-6)
        sample = torch.stack([spread, -spread])
        return int8.linear(**int8.quantise(weight.T.contiguous()[None], sample))

    def _weight(self) -> Tensor:
        return torch.cat([layer.weight for layer in self._layers])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, down: Tensor, up: Tensor, frozen: _Frozen) -> Tensor:
        ctx.frozen = frozen
        product = frozen.forwards(rows)
        if len(down):
            narrow = rows @ down.T
            ctx.save_for_backward(rows, narrow, down, up)
            product.addmm_(narrow, up.T)
        return product

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradient = gradient.contiguous()
        by_rows = ctx.frozen.backwards(gradient) if ctx.needs_input_grad[0] else None
        if not ctx.saved_tensors:
            return by_rows, None, None, None
        rows, narrow, down, up = ctx.saved_tensors
        by_narrow = gradient @ up
        if by_rows is not None:
            by_rows.addmm_(by_narrow, down)
        return by_rows, by_narrow.T @ rows, (narrow.T @ gradient).T, None
