"""What `veraguard tune` finds, as `--json` prints it. Every interval is a 95% one."""

from typing import Annotated, Literal

from pydantic import BaseModel

from veraguard.stored import format_up_to
from veraguard.trainer.evaluation import Estimate

FORMAT_VERSION = 1


class Rate(Estimate):
    """`count` out of `of`."""

    count: int
    of: int


class Outcome(BaseModel):
    """The share of errors that were flagged, and of correct rows with a flag anywhere."""

    caught: Rate
    false_flags: Rate


class Point(Outcome):
    threshold: float


class Recommendation(BaseModel):
    """`cross_validated` judges each fifth of the rows by a threshold chosen on the others."""

    threshold: float
    same_rows: Outcome
    cross_validated: Outcome


class Mistake(BaseModel):
    line: int
    text: str
    context: str | None
    score: float | None
    reason: str | None


class Mistakes(BaseModel):
    """The worst of each kind at `threshold`. `unchecked` holds errors that got no score."""

    threshold: float
    missed: list[Mistake]
    falsely_flagged: list[Mistake]
    unchecked: list[Mistake]


class Change(BaseModel):
    """One measure on the same held-out rows. `difference` is after minus before."""

    before: Estimate
    after: Estimate
    difference: Estimate


class Written(BaseModel):
    """The new folder. Its scores differ from the model's, so it has its own recommendation."""

    folder: str
    method: Literal["calibrated", "trained"]
    fitted_statements: int
    held_out_lines: list[int]
    changes: dict[str, Change]
    recommendation: Recommendation | None


class Tuning(BaseModel):
    """Everything but `written` is about `model`, on all of the rows."""

    format_version: Annotated[int, format_up_to(FORMAT_VERSION, "this tuning")] = FORMAT_VERSION
    file: str
    reading: str
    model: str
    calibrated: bool
    scope: bool
    threshold: float
    budget: float
    errors: int
    correct_rows: int
    unchecked_errors: dict[str, int]
    unchecked_correct_rows: int
    curve: list[Point]
    recommendation: Recommendation | None
    mistakes: Mistakes
    written: Written | None = None
    notes: list[str]
