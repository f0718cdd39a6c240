"""Fit the temperature, and optionally an offset, that make scores match frequencies."""

from dataclasses import dataclass

import numpy as np

from veraguard.trainer import metrics
from veraguard.trainer.metrics import Scored
from veraguard.verifiers.scale import check_labels


@dataclass(frozen=True)
class Calibration:
    """Maps a logit z to (z + offset) / temperature, with the ECE before and after."""

    temperature: float
    offset: float
    ece_before: float
    ece_after: float


def fit(scored: Scored, *, bias: bool = False, balance: bool = False) -> Calibration:
    """Minimise ECE by a grid search that zooms in, since ECE is not smooth.

    With `balance`, a group's false statements weigh as much together as its true one.
    """
    check_labels(scored.logits.tolist(), scored.labels.tolist())
    weights = metrics.balancing_weights(scored) if balance else np.ones(len(scored.labels))
    # Neither parameter reorders the statements, so the bins are the same at every grid point.
    bins = metrics.Bins.of(scored, weights)

    def error(point: tuple[float, float]) -> tuple[float, float]:
        log_temperature, offset = point
        scores = metrics.sigmoid((scored.logits + offset) / np.exp(log_temperature))
        # Among equally good points, take the one that changes the model least.
        return round(bins.error(scores), 9), abs(log_temperature) + abs(offset)

    best = (0.0, 0.0)
    log_reach, offset_reach = float(np.log(50)), float(np.quantile(np.abs(scored.logits), 0.95))
    for _ in range(4):
        offsets = _around(best[1], offset_reach) if bias else [0.0]
        best = min(((t, b) for t in _around(best[0], log_reach) for b in offsets), key=error)
        log_reach, offset_reach = log_reach / 6, offset_reach / 6
    return Calibration(float(np.exp(best[0])), best[1], bins.error(scored.scores), error(best)[0])


def _around(centre: float, reach: float) -> list[float]:
    return [centre + reach * step / 12 for step in range(-12, 13)]
