"""A verifier for tests, which needs no weights."""

from collections.abc import Callable, Sequence
from functools import partial

from veraguard.verifiers.claims import Assessment, Claim
from veraguard.verifiers.verifier import Verifier


class FakeVerifier(Verifier):
    """Scores each declarative English sentence by calling `score` with that sentence alone."""

    def __init__(self, score: Callable[[str], float]) -> None:
        super().__init__(partial(_OneByOne, score), "fake")


class _OneByOne:
    def __init__(self, score: Callable[[str], float]) -> None:
        self._score = score

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        return [Assessment(float(self._score(claim.text))) for claim in claims]
