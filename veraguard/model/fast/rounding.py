"""Rounds input rows to unsigned levels: in `rounding.c` if it was built, or else in torch."""

import math
from functools import cache

import torch
from torch import Tensor

from veraguard.model.fast import native

# Processors without VNNI add pairs of products in 16 bits. 2 * (2 * 90) * 90 is the most that fits.
LEVELS = 90
BLOCK = 64
# Torch takes several passes, which are quick only over as much as a core's cache holds.
_CACHED_VALUES = 1 << 17


def round_rows(rows: Tensor, balance: Tensor, shift: Tensor, levels: Tensor) -> Tensor:
    """Fill the top of `levels`, and return a scale for each row and group."""
    count, (groups, width) = len(rows), balance.shape
    if width % BLOCK or native.library() is None:
        return _in_torch(rows, balance, shift, levels)
    rows, scales = rows.float().contiguous(), torch.empty(count, groups, 1)
    assert rows.shape[1] == levels.shape[1] == groups * width and count <= len(levels)
    native.call("round_rows", rows, balance, shift, levels, scales, count, groups, width, LEVELS)
    return scales


def _in_torch(rows: Tensor, balance: Tensor, shift: Tensor, levels: Tensor) -> Tensor:
    step = max(1, _CACHED_VALUES * torch.get_num_threads() // rows.shape[1])
    scales = []
    for part, filled in zip(rows.split(step), levels[: len(rows)].split(step), strict=True):
        rotated = rotate(torch.addcmul(shift, part.unflatten(1, balance.shape), balance))
        scales.append(row_scale(rotated))
        # Conversion truncates, so the half rounds to nearest.
        filled.copy_(rotated.div_(scales[-1]).add_(LEVELS + 0.5).flatten(1))
    return torch.cat(scales)


def row_scale(rows: Tensor) -> Tensor:
    return rows.abs().amax(dim=-1, keepdim=True).add_(1e-20).div_(LEVELS)


def rotate(rows: Tensor) -> Tensor:
    block = math.gcd(rows.shape[-1], BLOCK)
    return (rows.reshape(-1, block) @ _hadamard(block)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / math.sqrt(size)
