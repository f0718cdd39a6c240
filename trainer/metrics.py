"""Accuracy, AUROC, average precision and calibration error, with bootstrap intervals.

A measure that the data cannot define, such as AUROC with one label only, is NaN.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veraguard.bootstrap import draw, interval

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Counts = NDArray[np.int64]

ECE_BINS = 10


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


@dataclass(frozen=True)
class Scored:
    """Logits and labels of statements, group after group. `sizes` has each group's length.

    `unreadable` counts the groups that are missing because a judge answered neither yes nor no.
    """

    logits: Floats
    labels: Flags
    sizes: Counts
    unreadable: int = 0

    @classmethod
    def join(cls, parts: Sequence["Scored"]) -> "Scored":
        return cls(
            np.concatenate([part.logits for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            sum(part.unreadable for part in parts),
        )

    @cached_property
    def starts(self) -> Counts:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def scores(self) -> Floats:
        return sigmoid(self.logits)

    def per_group(self, values: Floats | Flags) -> Floats:
        """The sum of `values` in each group."""
        return np.add.reduceat(values.astype(np.float64), self.starts)

    def resample(self, random: np.random.Generator) -> "Scored":
        """Draw whole groups with replacement: statements of one group are not independent."""
        drawn = np.repeat(np.arange(len(self.sizes)), draw(np.ones_like(self.sizes), random))
        sizes = self.sizes[drawn]
        shifts = self.starts[drawn] - (np.cumsum(sizes) - sizes)
        rows = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
        return Scored(self.logits[rows], self.labels[rows], sizes)


def _mean(values: Floats | Flags) -> float:
    return float(values.mean()) if len(values) else float("nan")


def _choices(scored: Scored) -> tuple[Floats, Flags]:
    """The credit for each group's top statement (ties share it), and where there is a choice."""
    highest = np.maximum.reduceat(scored.logits, scored.starts)
    top = scored.logits == np.repeat(highest, scored.sizes)
    golds = scored.per_group(scored.labels)
    credit = scored.per_group(top & scored.labels) / scored.per_group(top)
    return credit, (golds > 0) & (golds < scored.sizes)


def _right(scored: Scored) -> Flags:
    return np.asarray((scored.logits >= 0) == scored.labels)


def choice_accuracy(scored: Scored) -> float:
    """How often the top statement is true, among groups with both true and false ones."""
    credit, has_choice = _choices(scored)
    return _mean(credit[has_choice])


def statement_accuracy(scored: Scored) -> float:
    """How often a statement judged alone, at 0.5, gets its label."""
    return _mean(_right(scored))


def balanced_accuracy(scored: Scored) -> float:
    """The mean of the accuracy at 0.5 on true and on false statements."""
    right = _right(scored)
    return (_mean(right[scored.labels]) + _mean(right[~scored.labels])) / 2


def accuracy(scored: Scored) -> float:
    """The paper's accuracy: choose where a group offers a choice, otherwise judge at 0.5."""
    credit, has_choice = _choices(scored)
    return _mean(np.where(has_choice, credit, scored.per_group(_right(scored)) / scored.sizes))


def binary_loss(scored: Scored) -> float:
    """The training objective of that name: cross-entropy, balanced within each group."""
    each = np.logaddexp(0, np.where(scored.labels, -scored.logits, scored.logits))
    return _mean(scored.per_group(each * balancing_weights(scored)))


def balancing_weights(scored: Scored) -> Floats:
    """Weights under which the true and the false statements of a group each count once."""
    golds = np.repeat(scored.per_group(scored.labels), scored.sizes)
    return 1 / np.where(scored.labels, golds, np.repeat(scored.sizes, scored.sizes) - golds)


def _by_threshold(scored: Scored) -> tuple[Floats, Floats]:
    """The number of true and of false statements at each distinct logit, highest first."""
    _, rank = np.unique(-scored.logits, return_inverse=True)
    true, false = (np.bincount(rank, weights=side) for side in (scored.labels, ~scored.labels))
    return true.astype(np.float64), false.astype(np.float64)


def auroc(scored: Scored) -> float:
    """The chance that a true statement outscores a false one."""
    true, false = _by_threshold(scored)
    pairs = true.sum() * false.sum()
    return float((false * (true.cumsum() - true / 2)).sum() / pairs) if pairs else float("nan")


def average_precision(scored: Scored) -> float:
    """The mean precision at each true statement, ranking from the most plausible."""
    true, false = _by_threshold(scored)
    if not (true.sum() and false.sum()):
        return float("nan")
    return float((true * true.cumsum() / (true + false).cumsum()).sum() / true.sum())


@dataclass(frozen=True)
class Bins:
    """Ten equal-mass bins over the score. Ties stay together, and empty bins are left out."""

    members: Counts
    shares: Floats  # each statement's share of its bin
    labels: Flags

    @classmethod
    def of(cls, scored: Scored, weights: Floats | None = None) -> "Bins":
        mass = np.ones(len(scored.logits)) if weights is None else weights
        # Edges come from logits, which keep their order where scores have rounded to 0 or 1.
        cuts = np.arange(1, ECE_BINS) / ECE_BINS
        edges = np.quantile(scored.logits, cuts, weights=weights, method="inverted_cdf")
        members = np.searchsorted(np.unique(edges), scored.logits)
        return cls(members, mass / np.bincount(members, weights=mass)[members], scored.labels)

    def means(self, values: Floats | Flags) -> Floats:
        return np.bincount(self.members, weights=self.shares * values).astype(np.float64)

    def error(self, scores: Floats) -> float:
        return _mean(np.abs(self.means(self.labels - scores)))


def ece(scored: Scored) -> float:
    """Expected calibration error: the mean gap between score and truth over the bins."""
    return Bins.of(scored).error(scored.scores)


MEASURES: dict[str, Callable[[Scored], float]] = {
    "accuracy": accuracy,
    "choice_accuracy": choice_accuracy,
    "statement_accuracy": statement_accuracy,
    "balanced_accuracy": balanced_accuracy,
    "auroc": auroc,
    "average_precision": average_precision,
    "ece": ece,
}


def mean_over_sets(measure: Callable[[Scored], float], sets: Sequence[Scored]) -> float:
    """The unweighted mean over the sets that define the measure."""
    values = np.array([measure(scored) for scored in sets])
    return _mean(values[~np.isnan(values)])


def measure_all(sets: Sequence[Scored]) -> dict[str, float]:
    """Every measure over one or more sets: their mean, but ECE on their pooled statements."""
    return {
        name: ece(Scored.join(sets)) if measure is ece else mean_over_sets(measure, sets)
        for name, measure in MEASURES.items()
    }


def bootstrap(
    sets: Sequence[Scored], rounds: int = 1000, seed: int = 0
) -> dict[str, tuple[float, float, float]]:
    """Each defined measure with the ends of its 95% interval, resampling groups in each set."""
    random = np.random.default_rng(seed)
    draws = [measure_all([scored.resample(random) for scored in sets]) for _ in range(rounds)]
    estimates = {}
    for name, value in measure_all(sets).items():
        if not np.isnan(value):
            defined = [each[name] for each in draws if not np.isnan(each[name])] or [value]
            estimates[name] = (value, *interval(defined))
    return estimates
