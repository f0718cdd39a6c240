"""Rewrites a T5 network as the few fused matrices that scoring needs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from veraguard.model.encoding import Encoder
from veraguard.model.fast import int8
from veraguard.model.fast.t5 import FastT5, float_linear
from veraguard.model.network import Network

_Named = Iterator[tuple[str, Tensor]]
_MATRIX = ".weight"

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


class Fused:
    """The fused weights. It takes them out of the network, so that they are never held twice."""

    @torch.no_grad()
    def __init__(
        self, network: Network, max_tokens: int, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._tensors: dict[str, Tensor] = {}
        self._matrices: dict[str, Tensor] = {}
        for name, tensor in _fuse(network, max_tokens):
            keeps_fp32 = name.endswith(("norm", "start", "head", "head_bias"))
            tensor = tensor.detach().to(device, torch.float32 if keeps_fp32 else dtype).contiguous()
            if name.endswith(_MATRIX):
                self._matrices[name.removesuffix(_MATRIX)] = tensor.view(-1, *tensor.shape[-2:])
            else:
                self._tensors[name] = tensor

    def engine(self) -> FastT5:
        linear = {name: partial(float_linear, each) for name, each in self._matrices.items()}
        return FastT5(self._tensors, linear)

    @torch.no_grad()
    def quantised(self, encoder: Encoder) -> dict[str, Tensor]:
        """Each matrix as the parts of an `Int8Linear`, named `MATRIX/PART`, and the rest as is."""
        prepared = {name: tensor.clone() for name, tensor in self._tensors.items()}

        def quantise_in_passing(name: str, rows: Tensor) -> Tensor:
            weight = self._matrices.pop(name)
            for part, tensor in int8.quantise(weight, rows).items():
                prepared[f"{name}/{part}"] = tensor
            return float_linear(weight, rows)

        sample = (encoder.encode(*claim) for claim in _SAMPLE)
        linear = {name: partial(quantise_in_passing, name) for name in self._matrices}
        FastT5(self._tensors, linear)([ids for ids in sample if ids is not None])
        return prepared


def _fuse(network: Network, max_tokens: int) -> _Named:
    encoder = network.backbone.encoder
    yield "embeddings", encoder.embed_tokens.weight
    positions = encoder.block[0].layer[0].SelfAttention.compute_bias(max_tokens, max_tokens)
    yield "position_bias", positions
    for name, block in _take_blocks(encoder, "encoder"):
        attention = block.layer[0].SelfAttention
        projections = [attention.q.weight, attention.k.weight, attention.v.weight]
        yield f"{name}.attention_norm", block.layer[0].layer_norm.weight
        yield f"{name}.qkv.weight", torch.cat(projections)
        yield f"{name}.out.weight", attention.o.weight
        yield from _feed_forward(name, block.layer[1])
    yield "encoder_norm", encoder.final_layer_norm.weight
    if network.readout == "yes_no":
        yield from _decoder(network.backbone.decoder)
    yield "head", network.head.weight[0]
    yield "head_bias", network.head.bias


def _decoder(decoder: Any) -> _Named:
    config = decoder.config
    by_head = (config.num_heads, config.d_kv, config.d_model)
    yield "start", decoder.embed_tokens.weight[config.decoder_start_token_id]
    for name, block in _take_blocks(decoder, "decoder"):
        own, cross = block.layer[0].SelfAttention, block.layer[1].EncDecAttention
        yield f"{name}.own_norm", block.layer[0].layer_norm.weight
        # A lone token attends only to itself, which leaves one matrix.
        yield f"{name}.own.weight", own.o.weight.float() @ own.v.weight.float()
        yield f"{name}.cross_norm", block.layer[1].layer_norm.weight
        yield f"{name}.query.weight", cross.q.weight
        yield f"{name}.keys.weight", cross.k.weight.view(by_head).mT
        yield f"{name}.values.weight", cross.v.weight.view(by_head)
        yield f"{name}.out.weight", cross.o.weight
        yield from _feed_forward(name, block.layer[2])
    yield "decoder_norm", decoder.final_layer_norm.weight


def _feed_forward(name: str, layer: Any) -> _Named:
    dense = layer.DenseReluDense
    yield f"{name}.feed_norm", layer.layer_norm.weight
    yield f"{name}.up.weight", torch.cat([dense.wi_0.weight, dense.wi_1.weight])
    yield f"{name}.down.weight", dense.wo.weight


def _take_blocks(stack: Any, name: str) -> Iterator[tuple[str, Any]]:
    for index in range(len(stack.block)):
        yield f"{name}.{index}", stack.block.pop(0)
