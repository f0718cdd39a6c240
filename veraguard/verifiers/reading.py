"""The scope model in this process, shared by every verifier that runs on the same device."""

from __future__ import annotations

import hashlib
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from veraguard.model.forking import ForkSafeLock
from veraguard.verifiers.claims import Reader, Reading

if TYPE_CHECKING:
    from veraguard.model.scope import Scope


class RecentReadings:
    """A system prompt and a chat's history come again with every answer, and are read once.

    It keeps digests in place of the sentences.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._known: OrderedDict[bytes, Reading] = OrderedDict()
        self._lock = ForkSafeLock()

    def read(self, sentences: Sequence[str], reader: Reader) -> list[Reading]:
        keys = [hashlib.sha256(each.encode(errors="surrogatepass")).digest() for each in sentences]
        with self._lock:
            found = {key: self._known[key] for key in keys if key in self._known}
        new = {key: each for key, each in zip(keys, sentences, strict=True) if key not in found}
        found.update(zip(new, reader(list(new.values())), strict=True))
        with self._lock:
            for key, reading in found.items():
                self._known[key] = reading
                self._known.move_to_end(key)
            while len(self._known) > self._size:
                self._known.popitem(last=False)
        return [found[key] for key in keys]

    def clear(self) -> None:
        with self._lock:
            self._known.clear()


# About 12 MB when full.
RECENT = RecentReadings(4096)
_loading = ForkSafeLock()


@dataclass(frozen=True)
class LocalReader:
    """A `Reader` that loads the packaged scope model on first use."""

    device: str = "auto"

    def __call__(self, sentences: Sequence[str]) -> list[Reading]:
        return RECENT.read(sentences, self._read)

    def _read(self, sentences: Sequence[str]) -> list[Reading]:
        with _loading:
            scope = _load(self.device)
        found = scope.read(sentences)
        return [Reading(kinds, roles, array("f", topic)) for kinds, roles, topic in found]


@cache
def _load(device: str) -> Scope:
    from veraguard.model.devices import choose_device
    from veraguard.model.scope import Scope

    return Scope.load(choose_device(device))
