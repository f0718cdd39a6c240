"""The result of a check."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field, field_validator

from veraguard.pipeline import render

if TYPE_CHECKING:
    from rich.text import Text

FORMAT_VERSION = 1

Action = Literal["flag", "drop", "raise"]
Verdict = Literal["plausible", "implausible", "unchecked"]


class Statement(BaseModel):
    """One sentence or block of the checked text: `text == report.source[start:end]`."""

    model_config = ConfigDict(frozen=True)

    text: str
    start: int
    end: int
    score: float | None = Field(ge=0, le=1)
    verdict: Verdict
    reason: str | None = None


class Report(BaseModel):
    """`source` is the text that was checked, and `text` is that text after the action."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    source: str
    text: str
    action: Action
    threshold: float
    statements: list[Statement]

    @field_validator("format_version")
    @classmethod
    def _refuse_newer(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(f"this report has format {version}; upgrade veraguard to read it")
        return version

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

    def __rich__(self) -> "Text":
        return render.for_terminal(self)

    def _repr_html_(self) -> str:
        return render.for_notebook(self)
