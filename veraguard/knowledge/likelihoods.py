"""The mean log-probability of each option's tokens, with each input encoded once."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from veraguard.model.batching import Tokens, pad

Options = Sequence[Tokens]
Likelihoods = Callable[[Sequence[Tokens], Sequence[Options]], list[list[float]]]

_VOCABULARY_ROWS = 256


def likelihoods_of(model: Any) -> Likelihoods:
    return PackedT5(model) if model.config.model_type == "t5" else partial(_any_seq2seq, model)


@torch.inference_mode()
def _any_seq2seq(
    model: Any, inputs: Sequence[Tokens], options: Sequence[Options]
) -> list[list[float]]:
    ids, mask = (each.to(model.device) for each in pad(inputs))
    states = model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
    means = []
    for state, tokens, targets in zip(states, inputs, options, strict=True):
        labels, real = (each.to(model.device) for each in pad(targets))
        logits = model(
            encoder_outputs=(state[: len(tokens)].expand(len(targets), -1, -1),),
            labels=labels.masked_fill(real == 0, -100),
        ).logits
        losses = functional.cross_entropy(logits.mT, labels, reduction="none")
        means.append((-(losses * real).sum(1) / real.sum(1)).tolist())
    return means


class _Packing:
    """Sequences of several lengths as one row a token. Only attention sees them padded."""

    def __init__(self, lengths: list[int], device: torch.device) -> None:
        sizes = torch.tensor(lengths, device=device)[:, None]
        self.width = max(lengths)
        columns = torch.arange(self.width, device=device)
        real = columns < sizes
        self.padding = torch.zeros_like(real, dtype=torch.float32).masked_fill(~real, -torch.inf)
        self._even = min(lengths) == self.width
        self._rows = (sizes.cumsum(0) - sizes + columns.minimum(sizes - 1)).flatten()
        self._places = real.flatten().nonzero()[:, 0]

    def spread(self, rows: Tensor) -> Tensor:
        """[tokens, ...] to [sequences, width, ...], padded with each sequence's last row."""
        padded = rows if self._even else rows.index_select(0, self._rows)
        return torch.unflatten(padded, 0, (-1, self.width))

    def pack(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 1)
        return rows if self._even else rows.index_select(0, self._places)


class _Trees:
    """Each pass's options as a tree of prefixes, so that what they share is decoded once."""

    def __init__(self, options: Sequence[Options], start: int) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.sizes: list[int] = []
        # (pass, node, a node on its path), with nodes numbered within the pass.
        self.visible: list[tuple[int, int, int]] = []
        # (row, the token that follows it) for every token of every option.
        self.targets: list[tuple[int, int]] = []
        for index, targets in enumerate(options):
            first = len(self.tokens)
            nodes: dict[tuple[int, int], int] = {}
            for target in targets:
                path: list[int] = []
                for given, wanted in zip([start, *target], target, strict=False):
                    edge = (path[-1] if path else -1, given)
                    is_new = edge not in nodes
                    path.append(nodes.setdefault(edge, len(nodes)))
                    if is_new:
                        self.tokens.append(given)
                        self.depths.append(len(path) - 1)
                        self.visible += [(index, path[-1], earlier) for earlier in path]
                    self.targets.append((first + path[-1], wanted))
            self.sizes.append(len(nodes))


class PackedT5:
    """T5's own arithmetic, with no matrix product spent on padding or repeated for an option."""

    def __init__(self, model: Any) -> None:
        self._model = model
        if model.config.dense_act_fn == "gelu_new":
            for block in [*model.encoder.block, *model.decoder.block]:
                # The same function in one kernel.
                block.layer[-1].DenseReluDense.act = torch.nn.GELU(approximate="tanh")

    @torch.inference_mode()
    def __call__(self, inputs: Sequence[Tokens], options: Sequence[Options]) -> list[list[float]]:
        source = _Packing(list(map(len, inputs)), self._model.device)
        trees = _Trees(options, self._model.config.decoder_start_token_id)
        hidden = self._decode(trees, self._encode(inputs, source), source)
        found = iter(self._log_probabilities(hidden, self._tensor(trees.targets)).tolist())
        return [[sum(islice(found, len(ids))) / len(ids) for ids in each] for each in options]

    def _encode(self, inputs: Sequence[Tokens], source: _Packing) -> Tensor:
        encoder = self._model.encoder
        bias = _position_bias(encoder, source.width) + source.padding[:, None, None]
        stream = encoder.embed_tokens(self._tensor(list(chain(*inputs))))
        for own, feed_forward in (block.layer for block in encoder.block):
            rows = own.layer_norm(stream)
            stream += _attend(own.SelfAttention, rows, source, rows, source, bias)
            stream = feed_forward(stream)
        states: Tensor = encoder.final_layer_norm(stream)
        return states

    def _decode(self, trees: _Trees, states: Tensor, source: _Packing) -> Tensor:
        decoder = self._model.decoder
        nodes = _Packing(trees.sizes, states.device)
        depths = nodes.spread(self._tensor(trees.depths))
        by_depth = _position_bias(decoder, max(trees.depths) + 1)[0]
        bias = by_depth[:, depths[:, :, None], depths[:, None, :]].transpose(0, 1)
        visible = states.new_zeros((len(depths), nodes.width, nodes.width), dtype=torch.bool)
        visible[:, :, 0] = True  # padding too must attend to something
        visible[self._tensor(trees.visible).unbind(1)] = True
        bias = bias.masked_fill(~visible[:, None], -torch.inf).contiguous()
        padding = source.padding[:, None, None]
        stream = decoder.embed_tokens(self._tensor(trees.tokens))
        for own, cross, feed_forward in (block.layer for block in decoder.block):
            rows = own.layer_norm(stream)
            stream += _attend(own.SelfAttention, rows, nodes, rows, nodes, bias)
            rows = cross.layer_norm(stream)
            stream += _attend(cross.EncDecAttention, rows, nodes, states, source, padding)
            stream = feed_forward(stream)
        hidden: Tensor = decoder.final_layer_norm(stream)
        return hidden

    def _log_probabilities(self, hidden: Tensor, targets: Tensor) -> Tensor:
        config, head = self._model.config, self._model.lm_head
        if config.scale_decoder_outputs:
            hidden = hidden * config.d_model**-0.5
        totals = torch.cat([head(part).logsumexp(1) for part in hidden.split(_VOCABULARY_ROWS)])
        rows, tokens = targets.unbind(1)
        logits: Tensor = (hidden[rows] * head.weight[tokens]).sum(1)
        return logits - totals[rows]

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self._model.device)


def _position_bias(stack: Any, length: int) -> Tensor:
    bias: Tensor = stack.block[0].layer[0].SelfAttention.compute_bias(length, length)
    return bias.contiguous()


def _attend(
    layer: Any, rows: Tensor, asking: _Packing, memory: Tensor, asked: _Packing, bias: Tensor
) -> Tensor:
    query, key, value = (
        packing.spread(projected).unflatten(2, (layer.n_heads, -1)).transpose(1, 2)
        for packing, projected in [
            (asking, layer.q(rows)),
            (asked, layer.k(memory)),
            (asked, layer.v(memory)),
        ]
    )
    mixed = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
    output: Tensor = layer.o(asking.pack(mixed.transpose(1, 2).flatten(2)))
    return output
