"""The lower layers of a LLaMA-style model, over packed tokens that all follow one preamble."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Literal

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional

from veraguard.model.batching import Tokens
from veraguard.model.fast.t5 import Linear


class Shape(BaseModel):
    """The part of a backbone's config that matters here. What is not implemented is refused."""

    model_type: Literal["llama", "smollm3"]
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int | None = None
    rms_norm_eps: float
    rope_theta: float
    no_rope_layers: list[int] | None = None  # despite the name, 0 marks a layer without it
    hidden_act: Literal["silu"] = "silu"
    rope_type: Literal["default"] = "default"
    rope_scaling: None = None
    sliding_window: None = None
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False


class Decoder:
    """Gives each sequence's last state after some layers, as [sequences, layers, width].

    `tensors` holds each layer's norms, and the preamble's keys and values once it has been read.
    """

    def __init__(
        self,
        shape: Shape,
        layers: Sequence[int],
        embeddings: Tensor,
        tensors: dict[str, Tensor],
        linear: Mapping[str, Linear],
    ) -> None:
        self._shape, self._layers, self._embeddings = shape, layers, embeddings
        self._tensors, self._linear = tensors, linear
        self._device = tensors["0.attention_norm"].device
        self._head_width = shape.head_dim or shape.hidden_size // shape.num_attention_heads
        steps = torch.arange(0, self._head_width, 2, device=self._device) / self._head_width
        self._frequencies = (shape.rope_theta**-steps).repeat(2)

    def read_preamble(self, preamble: Tokens, followed_by: Sequence[Tokens] = ()) -> None:
        """Keep its keys and values. The others pass through too, to show int8 typical inputs."""
        self._run([preamble, *followed_by], [0] + [len(preamble)] * len(followed_by))

    def __call__(self, batch: list[Tokens]) -> Tensor:
        return self._run(batch, [self._tensors["0.preamble"].shape[2]] * len(batch))

    def _run(self, batch: list[Tokens], starts: list[int]) -> Tensor:
        lengths = list(map(len, batch))
        # The table stays a mapped file on the CPU, since few of its rows are ever read.
        stream = self._embeddings[list(chain(*batch))].to(self._device, torch.float32)
        places = [range(start, start + n) for start, n in zip(starts, lengths, strict=True)]
        angles = torch.tensor(list(chain(*places)), device=self._device)[:, None, None]
        angles = angles * self._frequencies
        turn = angles.cos(), angles.sin()
        last_rows = torch.tensor(lengths, device=self._device).cumsum(0) - 1
        states = {}
        for layer in range(max(self._layers)):
            stream += self._attention(stream, layer, places, turn)
            raised = self._linear[f"{layer}.up"](self._norm(stream, f"{layer}.feed_norm"))
            gate, value = raised.chunk(2, dim=1)
            stream += self._linear[f"{layer}.down"](functional.silu(gate.contiguous()).mul_(value))
            states[layer + 1] = stream[last_rows]
        taken = torch.stack([states[layer] for layer in self._layers], dim=1)
        return functional.rms_norm(taken, taken.shape[-1:], eps=self._shape.rms_norm_eps)

    def _attention(
        self, stream: Tensor, layer: int, places: list[range], turn: tuple[Tensor, Tensor]
    ) -> Tensor:
        shape = self._shape
        heads = shape.num_attention_heads, shape.num_key_value_heads, shape.num_key_value_heads
        qkv = self._linear[f"{layer}.qkv"](self._norm(stream, f"{layer}.attention_norm"))
        query, key, value = qkv.float().unflatten(1, (-1, self._head_width)).split(heads, dim=1)
        if shape.no_rope_layers is None or shape.no_rope_layers[layer]:
            query, key = _rotated(query, *turn), _rotated(key, *turn)
        lengths = list(map(len, places))
        queries = query.transpose(0, 1).split(lengths, dim=1)
        memories = torch.stack([key, value]).transpose(1, 2).split(lengths, dim=2)
        mixed = []
        for place, own_query, own in zip(places, queries, memories, strict=True):
            if place.start == 0:
                memory = self._tensors[f"{layer}.preamble"] = own.contiguous()
            else:
                memory = torch.cat([self._tensors[f"{layer}.preamble"], own], dim=2)
            sees = torch.ones(len(place), place.stop, dtype=torch.bool, device=self._device)
            read = functional.scaled_dot_product_attention(
                own_query[None], memory[:1], memory[1:], sees.tril(place.start), enable_gqa=True
            )
            mixed.append(read[0].transpose(0, 1).flatten(1))
        return self._linear[f"{layer}.out"](torch.cat(mixed))

    def _norm(self, stream: Tensor, name: str) -> Tensor:
        gain = self._tensors[name]
        return functional.rms_norm(stream, gain.shape, gain, self._shape.rms_norm_eps)


def _rotated(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = heads.chunk(2, dim=-1)
    return heads * cos + torch.cat([-second, first], dim=-1) * sin
