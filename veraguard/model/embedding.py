"""Cosine similarity between texts, from a sentence-transformers model."""

import threading
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import huggingface_hub
import numpy as np
from sentence_transformers import SentenceTransformer

from veraguard.errors import ModelError, summarise
from veraguard.model import hub
from veraguard.model.devices import choose_device
from veraguard.model.network import quiet

_PAIRS_AT_ONCE = 4096
_MODULES = "modules.json"
_MODULE_FILES = ["*sentence_*.json", "[0-9]_*/*.json", "[0-9]_*/*.safetensors"]


class Embedder:
    def __init__(self, name: str, revision: str | None, device: str) -> None:
        self._name = name
        self._encoding = threading.Lock()
        try:
            folder = _find(name, revision)
            with quiet():
                self._model = SentenceTransformer(
                    str(folder), device=str(choose_device(device)), trust_remote_code=False
                )
        # The library passes on the errors of the hub, of JSON, of torch and of each model class.
        except Exception as error:
            raise ModelError(
                f"cannot load the embedding model {name!r}: {summarise(error)}"
            ) from error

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


def _find(name: str, revision: str | None) -> Path:
    """A whole local copy. Given a hub name, the library would connect on every load."""
    folder = hub.find_model(name, revision)
    if not Path(name).expanduser().is_dir() and not (folder / _MODULES).exists():
        # The list of modules comes last, so a folder that has it has the modules too.
        for patterns in (_MODULE_FILES, [_MODULES]):
            huggingface_hub.snapshot_download(name, revision=folder.name, allow_patterns=patterns)
    return folder
