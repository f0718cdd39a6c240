"""How likely a seq2seq model finds each option, on plain transformers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from veraguard.model.batching import Tokens, pad

_IGNORED_LABEL = -100


class Likelihoods:
    def __init__(self, model: Any) -> None:
        self._model = model

    @torch.inference_mode()
    def __call__(
        self, inputs: Sequence[Tokens], options: Sequence[Sequence[Tokens]]
    ) -> list[list[float]]:
        """For each input, each option's mean token log-probability. An input is encoded once."""
        model = self._model
        ids, mask = (each.to(model.device) for each in pad(inputs))
        states = model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        means = []
        for state, tokens, targets in zip(states, inputs, options, strict=True):
            labels, real = (each.to(model.device) for each in pad(targets))
            logits = model(
                encoder_outputs=(state[: len(tokens)].expand(len(targets), -1, -1),),
                labels=labels.masked_fill(real == 0, _IGNORED_LABEL),
                use_cache=False,
            ).logits
            losses = functional.cross_entropy(logits.mT, labels, reduction="none")
            means.append((-(losses * real).sum(1) / real.sum(1)).tolist())
        return means
