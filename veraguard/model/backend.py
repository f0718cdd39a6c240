"""A verifier that runs in this process."""

from collections.abc import Callable, Sequence

import torch

from veraguard.claims import Assessment, Claim
from veraguard.model.batching import Batcher, Tokens
from veraguard.model.checkpoint import Spec
from veraguard.model.encoding import Encoder

Engine = Callable[[list[Tokens]], torch.Tensor]

_TOKEN_BUDGETS = {"cpu": 1024, "mps": 4096, "cuda": 16384}


class LocalBackend:
    def __init__(self, spec: Spec, encoder: Encoder, engine: Engine, device: torch.device) -> None:
        self._spec = spec
        self._encoder = encoder
        self._engine = engine
        self._score = Batcher(self._score_batch, _TOKEN_BUDGETS[device.type])

    def assess(self, claims: Sequence[Claim], *, scope: bool) -> list[Assessment]:
        encoded = [self._encoder.encode(*claim) for claim in claims]
        scores = iter(self._score([ids for ids in encoded if ids is not None]))
        return [
            Assessment(reason="too_long") if ids is None else Assessment(next(scores))
            for ids in encoded
        ]

    def _score_batch(self, batch: list[Tokens]) -> list[float]:
        with torch.inference_mode():
            logits = self._engine(batch).cpu().double()
        return torch.sigmoid((logits + self._spec.bias) / self._spec.temperature).tolist()
