"""oneDNN's integer kernels, called so that each weight is packed once and never again.

Each takes unsigned rows and gives `rows @ levels.T * scale + offset` in fp32.
"""

import torch
from torch import Tensor

_TYPICAL_ROWS = 16
_SLICE_ROWS = 8
_STRIDE, _PADDING, _DILATION = [1, 1], [0, 0], [1, 1]


def is_supported() -> bool:
    has_kernels = hasattr(torch.ops.onednn, "qconv_pointwise")
    return has_kernels and torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported()


def is_plain_avx2() -> bool:
    features = torch.cpu.get_capabilities()
    return not (features.get("avx512_f") or features.get("avx_vnni"))


class Matmul:
    def __init__(self, levels: Tensor, scale: Tensor, offset: Tensor) -> None:
        self._groups = len(levels)
        self._scale, self._offset = scale, offset
        self._zeros = torch.zeros(len(scale), dtype=torch.long)
        self._weight = self._pack(levels)

    def rows_for(self, count: int) -> int:
        """Eight sizes to each doubling, since oneDNN compiles and keeps a kernel for every size."""
        return count + -count % (1 << max(0, count.bit_length() - 4))

    def _pack(self, levels: Tensor) -> Tensor:
        packed: Tensor = torch.ops.onednn.qlinear_prepack(
            levels[0], [_TYPICAL_ROWS, levels.shape[2]]
        )
        return packed

    def __call__(self, rows: Tensor) -> Tensor:
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, 0, self._weight, self._scale, self._zeros, self._offset,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product


class Convolution(Matmul):
    """The product as a 1x1 convolution, which can have groups and is faster on plain AVX2."""

    def _pack(self, levels: Tensor) -> Tensor:
        inputs = levels.shape[2]
        packed: Tensor = torch.ops.onednn.qconv_prepack(
            levels.view(-1, inputs, 1, 1), self._scale, 1.0, 0, _STRIDE, _PADDING, _DILATION,
            self._groups, [1, self._groups * inputs, 1, _SLICE_ROWS],
        )  # fmt: skip
        return packed

    def __call__(self, rows: Tensor) -> Tensor:
        product: Tensor = torch.ops.onednn.qconv_pointwise(
            rows[None, None].permute(0, 3, 1, 2), 1.0, 0,
            self._weight, self._scale, self._zeros, self._offset,
            _STRIDE, _PADDING, _DILATION, self._groups, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product[0, :, 0].T


class SlicedConvolution(Convolution):
    """Newer processors' layout depends on the row count, and repacking is 20 times the work."""

    def rows_for(self, count: int) -> int:
        return count + -count % _SLICE_ROWS

    def __call__(self, rows: Tensor) -> Tensor:
        products = list(map(super().__call__, rows.split(_SLICE_ROWS)))
        return products[0] if len(products) == 1 else torch.cat(products)


def choose_product(levels: Tensor, scale: Tensor, offset: Tensor) -> Matmul:
    """The kernel for a [groups, outputs, inputs] weight on this processor."""
    if is_plain_avx2():
        return Convolution(levels, scale, offset)
    return (Matmul if len(levels) == 1 else SlicedConvolution)(levels, scale, offset)
