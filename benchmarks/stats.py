"""Shares with their uncertainty."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from veraguard.bootstrap import wilson


@dataclass(frozen=True)
class Share:
    """A proportion with its 95% Wilson interval. An empty sample has no value."""

    value: float | None
    low: float
    high: float
    n: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Self:
        outcomes = list(outcomes)
        n = len(outcomes)
        if not n:
            return cls(None, 0.0, 1.0, 0)
        value = sum(outcomes) / n
        return cls(value, *wilson(value, n), n)

    def __str__(self) -> str:
        if self.value is None:
            return "no items"
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%}, n={self.n:,})"
