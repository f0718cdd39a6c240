"""What a guard asks of a verifier, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


class Claim(NamedTuple):
    """A statement without markup, and the premise that it is judged under."""

    text: str
    context: str | None = None


class Assessment(NamedTuple):
    """A score from 0 to 1, or the reason why there is none."""

    score: float | None = None
    reason: str | None = None
    explanation: str | None = None  # a judge's one-line reason for its score
    decided_by: str | None = None  # the verifier's name, if not the guard's first


class Reading(NamedTuple):
    """What the scope model makes of one sentence.

    `kinds` are probabilities for a sentence of an answer (claim, advice, fiction and so on), and
    `roles` for one of a message (circumstance, belief, request). `topic` is a unit vector.
    """

    kinds: Mapping[str, float]
    roles: Mapping[str, float]
    topic: Sequence[float]


Reader = Callable[[Sequence[str]], list[Reading]]
