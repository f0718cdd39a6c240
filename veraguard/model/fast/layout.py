"""Which of a T5 network's layers make up each tensor and matrix of the fast path."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from veraguard.model.network import Network


class Matrix(NamedTuple):
    """Linear layers that the fast path applies as one product."""

    form: Literal["side_by_side", "in_turn", "keys", "values"]
    layers: Sequence[Any]
    heads: int = 1

    def fuse(self, weights: Sequence[Tensor]) -> Tensor:
        """One [groups, outputs, inputs] weight from a weight for each layer."""
        if self.form == "in_turn":
            return (weights[1].float() @ weights[0].float())[None]
        whole = weights[0] if len(weights) == 1 else torch.cat(list(weights))
        by_head: Tensor = whole.unflatten(0, (self.heads, -1))
        return by_head.mT if self.form == "keys" else by_head


_Named = Iterator[tuple[str, Tensor | Matrix]]


def parts(network: Network, max_tokens: int) -> _Named:
    encoder = network.backbone.encoder
    yield "embeddings", encoder.embed_tokens.weight
    positions = encoder.block[0].layer[0].SelfAttention.compute_bias(max_tokens, max_tokens)
    yield "position_bias", positions
    for index, block in enumerate(encoder.block):
        name, attention = f"encoder.{index}", block.layer[0].SelfAttention
        yield f"{name}.attention_norm", block.layer[0].layer_norm.weight
        yield f"{name}.qkv", _side_by_side(attention.q, attention.k, attention.v)
        yield f"{name}.out", _side_by_side(attention.o)
        yield from _feed_forward(name, block.layer[1])
    yield "encoder_norm", encoder.final_layer_norm.weight
    if network.readout == "yes_no":
        yield from _decoder(network.backbone.decoder)
    yield "head", network.head.weight[0]
    yield "head_bias", network.head.bias


def _decoder(decoder: Any) -> _Named:
    config = decoder.config
    yield "start", decoder.embed_tokens.weight[config.decoder_start_token_id]
    for index, block in enumerate(decoder.block):
        name = f"decoder.{index}"
        own, cross = block.layer[0].SelfAttention, block.layer[1].EncDecAttention
        yield f"{name}.own_norm", block.layer[0].layer_norm.weight
        # A lone token attends only to itself, which leaves one matrix.
        yield f"{name}.own", Matrix("in_turn", [own.v, own.o])
        yield f"{name}.cross_norm", block.layer[1].layer_norm.weight
        yield f"{name}.query", _side_by_side(cross.q)
        yield f"{name}.keys", Matrix("keys", [cross.k], config.num_heads)
        yield f"{name}.values", Matrix("values", [cross.v], config.num_heads)
        yield f"{name}.out", _side_by_side(cross.o)
        yield from _feed_forward(name, block.layer[2])
    yield "decoder_norm", decoder.final_layer_norm.weight


def _feed_forward(name: str, layer: Any) -> _Named:
    dense = layer.DenseReluDense
    yield f"{name}.feed_norm", layer.layer_norm.weight
    yield f"{name}.up", _side_by_side(dense.wi_0, dense.wi_1)
    yield f"{name}.down", _side_by_side(dense.wo)


def _side_by_side(*layers: Any) -> Matrix:
    return Matrix("side_by_side", layers)
