"""Rounds input rows to unsigned levels: in `rounding.c` if it was built, or else in torch."""

import ctypes
import math
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

# Processors without VNNI add pairs of products in 16 bits. 2 * (2 * 90) * 90 is the most that fits.
LEVELS = 90
_BLOCK = 64
# Torch takes several passes, which are quick only over as much as a core's cache holds.
_CACHED_VALUES = 1 << 17


def round_rows(rows: Tensor, balance: Tensor, shift: Tensor, levels: Tensor) -> Tensor:
    """Fill the top of `levels`, and return a scale for each row and group."""
    count, (groups, width) = len(rows), balance.shape
    if width % _BLOCK or (kernel := native_kernel()) is None:
        return _in_torch(rows, balance, shift, levels)
    rows, scales = rows.float().contiguous(), torch.empty(count, groups, 1)
    assert rows.shape[1] == levels.shape[1] == groups * width and count <= len(levels)
    addresses = (each.data_ptr() for each in (rows, balance, shift, levels, scales))
    kernel(*addresses, count, groups, width, LEVELS)
    return scales


@cache
def native_kernel() -> Callable[..., None] | None:
    """It links to no OpenMP of its own, so it loads only where it can share torch's threads."""
    built = find_spec(f"{__package__}._rounding")
    if built is None:
        return None
    try:
        kernel = ctypes.CDLL(built.origin).round_rows
    except OSError:
        return None
    kernel.argtypes, kernel.restype = [ctypes.c_void_p] * 5 + [ctypes.c_int64] * 4, None
    return kernel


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
    block = math.gcd(rows.shape[-1], _BLOCK)
    return (rows.reshape(-1, block) @ _hadamard(block)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / math.sqrt(size)
