"""A verifier that never scores a claim twice, for benchmarks that check texts again."""

import sys
from collections.abc import Sequence

from veraguard import Guard, Report, Verifier
from veraguard.verifiers.claims import Assessment, Claim

_TEXTS_AT_ONCE = 60


class _Memory:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._known: dict[Claim, Assessment] = {}

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        new = [claim for claim in claims if claim not in self._known]
        self._known.update(zip(new, self._verifier.assess(new), strict=True))
        return [self._known[claim] for claim in claims]


def remembering(verifier: Verifier) -> Verifier:
    memory = _Memory(verifier)
    return Verifier(
        lambda: memory, verifier.name, reader=lambda texts: list(verifier.read(texts).values())
    )


def check_all(
    guard: Guard, texts: Sequence[str], contexts: Sequence[str] | None = None
) -> list[Report]:
    """`check_many`, with progress on standard error."""
    reports: list[Report] = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        part = slice(start, start + _TEXTS_AT_ONCE)
        reports += guard.check_many(texts[part], contexts[part] if contexts else None)
        print(f"checked {len(reports)} of {len(texts)} texts", file=sys.stderr)
    return reports
