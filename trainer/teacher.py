"""A teacher's logits, each worked out once and kept on disk."""

from collections.abc import Sequence
from pathlib import Path

import torch

from veraguard.disk_cache import DiskCache, key_of
from veraguard.trainer.batches import Example
from veraguard.trainer.checkpoints import fingerprint
from veraguard.trainer.scoring import logits_of
from veraguard.verifiers.claims import Claim
from veraguard.verifiers.verifier import Verifier

_CERTAIN = 20.0


class Teacher:
    """It never sees an irrelevant context, so the student learns to score as if without it."""

    def __init__(self, model: str, cache: Path, device: str) -> None:
        self._model, self._device = model, device
        self._verifier: Verifier | None = None
        self._fingerprint = fingerprint(model)
        self._cache = DiskCache(cache, "logits", "logit")

    def prepare(self, examples: Sequence[Example]) -> None:
        """Score whatever the cache lacks. The model is loaded only if there is something."""
        claims = {self._key(each): Claim(each.statement, each.context) for each in examples}
        for key in self._cache.read(claims):
            del claims[key]
        if claims:
            self._verifier = self._verifier or Verifier.load(self._model, device=self._device)
            logits = logits_of(self._verifier, list(claims.values()))
            self._cache.write(zip(claims, logits, strict=True))

    def unload(self) -> None:
        self._verifier = None

    def logits(self, examples: Sequence[Example]) -> torch.Tensor:
        """Prepared logits. The label stands in where a statement was too long for the teacher."""
        keys = list(map(self._key, examples))
        found = map(self._cache.read(keys).get, keys)
        labels = [_CERTAIN if each.label else -_CERTAIN for each in examples]
        return torch.tensor([y if z is None else z for z, y in zip(found, labels, strict=True)])

    def _key(self, example: Example) -> bytes:
        return key_of([self._fingerprint, example.statement, example.context])
