"""The result of a check."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    computed_field,
    model_validator,
)
from rich.text import Text

from veraguard.pipeline import render
from veraguard.stored import format_up_to

FORMAT_VERSION = 2

Action = Literal["flag", "drop", "raise"]
Verdict = Literal["plausible", "implausible", "unchecked"]
DropCause = Literal["implausible", "leans_on_dropped", "introduces_dropped"]


class Statement(BaseModel):
    """One sentence or block of the checked text: `text == report.source[start:end]`."""

    model_config = ConfigDict(frozen=True)

    text: str
    start: int
    end: int
    score: float | None = Field(ge=0, le=1)
    verdict: Verdict
    reason: str | None = Field(default=None, description="Why there is no score.")
    dropped: bool = Field(default=False, description="Whether the report's `text` lacks it.")
    dropped_because: DropCause | None = None
    decided_by: str | None = Field(default=None, description="The verifier whose score stands.")
    explanation: str | None = Field(default=None, description="A judge's reason for its score.")

    def dropped_for(self, cause: DropCause) -> Self:
        """For the package's own use: a copy that is marked as dropped."""
        return self.model_copy(update={"dropped": True, "dropped_because": cause})


class Report(BaseModel):
    """`source` is the text that was checked, and `text` is that text after the action."""

    model_config = ConfigDict(frozen=True)

    format_version: Annotated[int, format_up_to(FORMAT_VERSION, "this report")] = FORMAT_VERSION
    source: str
    text: str
    action: Action
    threshold: float
    calibrated: bool = Field(default=True, description="Whether scores read as probabilities.")
    statements: list[Statement]

    @model_validator(mode="wrap")
    @classmethod
    def _upgrade_format_1(cls, fields: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        report = validate(fields)
        if report.format_version == FORMAT_VERSION:
            return report
        statements = _mark_dropped(report) if report.action == "drop" else report.statements
        return validate({**dict(report), "format_version": 2, "statements": statements})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flagged(self) -> list[Statement]:
        """The implausible statements."""
        return [each for each in self.statements if each.verdict == "implausible"]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        """Whether nothing was flagged."""
        return not self.flagged

    @computed_field  # type: ignore[prop-decorator]
    @property
    def checked(self) -> int:
        """How many statements have a score."""
        return len(self.statements) - self.unchecked

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unchecked(self) -> int:
        """How many statements have a reason in place of a score."""
        return sum(each.verdict == "unchecked" for each in self.statements)

    def __rich__(self) -> Text:
        return render.for_terminal(self)

    def _repr_html_(self) -> str:
        return render.for_notebook(self)


def _mark_dropped(report: Report) -> list[Statement]:
    """Format 1 dropped the flagged statements, and labels with nothing left under them.

    Only `text` tells which labels those were, so the statements are matched to it from the end.
    """
    marked, end = [], len(report.text)
    for each in reversed(report.statements):
        if each.verdict == "implausible":
            marked.append(each.dropped_for("implausible"))
            continue
        start = report.text.rfind(each.text, 0, end)
        is_next = start >= 0 and not any(
            map(str.isalpha, report.text[start + len(each.text) : end])
        )
        if each.reason == "heading" and not is_next:
            marked.append(each.dropped_for("introduces_dropped"))
        else:
            marked.append(each)
            end = start if start >= 0 else end
    return marked[::-1]
