"""Chooses the threshold that catches most within a budget of false flags."""

import math
import random
from collections.abc import Sequence
from fractions import Fraction

from veraguard.errors import InputError
from veraguard.trainer.tuning.checking import Case, Checker
from veraguard.trainer.tuning.figures import flags_at, outcome
from veraguard.trainer.tuning.result import Recommendation

FEWEST_OF_A_KIND = 10
FOLDS = 5


def parse_budget(text: str) -> Fraction:
    number = text.strip().removesuffix("%").replace(",", ".")
    try:
        budget = Fraction(str(float(number))) / (100 if "%" in text else 1)
    except ValueError:
        budget = Fraction(0)
    if not 0 < budget < 1:
        raise InputError(
            f"--false-flags must be above 0% and below 100%, such as 5% or 0.05, not {text!r}"
        )
    return budget


def percent(budget: float | Fraction) -> str:
    return f"{float(budget * 100):g}%"


def fewest_correct(budget: Fraction) -> int:
    """With fewer correct rows, one false flag is already over the budget."""
    return max(FEWEST_OF_A_KIND, math.ceil(1 / budget))


def shortfall(errors: int, correct: int, budget: Fraction) -> str | None:
    """What these counts lack for choosing a threshold, or None if they are enough."""
    if errors >= FEWEST_OF_A_KIND and correct >= fewest_correct(budget):
        return None
    return (
        f"a threshold for {percent(budget)} false flags needs at least {FEWEST_OF_A_KIND} errors "
        f"and {fewest_correct(budget):,} correct rows, and there are {errors:,} and {correct:,}"
    )


def choose(cases: Sequence[Case], budget: Fraction, present: float) -> float:
    """The most catches within the budget, with the fewest false flags. 0 if there are none.

    Among thresholds that do equally well, it takes `present`, or else a round one near the middle.
    """
    correct = sorted(each.score for each in cases if not each.is_error)
    limit = min([1.0, *correct[math.floor(budget * len(correct)) :]])
    caught = [each.score for each in cases if each.is_error and each.score < limit]
    if not caught:
        return 0.0
    low = max(caught)
    high = min([limit, *(score for score in correct if score > low)])
    if low < present <= high:
        return present
    middle, reach = (low + high) / 2, (high - low) / 4
    rounded = (round(middle, digits) for digits in range(1, 18))
    return next((each for each in rounded if abs(each - middle) <= reach and each > low), high)


def cross_validated_flags(cases: Sequence[Case], budget: Fraction, present: float) -> list[bool]:
    """Whether each case is flagged by a threshold that was chosen without its family."""
    families = sorted({each.family for each in cases})
    random.Random(0).shuffle(families)
    fold_of = {family: index % FOLDS for index, family in enumerate(families)}
    chosen = [
        choose([each for each in cases if fold_of[each.family] != fold], budget, present)
        for fold in range(FOLDS)
    ]
    return [each.score < chosen[fold_of[each.family]] for each in cases]


def recommend(checker: Checker, budget: Fraction, present: float) -> Recommendation | None:
    """None if no threshold catches an error within the budget."""
    cases = checker.at(present).cases
    threshold = choose(cases, budget, present)
    # Which sentences a denial takes back depends on the threshold, so the guard runs again at it.
    while threshold:
        rerun = checker.at(threshold).cases
        found = outcome(rerun, flags_at(rerun, threshold))
        if found.false_flags.count <= budget * found.false_flags.of:
            unseen = outcome(cases, cross_validated_flags(cases, budget, present))
            return Recommendation(threshold=threshold, same_rows=found, cross_validated=unseen)
        threshold = choose(rerun, budget, present)
    return None
