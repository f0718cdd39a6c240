"""What the filter and the pipeline return."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, computed_field

from veraguard.arguments import as_probability
from veraguard.knowledge.questions import Question
from veraguard.stored import format_up_to

FORMAT_VERSION = 1


class Knowledge(BaseModel):
    """One statement. One that is too long to score has no score, and is kept.

    In an `Answer`, `probabilities` has one for each option, from the pass with this statement.
    """

    model_config = ConfigDict(frozen=True)

    text: str
    score: float | None = Field(ge=0, le=1)
    kept: bool
    probabilities: list[float] = []


class Answer(BaseModel):
    """The option that is most probable in any pass, with no knowledge or with a kept statement."""

    model_config = ConfigDict(frozen=True)

    format_version: Annotated[int, format_up_to(FORMAT_VERSION, "this answer")] = FORMAT_VERSION
    question: Question
    threshold: float
    without_knowledge: list[float]
    statements: list[Knowledge]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def option(self) -> str:
        """The chosen option's text."""
        return most_probable(self.question, self._deciding_pass())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def confidence(self) -> float:
        """Its probability in the pass that decided."""
        return max(self._deciding_pass())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def decider(self) -> int | None:
        """The index of the statement that decided, or None if the pass without knowledge did."""
        best, confidence = None, max(self.without_knowledge)
        for index, statement in enumerate(self.statements):
            if statement.kept and max(statement.probabilities) > confidence:
                best, confidence = index, max(statement.probabilities)
        return best

    def at(self, threshold: float) -> Answer:
        """The answer under another threshold, with no model run. At 0, nothing is filtered."""
        threshold = as_probability(threshold, "threshold")
        statements = [
            each.model_copy(update={"kept": is_kept(each.score, threshold)})
            for each in self.statements
        ]
        return self.model_copy(update={"threshold": threshold, "statements": statements})

    def _deciding_pass(self) -> list[float]:
        index = self.decider
        return self.without_knowledge if index is None else self.statements[index].probabilities


def most_probable(question: Question, probabilities: Sequence[float]) -> str:
    return question.options[probabilities.index(max(probabilities))]


def is_kept(score: float | None, threshold: float) -> bool:
    return score is None or score >= threshold
