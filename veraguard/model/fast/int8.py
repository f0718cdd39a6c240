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

# Processors without VNNI add pairs of products in 16 bits. 2 * (2 * 90) * 90 is the most that fits.
_LEVELS = 90
_ROTATION_BLOCK = 64
# The product runs as a 1x1 convolution, whose weights oneDNN packs once rather than on each call.
_STRIDE, _PADDING, _DILATION = [1, 1], [0, 0], [1, 1]
_TYPICAL_ROWS = 16

PARTS = ("levels", "scale", "offset", "balance", "shift", "bias")


def is_supported() -> bool:
    has_kernels = hasattr(torch.ops.onednn, "qconv_pointwise")
    return has_kernels and torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported()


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
        self._groups, _, inputs = levels.shape
        self._weight = torch.ops.onednn.qconv_prepack(
            levels.view(-1, inputs, 1, 1), scale, 1.0, 0, _STRIDE, _PADDING, _DILATION,
            self._groups, [1, self._groups * inputs, 1, _TYPICAL_ROWS],
        )  # fmt: skip
        self._scale, self._offset = scale, offset
        self._balance, self._shift, self._bias = balance, shift, bias
        self._zeros = torch.zeros(len(scale), dtype=torch.long)

    def __call__(self, rows: Tensor) -> Tensor:
        count = len(rows)
        grouped = rows.view(count, self._groups, -1)
        rotated = _rotate(torch.addcmul(self._shift, grouped, self._balance))
        scale = _row_scale(rotated)
        levels = torch.empty(_rounded_up(count), rows.shape[1], dtype=torch.uint8)
        # Conversion truncates, so the half rounds to nearest.
        levels[:count] = rotated.div_(scale).add_(_LEVELS + 0.5).view(count, -1)
        product: Tensor = torch.ops.onednn.qconv_pointwise(
            levels[None, None].permute(0, 3, 1, 2), 1.0, 0,
            self._weight, self._scale, self._zeros, self._offset,
            _STRIDE, _PADDING, _DILATION, self._groups, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        product = product[0, :, 0, :count].T.reshape(count, self._groups, -1)
        return torch.addcmul(self._bias, product, scale, out=product).view(count, -1)


def _rounded_up(count: int) -> int:
    """Eight sizes to each doubling, since oneDNN compiles and keeps a kernel for every size."""
    return count + -count % (1 << max(0, count.bit_length() - 4))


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
