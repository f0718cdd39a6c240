"""Measures a verifier on all of a user's rows."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

from veraguard.errors import InputError
from veraguard.trainer.tuning import figures, thresholds
from veraguard.trainer.tuning.checking import Case, Checker
from veraguard.trainer.tuning.labels import HOW_TO_STATE
from veraguard.trainer.tuning.result import Mistake, Mistakes, Point, Recommendation
from veraguard.trainer.tuning.rows import Labelled

CURVE = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


def check_direction(labelled: Labelled, cases: Sequence[Case]) -> list[str]:
    """Refuse labels that look inverted, or whose assumed meaning the scores do not confirm.

    The user's own word stands, with a note: a file of the guard's past mistakes looks inverted.
    """
    labels = labelled.labels
    if labelled.has_spans and not labels:
        return []
    scored = [each for each in cases if not each.is_unchecked]
    errors = sum(each.is_error for each in scored)
    auroc, margin = 0.5, math.inf
    if pairs := errors * (len(scored) - errors):
        auroc, margin = figures.auroc(scored), 2 * math.sqrt((len(scored) + 1) / (12 * pairs))
    if auroc < 0.5 - margin:
        finding = (
            f"The labels look inverted: the errors score higher than the correct rows (AUROC "
            f"{auroc:.2f}). {labelled.reading}"
        )
        if labels is None or labels.basis == "stated":
            return [finding]
        error, correct = (min(labels.values(error=each), default="") for each in (True, False))
        raise InputError(
            f"{finding} To swap them, add --error-label {correct!r} --correct-label {error!r}. "
            f"If they are right as they are, add --error-label {error!r}."
        )
    if labels and labels.basis == "assumed" and auroc <= 0.5 + margin:
        advice = HOW_TO_STATE.format(repr(min(labels.values(error=True), default="0")))
        raise InputError(
            f"There are too few rows, or their scores are too mixed, to confirm that {labels}. "
            f"{advice}"
        )
    return []


def curve(checker: Checker, more: Iterable[float]) -> list[Point]:
    points = []
    for threshold in sorted({*CURVE, *more}):
        cases = checker.at(threshold).cases
        found = figures.outcome(cases, figures.flags_at(cases, threshold))
        points.append(Point(threshold=threshold, **dict(found)))
    return points


def advise(
    checker: Checker, budget: Fraction, present: float, name: str
) -> tuple[Recommendation | None, list[str]]:
    """A recommendation, and notes on why there is none or on how far it can be trusted."""
    cases = checker.at(present).cases
    errors = sum(each.is_error for each in cases)
    if lack := thresholds.shortfall(errors, len(cases) - errors, budget):
        return None, [f"Too few rows to recommend a threshold: {lack}."]
    found, limit = thresholds.recommend(checker, budget, present), thresholds.percent(budget)
    if found is None:
        return None, [f"No threshold lets {name} catch an error within {limit} false flags."]
    high = found.cross_validated.false_flags.high
    doubt = (
        f"These rows cannot promise {limit} false flags with {name}: on new text it may be up to "
        f"{high:.1%}. More correct rows, or a lower --false-flags, would make it surer."
    )
    return found, [doubt] if high > budget else []


def unchecked_errors(cases: Sequence[Case]) -> dict[str, int]:
    reasons = (each.reason or "unchecked" for each in cases if each.is_error and each.is_unchecked)
    return dict(Counter(reasons).most_common())


def worst_mistakes(cases: Sequence[Case], threshold: float, count: int) -> Mistakes:
    """The surest first. Errors that were never scored are in the file's order."""

    def listed(chosen: Iterable[Case]) -> list[Mistake]:
        return [_as_mistake(each) for each in list(chosen)[:count]]

    ranked = sorted(cases, key=lambda each: each.score)
    scored = [each for each in ranked if not each.is_unchecked]
    return Mistakes(
        threshold=threshold,
        missed=listed(each for each in scored[::-1] if each.is_error and each.score >= threshold),
        falsely_flagged=listed(
            each for each in scored if not each.is_error and each.score < threshold
        ),
        unchecked=listed(each for each in cases if each.is_error and each.is_unchecked),
    )


def _as_mistake(case: Case) -> Mistake:
    turns = case.item.context.turns
    return Mistake(
        line=case.item.line,
        text=case.text,
        context=turns[-1].text if turns else None,
        score=None if case.is_unchecked else case.score,
        reason=case.reason,
    )
