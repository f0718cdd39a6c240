"""A teacher's logits, each worked out once and kept on disk."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import torch

from veraguard.errors import InputError
from veraguard.trainer.batches import Example
from veraguard.trainer.checkpoints import fingerprint
from veraguard.trainer.scoring import logits_of
from veraguard.verifiers.claims import Claim
from veraguard.verifiers.verifier import Verifier

FORMAT_VERSION = 1
_CERTAIN = 20.0


class Teacher:
    """It never sees an irrelevant context, so the student learns to score as if without it."""

    def __init__(self, model: str, cache: Path, device: str) -> None:
        self._model, self._device = model, device
        self._verifier: Verifier | None = None
        self._fingerprint = fingerprint(model)
        try:
            cache.parent.mkdir(parents=True, exist_ok=True)
            self._cache = sqlite3.connect(cache, timeout=60)
            (version,) = self._cache.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(f"{cache} has format {version}; upgrade veraguard to read it")
            self._cache.executescript(
                f"PRAGMA user_version = {FORMAT_VERSION};"
                "CREATE TABLE IF NOT EXISTS logits (key BLOB PRIMARY KEY, logit REAL)"
            )
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot use {cache} as the teacher's cache: {error}") from error

    def prepare(self, examples: Sequence[Example]) -> None:
        """Score whatever the cache lacks. The model is loaded only if there is something."""
        claims = [claim for claim in map(_claim, examples) if self._find(claim) is None]
        if claims:
            self._verifier = self._verifier or Verifier.load(self._model, device=self._device)
            rows = zip(map(self._key, claims), logits_of(self._verifier, claims), strict=True)
            with self._cache:
                self._cache.executemany("INSERT OR IGNORE INTO logits VALUES (?, ?)", rows)

    def unload(self) -> None:
        self._verifier = None

    def close(self) -> None:
        self._cache.close()

    def logits(self, examples: Sequence[Example]) -> torch.Tensor:
        """Prepared logits. The label stands in where a statement was too long for the teacher."""
        found = [(self._find(_claim(each)) or [None])[0] for each in examples]
        labels = [_CERTAIN if each.label else -_CERTAIN for each in examples]
        return torch.tensor([y if z is None else z for z, y in zip(found, labels, strict=True)])

    def _find(self, claim: Claim) -> tuple[float | None] | None:
        query = "SELECT logit FROM logits WHERE key = ?"
        row: tuple[float | None] | None = self._cache.execute(query, [self._key(claim)]).fetchone()
        return row

    def _key(self, claim: Claim) -> bytes:
        return hashlib.sha256(json.dumps([self._fingerprint, *claim]).encode()).digest()[:16]


def _claim(example: Example) -> Claim:
    return Claim(example.statement, example.context)
