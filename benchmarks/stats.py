"""Shares with their uncertainty."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_Z_95 = 1.96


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
        spread = _Z_95**2 / n
        centre = (value + spread / 2) / (1 + spread)
        margin = math.sqrt(spread * (value * (1 - value) + spread / 4)) / (1 + spread)
        return cls(value, max(0.0, centre - margin), min(1.0, centre + margin), n)

    def __str__(self) -> str:
        if self.value is None:
            return "no items"
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%}, n={self.n:,})"
