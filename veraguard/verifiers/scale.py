"""Calibration for any kind of verifier: a scale on its scores, how it is fitted, and its file."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from veraguard.errors import InputError
from veraguard.model.checkpoint import read_versioned

FORMAT_VERSION = 1
SCALE_FILE = "calibrated_verifier.json"
FEWEST_STATEMENTS = 50
# Beyond this, a score is 1 to the precision of a double.
MAX_LOGIT = 37.0


class Scale(NamedTuple):
    """Maps a score with the logit z to `sigmoid((z + bias) / temperature)`."""

    temperature: float = 1.0
    bias: float = 0.0

    def apply(self, score: float) -> float:
        return self.of_logit(logit(score))

    def of_logit(self, z: float) -> float:
        return _sigmoid((z + self.bias) / self.temperature)

    def then(self, other: "Scale") -> "Scale":
        """The one scale that does what this one and then `other` do."""
        return Scale(
            self.temperature * other.temperature, self.bias + other.bias * self.temperature
        )


class ScaleFile(BaseModel):
    """A calibration folder's one file. It names a model, and holds neither weights nor a key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    model: str
    base_url: str | None = None  # set for a chat model
    temperature: float = Field(default=1.0, gt=0)
    bias: float = 0.0

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """None if this is not a calibration folder."""
        path = folder.expanduser() / SCALE_FILE
        return read_versioned(cls, path, FORMAT_VERSION) if path.is_file() else None

    @property
    def scale(self) -> Scale:
        return Scale(self.temperature, self.bias)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / ".draft"
        draft.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
        draft.replace(folder / SCALE_FILE)


def logit(score: float) -> float:
    if score in (0, 1):
        return math.copysign(MAX_LOGIT, score - 0.5)
    return max(math.log(score) - math.log1p(-score), -MAX_LOGIT)


def check_labels(logits: Sequence[float], labels: Sequence[bool]) -> None:
    """Refuse labels that are too few, all alike, or the wrong way round."""
    if len(labels) < FEWEST_STATEMENTS:
        raise InputError(
            f"Calibration needs at least {FEWEST_STATEMENTS} labelled statements, "
            f"but got {len(labels)}."
        )
    true = [each for each, label in zip(logits, labels, strict=True) if label]
    false = sorted(each for each, label in zip(logits, labels, strict=True) if not label)
    if not (true and false):
        only = "true" if true else "false"
        raise InputError(f"Calibration needs both labels, but every statement is {only}.")
    pairs = len(true) * len(false)
    auroc = sum(bisect_left(false, each) + bisect_right(false, each) for each in true) / (2 * pairs)
    standard_error = math.sqrt((len(labels) + 1) / (12 * pairs))
    if auroc < 0.5 - 2 * standard_error:
        raise InputError(
            "The labels look inverted: statements labelled true score lower than those labelled "
            f"false (AUROC {auroc:.2f}). True, yes or 1 marks a correct statement, not an error."
        )


def fit_scale(logits: Sequence[float], labels: Sequence[bool]) -> Scale:
    """Platt scaling: logistic regression by Newton's method, on slightly softened labels."""
    check_labels(logits, labels)
    true, false = sum(labels), len(labels) - sum(labels)
    targets = [(true + 1) / (true + 2) if label else 1 / (false + 2) for label in labels]
    mean = math.fsum(logits) / len(logits)
    rows = [(each - mean, target) for each, target in zip(logits, targets, strict=True)]
    slope = intercept = 0.0
    for _ in range(50):
        # The sums start above zero, so that equal scores still give a step.
        error = error_z = weight_z = 0.0
        weight = weight_zz = 1e-6
        for z, target in rows:
            score = _sigmoid(slope * z + intercept)
            miss, spread = target - score, score * (1 - score)
            error, error_z = error + miss, error_z + miss * z
            weight, weight_z = weight + spread, weight_z + spread * z
            weight_zz += spread * z * z
        determinant = weight * weight_zz - weight_z**2
        slope += (weight * error_z - weight_z * error) / determinant
        intercept += (weight_zz * error - weight_z * error_z) / determinant
        if abs(error) + abs(error_z) < 1e-9:
            break
    if slope < 1e-6:
        raise InputError(
            "The scores do not tell these true statements from the false ones, so there is nothing "
            "to calibrate. Check that the labels are not inverted, or use a better verifier."
        )
    return Scale(1 / slope, intercept / slope - mean)


def _sigmoid(value: float) -> float:
    small = math.exp(-abs(value))
    return (1 if value >= 0 else small) / (1 + small)
