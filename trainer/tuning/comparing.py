"""Compares a verifier before and after fitting, on the rows that were held out."""

from collections.abc import Container, Sequence
from fractions import Fraction
from itertools import compress

from veraguard.trainer.tuning import figures
from veraguard.trainer.tuning.checking import Case, Checked
from veraguard.trainer.tuning.result import Change
from veraguard.trainer.tuning.thresholds import cross_validated_flags


def held_part(checked: Checked, held: Container[int]) -> Checked:
    return Checked(
        [each for each in checked.cases if each.family in held],
        [each for each in checked.lessons if each.family in held],
    )


def at_threshold(before: Checked, after: Checked, threshold: float) -> dict[str, Change]:
    old, new = (figures.flags_at(each.cases, threshold) for each in (before, after))
    return _changes(before.cases, old, new, "")


def of_ranking(
    before: Checked, after: Checked, budget: Fraction, threshold: float
) -> dict[str, Change]:
    """The measures that calibration cannot change, since it keeps the order of the scores."""
    old, new = (cross_validated_flags(each.cases, budget, threshold) for each in (before, after))
    ranking = {"auroc": figures.auroc_change(before.cases, after.cases)}
    return _changes(before.cases, old, new, "_within_budget") | ranking


def of_scores(before: Checked, after: Checked) -> dict[str, Change]:
    """The Brier score: the mean squared gap between a statement's score and its label."""
    scores = {each.claim: each.score for each in after.lessons}
    shared = [each for each in before.lessons if each.claim in scores]
    if not shared:
        return {}
    old = [(each.score - each.is_true) ** 2 for each in shared]
    new = [(scores[each.claim] - each.is_true) ** 2 for each in shared]
    return {"brier": figures.mean_change(old, new, [each.family for each in shared])}


def _changes(
    cases: Sequence[Case], old: Sequence[bool], new: Sequence[bool], suffix: str
) -> dict[str, Change]:
    changes = {}
    for name, is_error in (("caught", True), ("false_flags", False)):
        own = [each.is_error == is_error for each in cases]
        families = [each.family for each in compress(cases, own)]
        before, after = list(compress(old, own)), list(compress(new, own))
        changes[name + suffix] = figures.rate_change(before, after, families)
    return changes
