"""Runs the frozen model over claims. This is nearly all of the work, so the states are kept."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from veraguard.disk_cache import DiskCache, key_of
from veraguard.model import hub
from veraguard.model.batching import Tokens, by_length
from veraguard.model.review.backbone import Backbone
from veraguard.model.review.decoder import Decoder
from veraguard.model.review.spec import Reading
from veraguard.verifiers.local import REVIEW_BUDGETS

_APPLICATION_ID = int.from_bytes(b"vgrs")
_BATCHES_BETWEEN_LINES = 20


class States:
    def __init__(self, reading: Reading, device: torch.device, cache: Path) -> None:
        self._reading, self._device = reading, device
        self._backbone = Backbone(hub.find_model(reading.backbone, reading.revision), reading)
        self._store = DiskCache(cache, "states", "halves", _APPLICATION_ID)
        self.encode = self._backbone.prompt.encode

    @cached_property
    def _decoder(self) -> Decoder:
        return self._backbone.decoder(self._device, "auto")

    def of(self, sequences: Sequence[Tokens], say: Callable[[str], None]) -> Tensor:
        """[sequences, layers, width], in half precision."""
        identity = key_of(self._reading.model_dump(mode="json")).hex()
        keys = [key_of([identity, ids]) for ids in sequences]
        known: dict[bytes, bytes] = self._store.read(keys)
        missing = {key: ids for key, ids in zip(keys, sequences, strict=True) if key not in known}
        names, inputs = list(missing), list(missing.values())
        batches = list(by_length(inputs, REVIEW_BUDGETS[self._device.type], padded=False))
        for done, batch in enumerate(batches):
            if done % _BATCHES_BETWEEN_LINES == 0:
                say(f"Read {done:,} of {len(batches):,} batches.")
            with torch.inference_mode():
                rows = self._decoder([inputs[index] for index in batch]).half().cpu().numpy()
            found = {names[index]: row.tobytes() for index, row in zip(batch, rows, strict=True)}
            self._store.write(found.items())
            known |= found
        joined = bytearray().join(known[key] for key in keys)
        shape = len(keys), len(self._reading.layers), -1
        return torch.frombuffer(joined, dtype=torch.float16).view(shape)
