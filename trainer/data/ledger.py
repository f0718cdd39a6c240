"""Keeps statements from crossing between train, holdout and dev."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

from veraguard.trainer.data.english.surface import fingerprint
from veraguard.trainer.data.groups import Group
from veraguard.trainer.data.manifest import Split


@lru_cache(maxsize=1024)
def digest(text: str) -> int:
    """A stable 64-bit stand-in for a statement, so that millions fit in memory."""
    return int.from_bytes(hashlib.blake2b(fingerprint(text).encode(), digest_size=8).digest())


def split_of(family: str, holdout_share: float) -> Split:
    """Depends on the family alone: not on the seed, the order of rows or the other sets."""
    return "holdout" if digest(family) < holdout_share * 2**64 else "train"


class Ledger:
    def __init__(self) -> None:
        self._evaluated: set[int] = set()
        self._groups: set[int] = set()
        self._placed: dict[Split, set[int]] = {"train": set(), "holdout": set()}

    def reserve(self, texts: Iterable[str]) -> None:
        """Bar these from training."""
        self._evaluated.update(map(digest, texts))

    def is_reserved(self, text: str) -> bool:
        return digest(text) in self._evaluated

    def is_held_out(self, text: str) -> bool:
        return self.is_reserved(text) or digest(text) in self._placed["holdout"]

    def admit(self, group: Group, split: Split) -> str | None:
        """Record the group, or give the reason for leaving it out."""
        digests = [digest(statement) for statement in group.statements]
        if not self._evaluated.isdisjoint(digests):
            return "in an evaluation set"
        # A question that returns with other wrong options is still the same question.
        identity = hash(frozenset(digests)) if len(digests) == 2 else digests[0]
        if identity in self._groups:
            return "duplicate"
        if not self._placed["train" if split == "holdout" else "holdout"].isdisjoint(digests):
            return "in both train and holdout"
        self._groups.add(identity)
        self._placed[split].update(digests)
        return None
