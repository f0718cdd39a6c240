"""A verifier made of the caller's own scoring function."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from veraguard.errors import ModelError
from veraguard.verifiers.claims import Assessment, Claim

ScoreFunction = Callable[[list[str], list[str | None]], Iterable[Any]]


class FunctionBackend:
    def __init__(self, score: ScoreFunction) -> None:
        self._score = score

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        returned = self._score([each.text for each in claims], [each.context for each in claims])
        values = None
        if not isinstance(returned, str | bytes | Mapping | Set):
            with suppress(TypeError):
                values = iter(returned)
        if values is None:
            raise ModelError(
                f"the score function must return a list of numbers, not {type(returned).__name__}"
            )
        scores = list(values)
        if len(scores) != len(claims):
            raise ModelError(
                f"the score function returned {len(scores)} scores for {len(claims)} statements"
            )
        return [Assessment(_probability(each)) for each in scores]


def _probability(value: Any) -> float:
    """Takes numpy's and torch's numbers too, but not text."""
    with suppress(TypeError, ValueError, RuntimeError):
        if not isinstance(value, str | bytes) and 0 <= (score := float(value)) <= 1:
            return score
    raise ModelError(
        f"the score function returned {value!r:.80} in place of a probability from 0 to 1"
    )
