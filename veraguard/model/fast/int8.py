"""Matrix products in 8-bit integers, for x86 processors.

T5 has a few activations that are far larger than the rest, and rounding would lose the rest. So
each input is centred, balanced against the weight and rotated by a Hadamard matrix, all of which
the stored weight undoes. Each row has its own scale and the sums are exact, so a statement's score
does not depend on its batch.
"""

import math
from functools import cache

import torch
from torch import Tensor

from veraguard.model.fast.products import choose_product

# Processors without VNNI add pairs of products in 16 bits. 2 * (2 * 90) * 90 is the most that fits.
_LEVELS = 90
_ROTATION_BLOCK = 64
# Rounding takes several passes, which are quick only over as much as a core's cache holds.
_CACHED_VALUES = 1 << 16

PARTS = ("levels", "scale", "offset", "balance", "shift", "bias")


def quantise(weight: Tensor, sample: Tensor) -> dict[str, Tensor]:
    """The arguments of `Int8Linear`, from a [groups, outputs, inputs] weight and typical inputs."""
    sample = sample.unflatten(1, (len(weight), -1))
    centre, spread = sample.mean(dim=0), sample.std(dim=0)
    balance = (_floored(weight.norm(dim=1)) / _floored(spread)).sqrt()
    rotated = _rotate(weight / balance[:, None])
    scale = _row_scale(rotated)
    levels = (rotated / scale).round()
    return {
        "levels": levels.to(torch.int8),
        "scale": scale.flatten(),
        # Inputs are stored with _LEVELS added, to make them unsigned; this takes it off again.
        "offset": (-_LEVELS * levels.sum(dim=2, keepdim=True) * scale).flatten(),
        "balance": balance,
        "shift": -centre * balance,
        "bias": (weight @ centre[:, :, None]).squeeze(2),
    }


class Int8Linear:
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
        self._balance, self._shift, self._bias = balance, shift, bias
        # Conversion truncates, so the half rounds to nearest.
        self._middle = torch.full(shift.shape[1:], _LEVELS + 0.5)

    def __call__(self, rows: Tensor) -> Tensor:
        count, width = rows.shape
        levels = torch.empty(self._product.rows_for(count), width, dtype=torch.uint8)
        step = max(1, _CACHED_VALUES * torch.get_num_threads() // width)
        if count <= step:
            scale = self._round(rows, levels[:count])
        else:
            scale = torch.cat(list(map(self._round, rows.split(step), levels[:count].split(step))))
        product = self._product(levels)[:count].reshape(count, self._groups, -1)
        return torch.addcmul(self._bias, product, scale, out=product).view(count, -1)

    def _round(self, rows: Tensor, levels: Tensor) -> Tensor:
        """Fill `levels`, and return each row's scale."""
        grouped = rows.view(len(rows), self._groups, -1)
        rotated = _rotate(torch.addcmul(self._shift, grouped, self._balance))
        scale = _row_scale(rotated)
        levels.copy_(torch.addcdiv(self._middle, rotated, scale, out=rotated).view(levels.shape))
        return scale


def _floored(sizes: Tensor) -> Tensor:
    """A channel that was quiet in a small sample must not be amplified without bound."""
    return sizes + 0.25 * sizes.mean(dim=-1, keepdim=True) + 1e-12


def _row_scale(rows: Tensor) -> Tensor:
    return rows.abs().amax(dim=-1, keepdim=True).clamp_min_(1e-20).div_(_LEVELS)


def _rotate(rows: Tensor) -> Tensor:
    block = math.gcd(rows.shape[-1], _ROTATION_BLOCK)
    return (rows.reshape(-1, block) @ _hadamard(block)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / math.sqrt(size)
