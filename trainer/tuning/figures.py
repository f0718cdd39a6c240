"""Rates and their intervals. Related rows are resampled together, as one family."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from veraguard.bootstrap import Z_95, interval, resampled_aurocs, resampled_sums, wilson
from veraguard.trainer.evaluation import Estimate
from veraguard.trainer.metrics import Floats
from veraguard.trainer.tuning.checking import Case
from veraguard.trainer.tuning.result import Change, Outcome, Rate

ROUNDS = 1000


def flags_at(cases: Sequence[Case], threshold: float) -> list[bool]:
    return [each.score < threshold for each in cases]


def outcome(cases: Sequence[Case], flags: Sequence[bool]) -> Outcome:
    def among(is_error: bool) -> Rate:
        own = [each.is_error == is_error for each in cases]
        return rate(list(compress(flags, own)), [each.family for each in compress(cases, own)])

    return Outcome(caught=among(True), false_flags=among(False))


def mean(values: ArrayLike, families: Sequence[int]) -> Estimate:
    members = np.unique(families, return_inverse=True)[1]
    numbers = np.asarray(values, np.float64)
    totals = np.column_stack([np.bincount(members, numbers), np.bincount(members)])
    sums, counts = resampled_sums(totals, ROUNDS).T
    low, high = interval(sums / counts)
    return Estimate(value=numbers.mean(), low=low, high=high)


def rate(flags: Sequence[bool], families: Sequence[int]) -> Rate:
    """Never narrower than Wilson's interval, since resampling 0 of 20 shows no spread at all."""
    found, size = mean(flags, families), len(flags)
    low, high = wilson(found.value, size)
    low, high = max(0, min(found.low, low)), min(1, max(found.high, high))
    return Rate(value=found.value, low=low, high=high, count=sum(flags), of=size)


def mean_change(before: ArrayLike, after: ArrayLike, families: Sequence[int]) -> Change:
    difference = mean(np.subtract(after, before, dtype=np.float64), families)
    return Change(before=mean(before, families), after=mean(after, families), difference=difference)


def rate_change(before: Sequence[bool], after: Sequence[bool], families: Sequence[int]) -> Change:
    """The difference's interval is never narrower than Agresti and Min's, for the same reason."""
    steps = np.subtract(after, before, dtype=np.float64)
    found, size = mean(steps, families), len(steps) + 2
    centre = steps.sum() / size
    margin = Z_95 * math.sqrt(np.abs(steps).sum() + 1 - size * centre**2) / size
    low, high = max(-1, min(found.low, centre - margin)), min(1, max(found.high, centre + margin))
    difference = Estimate(value=found.value, low=low, high=high)
    return Change(before=rate(before, families), after=rate(after, families), difference=difference)


def auroc(cases: Sequence[Case]) -> float:
    """How often an error scores below a correct row. Ties count as half."""
    return float(_aurocs(cases, rounds=0)[0])


def auroc_change(before: Sequence[Case], after: Sequence[Case]) -> Change:
    def estimate(values: Floats) -> Estimate:
        low, high = interval(values[np.isfinite(values)])
        return Estimate(value=values[0], low=low, high=high)

    old, new = _aurocs(before, ROUNDS), _aurocs(after, ROUNDS)
    return Change(before=estimate(old), after=estimate(new), difference=estimate(new - old))


def _aurocs(cases: Sequence[Case], rounds: int) -> Floats:
    """The AUROC, and then that of each resample. The same families get the same resamples."""
    scores, is_error = [each.score for each in cases], [each.is_error for each in cases]
    return resampled_aurocs(scores, is_error, [each.family for each in cases], rounds)
