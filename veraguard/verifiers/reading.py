"""The scope model in this process, shared by every verifier that runs on the same device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from veraguard.model.forking import ForkSafeLock
from veraguard.verifiers.claims import Reading

if TYPE_CHECKING:
    from veraguard.model.scope import Scope

_loading = ForkSafeLock()


@dataclass(frozen=True)
class LocalReader:
    """A `Reader` that loads the packaged scope model on first use."""

    device: str = "auto"

    def __call__(self, sentences: Sequence[str]) -> list[Reading]:
        with _loading:
            scope = _load(self.device)
        return [Reading(*each) for each in scope.read(sentences)]


@cache
def _load(device: str) -> Scope:
    from veraguard.model.devices import choose_device
    from veraguard.model.scope import Scope

    return Scope.load(choose_device(device))
