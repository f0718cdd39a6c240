"""T5 scoring over packed tokens: one row for each token, and no row for padding."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from veraguard.model.batching import Tokens

NORM_EPSILON = 1e-6

Linear = Callable[[Tensor], Tensor]


def float_linear(weight: Tensor, rows: Tensor) -> Tensor:
    """Applies a [groups, outputs, inputs] weight, each group to its own slice of the columns."""
    if len(weight) == 1:
        return functional.linear(rows, weight[0])
    grouped = rows.unflatten(1, (len(weight), -1)).transpose(0, 1)
    return torch.bmm(grouped, weight.mT).transpose(0, 1).flatten(1)


def is_covered(config: Mapping[str, object]) -> bool:
    """T5 v1.1 and flan-t5, which is every Vera and the built-in verifier."""
    return (
        config.get("model_type") == "t5"
        and config.get("feed_forward_proj") == "gated-gelu"
        and config.get("layer_norm_epsilon", NORM_EPSILON) == NORM_EPSILON
    )


class Run(NamedTuple):
    """Neighbouring sequences of one length, which attention takes together."""

    sequences: int
    length: int
    # Added to attention scores, [sequences, 1, 1, length]. Only fixed-shape GPU batches have any.
    padding: Tensor | None = None


class FastT5:
    """Logits from prepared weights. The residual stream stays in fp32, since T5's grows large."""

    def __init__(
        self, tensors: Mapping[str, Tensor], linear: Mapping[str, Linear], *, rounded: bool = False
    ) -> None:
        self._gelu = _quick_gelu if rounded else partial(functional.gelu, approximate="tanh")
        self._tensors = tensors
        self._linear = linear
        self._encoder = [f"encoder.{i}" for i in range(self._count(".attention_norm"))]
        self._decoder = [f"decoder.{i}" for i in range(self._count(".cross_norm"))]
        position_bias = self._tensors["position_bias"]
        self._heads = position_bias.shape[1]
        self.max_tokens = position_bias.shape[2]
        self.dtype, self.device = position_bias.dtype, position_bias.device

    def __call__(self, batch: list[Tokens]) -> Tensor:
        return self._read_out(self.hidden(batch))

    def forward(self, ids: Tensor, runs: list[Run], last_rows: Tensor) -> Tensor:
        return self._read_out(self._hidden(ids, runs, last_rows))

    def hidden(self, batch: list[Tokens]) -> Tensor:
        """The vector that the head reads, for each sequence."""
        ids = torch.tensor(list(chain(*batch)), device=self.device)
        lengths = list(map(len, batch))
        runs = [Run(len(list(same)), length) for length, same in groupby(lengths)]
        return self._hidden(ids, runs, torch.tensor(lengths, device=self.device).cumsum(0) - 1)

    def _hidden(self, ids: Tensor, runs: list[Run], last_rows: Tensor) -> Tensor:
        states = self._encode(ids, runs)
        return self._decode(states, runs) if self._decoder else states[last_rows]

    def _read_out(self, hidden: Tensor) -> Tensor:
        return (hidden.float() * self._tensors["head"]).sum(dim=1) + self._tensors["head_bias"]

    def _encode(self, ids: Tensor, runs: list[Run]) -> Tensor:
        biases = [self._attention_bias(run) for run in runs]
        stream = self._tensors["embeddings"][ids].float()
        for layer in self._encoder:
            qkv = self._linear[f"{layer}.qkv"](self._norm(stream, f"{layer}.attention_norm"))
            mixed = list(map(self._attend, _by_run(qkv, runs), biases))
            stream = _add(stream, self._linear[f"{layer}.out"](_join(mixed)))
            stream = _add(stream, self._feed_forward(stream, layer))
        return self._norm(stream, "encoder_norm")

    def _decode(self, states: Tensor, runs: list[Run]) -> Tensor:
        """The decoder's first step."""
        stream = self._tensors["start"].repeat(sum(run.sequences for run in runs), 1)
        tokens = [each[:, None] for each in _by_run(states, runs)]
        for layer in self._decoder:
            own = self._linear[f"{layer}.own"](self._norm(stream, f"{layer}.own_norm"))
            stream = _add(stream, own)
            query = self._linear[f"{layer}.query"](self._norm(stream, f"{layer}.cross_norm"))
            read = self._cross_attend(query, tokens, runs, layer)
            stream = _add(stream, self._linear[f"{layer}.out"](read))
            stream = _add(stream, self._feed_forward(stream, layer))
        return self._norm(stream, "decoder_norm")

    def _attention_bias(self, run: Run) -> Tensor:
        bias = self._tensors["position_bias"][:, :, : run.length, : run.length]
        return bias.contiguous() if run.padding is None else bias + run.padding

    def _attend(self, qkv: Tensor, bias: Tensor) -> Tensor:
        query, key, value = qkv.unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        return _attention(query, key, value, bias).transpose(1, 2).flatten(0, 1).flatten(1)

    def _cross_attend(
        self, query: Tensor, tokens: list[Tensor], runs: list[Run], layer: str
    ) -> Tensor:
        """Takes the one query to the encoder's space, which spares projecting every token."""
        probes = self._linear[f"{layer}.keys"](query).unflatten(1, (1, self._heads, -1))
        by_run = probes.split([run.sequences for run in runs])
        mixed = [
            _attention(probe, own, own, run.padding).flatten(1)
            for run, probe, own in zip(runs, by_run, tokens, strict=True)
        ]
        return self._linear[f"{layer}.values"](_join(mixed))

    def _feed_forward(self, stream: Tensor, layer: str) -> Tensor:
        raised = self._linear[f"{layer}.up"](self._norm(stream, f"{layer}.feed_norm"))
        gate, value = raised.chunk(2, dim=1)
        return self._linear[f"{layer}.down"](self._gelu(gate).mul_(value))

    def _norm(self, stream: Tensor, name: str) -> Tensor:
        gain = self._tensors[name]
        return functional.rms_norm(stream, gain.shape, gain, NORM_EPSILON).to(self.dtype)

    def _count(self, suffix: str) -> int:
        return sum(name.endswith(suffix) for name in self._tensors)


def _quick_gelu(gate: Tensor) -> Tensor:
    """Differs from T5's by far less than int8 rounds. Contiguous, so any batch gets one kernel."""
    return functional.gelu(gate.contiguous())


def _add(stream: Tensor, change: Tensor) -> Tensor:
    """In place, unless training needs the stream's earlier value."""
    return stream + change if change.requires_grad else stream.add_(change)


def _attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """T5 does not scale its attention scores."""
    return functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)


def _by_run(rows: Tensor, runs: list[Run]) -> Iterator[Tensor]:
    """Packed rows as one [sequences, length, width] view for each run."""
    for run, part in zip(runs, rows.split([r.sequences * r.length for r in runs]), strict=True):
        yield part.unflatten(0, (run.sequences, run.length))


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)
