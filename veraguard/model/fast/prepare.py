"""Rewrites a T5 network as the few fused matrices that scoring needs."""

from functools import partial

import torch
from torch import Tensor

from veraguard.model.batching import Tokens
from veraguard.model.encoding import Encoder
from veraguard.model.fast import int8
from veraguard.model.fast.layout import Matrix, parts
from veraguard.model.fast.sample import SAMPLE
from veraguard.model.fast.t5 import FastT5, float_linear
from veraguard.model.network import Network


def sample_inputs(encoder: Encoder) -> list[Tokens]:
    return [ids for claim in SAMPLE if (ids := encoder.encode(*claim)) is not None]


class Fused:
    """The fused weights. It takes them out of the network, so that they are never held twice."""

    @torch.no_grad()
    def __init__(
        self, network: Network, max_tokens: int, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._tensors: dict[str, Tensor] = {}
        self._matrices: dict[str, Tensor] = {}
        for name, part in parts(network, max_tokens):
            if isinstance(part, Matrix):
                weight = part.fuse([layer.weight for layer in part.layers])
                self._matrices[name] = weight.detach().to(device, dtype).contiguous()
                for layer in part.layers:
                    del layer.weight
            else:
                keeps_fp32 = name.endswith(("norm", "start", "head", "head_bias"))
                tensor = part.detach().to(device, torch.float32 if keeps_fp32 else dtype)
                self._tensors[name] = tensor.contiguous()

    def engine(self) -> FastT5:
        linear = {name: partial(float_linear, each) for name, each in self._matrices.items()}
        return FastT5(self._tensors, linear)

    @torch.no_grad()
    def quantised(self, encoder: Encoder) -> dict[str, Tensor]:
        """Each matrix as the parts of an int8 layer, named `MATRIX/PART`, and the rest as is."""
        prepared = {name: tensor.clone() for name, tensor in self._tensors.items()}

        def quantise_in_passing(name: str, rows: Tensor) -> Tensor:
            weight = self._matrices.pop(name)
            for part, tensor in int8.quantise(weight, rows).items():
                prepared[f"{name}/{part}"] = tensor
            return float_linear(weight, rows)

        linear = {name: partial(quantise_in_passing, name) for name in self._matrices}
        FastT5(self._tensors, linear)(sample_inputs(encoder))
        return prepared
