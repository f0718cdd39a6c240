"""A faster int8 product for processors with AVX2 and no VNNI.

oneDNN widens every pair of products to 32 bits, which takes half of the multiplier's time. Here 32
products at a time are summed in 16 bits. Each block of 64 inputs gets its own scale, chosen so that
the inputs' length times the weights' fits, and by the Cauchy-Schwarz inequality so does the sum.
"""

import torch
from torch import Tensor

from veraguard.model.fast import native, products
from veraguard.model.fast.rounding import BLOCK, LEVELS

_TILE_ROWS, _TILE_OUTPUTS = 6, 16


def suits(levels: Tensor) -> bool:
    """Whether to use it for a [groups, outputs, inputs] weight on this processor."""
    groups, outputs, inputs = levels.shape
    fits = groups == 1 and not outputs % _TILE_OUTPUTS and not inputs % BLOCK
    return fits and products.is_plain_avx2() and native.library() is not None


class ShortSums:
    def __init__(
        self, levels: Tensor, scale: Tensor, balance: Tensor, shift: Tensor, bias: Tensor
    ) -> None:
        _, outputs, inputs = levels.shape
        self._shape = outputs, inputs
        packed = torch.empty(outputs, inputs, dtype=torch.int8)
        starts = torch.empty(outputs, inputs // BLOCK, 2, dtype=torch.int16)
        limits = torch.empty(inputs // BLOCK)
        whole = levels.contiguous()
        native.call("pack_weights", whole, packed, starts, limits, outputs, inputs, LEVELS)
        balance, shift, scale, bias = (
            t.float().contiguous() for t in (balance, shift, scale, bias)
        )
        self._parts = balance, shift, packed, starts, limits, scale, bias

    def __call__(self, rows: Tensor) -> Tensor:
        rows, count, (outputs, inputs) = rows.float().contiguous(), len(rows), self._shape
        assert rows.shape[1] == inputs
        padded = count + -count % _TILE_ROWS
        levels = torch.empty(padded, inputs, dtype=torch.uint8)
        scales, out = torch.zeros(padded, inputs // BLOCK), torch.empty(count, outputs)
        native.call(
            "multiply", rows, levels, scales, out, *self._parts, count, *self._shape, LEVELS
        )
        return out
