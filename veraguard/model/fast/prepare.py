"""Rewrites a T5 network as the few fused matrices that scoring needs."""

from functools import partial

import torch
from torch import Tensor

from veraguard.model.batching import Tokens
from veraguard.model.encoding import Encoder
from veraguard.model.fast import int8
from veraguard.model.fast.layout import Matrix, parts
from veraguard.model.fast.t5 import FastT5, float_linear
from veraguard.model.network import Network

# Model-written text that shows int8 each layer's typical input. Labels play no part.
_SAMPLE = (
    ("Dogs bark.", None),
    ("Snow is warm.", None),
    ("A spoon is not a vehicle.", None),
    ("Most chairs have four legs.", None),
    ("He combed his hair with a sofa.", None),
    ("Nobody can hold their breath for a week.", None),
    ("Priya locked the door before she left for work.", None),
    ("A pebble weighs more than a loaded lorry.", None),
    ("Plants never need any light to grow.", None),
    ("The lecture lasted 90 minutes, so it ended after lunch.", None),
    ("Bakers use yeast because it makes dough rise.", None),
    ("We drove the kettle to the airport and boarded a carrot.", None),
    ("Regular exercise can strengthen the heart, improve sleep and reduce everyday stress.", None),
    ("If you leave milk on a radiator overnight, it will usually freeze solid by morning.", None),
    ("It therefore rolls downhill.", "A ball is resting on a steep slope."),
    ("Tom would order the steak.", "Tom has been a vegetarian all his life."),
    ("Towels soak up water.", "What should I pack for a week at the beach?"),
    ("They are too small to see.", "Elephants live in herds."),
)


def sample_inputs(encoder: Encoder) -> list[Tokens]:
    return [ids for claim in _SAMPLE if (ids := encoder.encode(*claim)) is not None]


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
