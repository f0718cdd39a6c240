"""Bootstrap intervals: draw items with replacement, and see how far a figure moves."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z_95 = 1.96


def draw(counts: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.int64]:
    """How often each kind of item comes up in one resample, given how many there are of each."""
    return random.multinomial(counts.sum(), counts / counts.sum())


def resampled_sums(rows: ArrayLike, rounds: int, seed: int = 0) -> NDArray[np.float64]:
    """The column sums of each of `rounds` resamples of a table's rows."""
    kinds, counts = np.unique(np.asarray(rows, np.float64), axis=0, return_counts=True)
    random = np.random.default_rng(seed)
    return np.array([draw(counts, random) @ kinds for _ in range(rounds)])


def interval(figures: ArrayLike) -> tuple[float, float]:
    """The ends of the 95% interval, from a figure's value in each resample."""
    low, high = np.percentile(np.asarray(figures, np.float64), [2.5, 97.5])
    return float(low), float(high)


def wilson(share: float, size: int) -> tuple[float, float]:
    """Wilson's 95% interval. Unlike a resampled one, it has a spread even for 0 of 20."""
    spread = Z_95**2 / size
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def resampled_aurocs(
    scores: ArrayLike, is_error: ArrayLike, families: ArrayLike, rounds: int
) -> NDArray[np.float64]:
    """How often an error scores below a correct item; then the same in each resample of families.

    Ties count as half, and a resample with one side only gives NaN.
    """
    members = np.unique(np.asarray(families), return_inverse=True)[1]
    ranks = np.unique(np.asarray(scores), return_inverse=True)[1]
    wrong = np.asarray(is_error, np.bool_)
    once, random = np.ones(members.max() + 1, np.int64), np.random.default_rng(0)
    values = []
    for number in range(rounds + 1):
        weights = (draw(once, random) if number else once)[members]
        errors, correct = (np.bincount(ranks, weights * own) for own in (wrong, ~wrong))
        pairs = errors.sum() * correct.sum()
        values.append(correct @ (errors.cumsum() - errors / 2) / pairs if pairs else np.nan)
    return np.array(values)
