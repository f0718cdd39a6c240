"""Matrix products in 8-bit integers, for x86 processors.

T5 has a few activations that are far larger than the rest, and rounding would lose the rest. So
each input is centred, balanced against the weight and rotated by a Hadamard matrix, all of which
the stored weight undoes. Each row has its own scale and the sums are exact, so a statement's score
does not depend on its batch.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from veraguard.model.fast import short_sums
from veraguard.model.fast.products import choose_product
from veraguard.model.fast.rounding import LEVELS, rotate, round_rows, row_scale

PARTS = ("levels", "scale", "offset", "balance", "shift", "bias")


def quantise(weight: Tensor, sample: Tensor) -> dict[str, Tensor]:
    """The arguments of `linear`, from a [groups, outputs, inputs] weight and typical inputs."""
    sample = sample.unflatten(1, (len(weight), -1))
    centre, spread = sample.mean(dim=0), sample.std(dim=0)
    balance = (_floored(weight.norm(dim=1)) / _floored(spread)).sqrt()
    rotated = rotate(weight / balance[:, None])
    scale = row_scale(rotated)
    levels = (rotated / scale).round()
    return {
        "levels": levels.to(torch.int8),
        "scale": scale.flatten(),
        # Inputs are stored with LEVELS added, to make them unsigned; this takes it off again.
        "offset": (-LEVELS * levels.sum(dim=2, keepdim=True) * scale).flatten(),
        "balance": balance,
        "shift": -centre * balance,
        "bias": (weight @ centre[:, :, None]).squeeze(2),
    }


def linear(
    levels: Tensor, scale: Tensor, offset: Tensor, balance: Tensor, shift: Tensor, bias: Tensor
) -> Callable[[Tensor], Tensor]:
    """A quantised weight as a function of rows, on the fastest kernel that this processor has."""
    if short_sums.suits(levels):
        return short_sums.ShortSums(levels, scale, balance, shift, bias)
    return OneDnnLinear(levels, scale, offset, balance, shift, bias)


class OneDnnLinear:
    def __init__(
        self,
        levels: Tensor,
        scale: Tensor,
        offset: Tensor,
        balance: Tensor,
        shift: Tensor,
        bias: Tensor,
    ) -> None:
        self._groups = len(levels)
        self._product = choose_product(levels, scale, offset)
        self._balance, self._shift = balance.float().contiguous(), shift.float().contiguous()
        self._bias = bias

    def __call__(self, rows: Tensor) -> Tensor:
        count, width = rows.shape
        levels = torch.empty(self._product.rows_for(count), width, dtype=torch.uint8)
        scale = round_rows(rows, self._balance, self._shift, levels)
        product = self._product(levels)[:count].reshape(count, self._groups, -1)
        return torch.addcmul(self._bias, product, scale, out=product).view(count, -1)


def _floored(sizes: Tensor) -> Tensor:
    """A channel that was quiet in a small sample must not be amplified without bound."""
    return sizes + 0.25 * sizes.mean(dim=-1, keepdim=True) + 1e-12
