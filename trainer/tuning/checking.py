"""Runs the real guard on labelled items, and matches its verdicts to their labels."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from veraguard import Guard, Report, Statement, Verifier
from veraguard.trainer.tuning.rows import Item, Span
from veraguard.verifiers.claims import Assessment, Claim, Reading
from veraguard.verifiers.scale import Scale

_ROWS_AT_ONCE = 50


@dataclass(frozen=True)
class Case:
    """An error to catch, or a correct row to leave alone, with its lowest-scoring statement."""

    item: Item
    family: int
    is_error: bool
    text: str
    score: float  # infinite if nothing was scored, since no threshold flags it then
    reason: str | None

    @property
    def is_unchecked(self) -> bool:
        return math.isinf(self.score)


class Lesson(NamedTuple):
    """A claim as the guard asked it. `is_guess`: its error spans several, and it scored lowest."""

    claim: Claim
    is_true: bool
    score: float
    family: int
    is_guess: bool = False


class Checked(NamedTuple):
    cases: list[Case]
    lessons: list[Lesson]


class Checker:
    """Checks the same items at any threshold, while the models read each sentence once."""

    def __init__(
        self, verifier: Verifier, items: Sequence[Item], families: Sequence[int], scope: bool
    ) -> None:
        self.items, self.families, self.scope = items, families, scope
        memory = self._memory = _Memory(verifier)
        self._verifier = Verifier(lambda: memory, verifier.name, reader=memory.read)
        self._results: dict[float, Checked] = {}

    def at(self, threshold: float) -> Checked:
        if threshold not in self._results:
            guard = Guard(self._verifier, threshold=threshold, scope=self.scope)
            checked = Checked([], [])
            for start in range(0, len(self.items), _ROWS_AT_ONCE):
                part, known = slice(start, start + _ROWS_AT_ONCE), len(self._memory.claims)
                items = self.items[part]
                reports = guard.check_many([i.text for i in items], [i.context for i in items])
                for item, family, report in zip(items, self.families[part], reports, strict=True):
                    checked.cases.extend(_cases(item, family, report))
                    checked.lessons.extend(self._lessons(item, family, report))
                if len(self._memory.claims) > known:
                    print(f"checked {start + len(items)} of {len(self.items)}", file=sys.stderr)
            self._results[threshold] = checked
        return self._results[threshold]

    def rescale(self, scale: Scale) -> None:
        """From here on, give the scores of the verifier calibrated by `scale`."""
        self._memory.scale = scale
        self._results.clear()

    def _lessons(self, item: Item, family: int, report: Report) -> list[Lesson]:
        def lesson(statement: Statement, is_true: bool, is_guess: bool = False) -> Lesson:
            claim = self._memory.claims[int(statement.decided_by or "")]
            return Lesson(claim, is_true, _score(statement), family, is_guess)

        scored = [each for each in report.statements if each.score is not None]
        marked = {
            each.start for span in item.errors + item.doubtful for each in _within(span, scored)
        }
        lessons = [lesson(each, True) for each in scored if each.start not in marked]
        for span in item.errors:
            if inside := _within(span, scored):
                lessons.append(lesson(min(inside, key=_score), False, len(inside) > 1))
        return lessons


class _Memory:
    """A backend that asks about each claim once. `decided_by` is its place in `claims`."""

    def __init__(self, verifier: Verifier) -> None:
        self.claims: list[Claim] = []
        self.scale: Scale | None = None
        self._verifier = verifier
        self._known: dict[Claim, Assessment] = {}
        self._readings: dict[str, Reading] = {}

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        self._readings |= self._verifier.read([s for s in sentences if s not in self._readings])
        return [self._readings[each] for each in sentences if each in self._readings]

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        new = [claim for claim in claims if claim not in self._known]
        for claim, assessment in zip(new, self._verifier.assess(new), strict=True):
            self._known[claim] = assessment._replace(decided_by=str(len(self.claims)))
            self.claims.append(claim)
        return [self._scaled(self._known[claim]) for claim in claims]

    def _scaled(self, assessment: Assessment) -> Assessment:
        if self.scale is None or assessment.score is None:
            return assessment
        return assessment._replace(score=self.scale.apply(assessment.score))


def _cases(item: Item, family: int, report: Report) -> list[Case]:
    cases = []
    for span in [Span(0, len(item.text))] if item.is_correct else item.errors:
        inside = _within(span, report.statements)
        text, score, reason = item.text[span.start : span.end], math.inf, None
        lowest = min(inside, key=_score, default=None)
        if lowest is not None and lowest.score is not None:
            text, score = lowest.text, lowest.score
        else:
            reason = max(inside, key=lambda each: len(each.text)).reason if inside else "no_text"
        cases.append(Case(item, family, not item.is_correct, text, score, reason))
    return cases


def _within(span: Span, statements: Sequence[Statement]) -> list[Statement]:
    return [each for each in statements if each.start < span.end and span.start < each.end]


def _score(statement: Statement) -> float:
    return math.inf if statement.score is None else statement.score
