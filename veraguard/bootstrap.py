"""Bootstrap intervals: draw items with replacement, and see how far a figure moves."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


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
