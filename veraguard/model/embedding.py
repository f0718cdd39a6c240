"""Cosine similarity between texts, from a sentence-transformers model."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from sentence_transformers import SentenceTransformer

from veraguard.errors import ModelError
from veraguard.model import hub
from veraguard.model.devices import choose_device
from veraguard.model.forking import ForkSafeLock
from veraguard.model.loading import loading

_PAIRS_AT_ONCE = 4096
_MODULES = ["modules.json", "*sentence_*.json", "[0-9]_*/*.json", "[0-9]_*/*.safetensors"]


class Embedder:
    def __init__(self, name: str, revision: str | None, device: str) -> None:
        self._name = name
        self._encoding = ForkSafeLock()
        with loading(f"the embedding model {name!r}"):
            # Given a hub name in place of a folder, the library would connect on every load.
            folder = hub.find_model(name, revision, also=_MODULES)
            self._model = SentenceTransformer(
                str(folder), device=str(choose_device(device)), trust_remote_code=False
            )

    def similarities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The cosine of each pair, from 0 to 1. Unrelated texts that fall below 0 get 0."""
        found = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            found += self._compare(pairs[start : start + _PAIRS_AT_ONCE])
        return found

    def _compare(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        texts = list(dict.fromkeys(chain(*pairs)))
        with self._encoding:
            rows = self._model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        if not np.isfinite(rows).all():
            raise ModelError(f"the embedding model {self._name!r} returned NaN; save it in fp32")
        vectors = dict(zip(texts, rows, strict=True))
        # Rounding hides float32's noise, so that equal texts reach a threshold of 1.
        return [round(float(np.clip(vectors[a] @ vectors[b], 0, 1)), 5) for a, b in pairs]
