"""Intervals for items that come in related groups, such as the sentences of one answer."""

from collections.abc import Iterable
from dataclasses import replace

from benchmarks.stats import Share
from veraguard.bootstrap import interval, resampled_sums

_ROUNDS = 2000


def ratio_interval(groups: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """The 95% interval of sum(part) / sum(whole), from resampling (part, whole) groups."""
    parts, wholes = resampled_sums(list(groups), _ROUNDS).T
    return interval(parts[wholes > 0] / wholes[wholes > 0])


def grouped_share(groups: Iterable[Iterable[bool]]) -> Share:
    """The share of true outcomes, with an interval that resamples whole groups.

    It is never narrower than Wilson's, since resampling a perfect score shows no spread at all.
    """
    outcomes = [list(group) for group in groups]
    share = Share.of(outcome for group in outcomes for outcome in group)
    if not share.n:
        return share
    low, high = ratio_interval((sum(group), len(group)) for group in outcomes)
    return replace(share, low=min(low, share.low), high=max(high, share.high))
