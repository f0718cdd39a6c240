"""What a guard asks of a verifier, and what it gets back."""

from typing import NamedTuple


class Claim(NamedTuple):
    """A statement without markup, and the premise that it is judged under."""

    text: str
    context: str | None = None


class Assessment(NamedTuple):
    """A score from 0 to 1, or the reason why there is none."""

    score: float | None = None
    reason: str | None = None
