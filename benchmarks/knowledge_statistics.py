"""The figures of the knowledge-filtering experiment, worked out from the pipeline's answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from veraguard.bootstrap import interval, resampled_sums
from veraguard.knowledge import Answer, Question
from veraguard.knowledge.results import is_kept, most_probable

CONDITIONS = ("none", "unfiltered", "filtered", "random", "random_per_question")
CURVE = [step / 20 for step in range(21)]
DIFFERENCES = {
    "usefulness_unfiltered": ("unfiltered", "none"),
    "usefulness_filtered": ("filtered", "none"),
    "usefulness_random": ("random", "none"),
    "usefulness_random_per_question": ("random_per_question", "none"),
    "filtered_minus_unfiltered": ("filtered", "unfiltered"),
    "filtered_minus_random": ("filtered", "random"),
    "filtered_minus_random_per_question": ("filtered", "random_per_question"),
}

_ROUNDS = 10_000


def is_right(question: Question, option: str) -> bool:
    """NumerSense counts "no" and "zero" as one answer."""
    return option == question.answer or {option, question.answer} == {"no", "zero"}


@dataclass(frozen=True)
class Outcomes:
    """One question. `rivals` are the statements whose pass beats the one without knowledge,
    most confident first, each as (score, whether its choice is right)."""

    none: bool
    rivals: list[tuple[float | None, bool]]
    scores: list[float | None]

    @classmethod
    def of(cls, answer: Answer) -> "Outcomes":
        def right(probabilities: list[float]) -> bool:
            return is_right(answer.question, most_probable(answer.question, probabilities))

        rivals = [
            (each.score, right(each.probabilities))
            for each in sorted(answer.statements, key=lambda each: -max(each.probabilities))
            if max(each.probabilities) > max(answer.without_knowledge)
        ]
        return cls(right(answer.without_knowledge), rivals, [s.score for s in answer.statements])

    def dropped(self, threshold: float) -> int:
        return sum(not is_kept(score, threshold) for score in self.scores)

    def filtered(self, threshold: float) -> bool:
        return next((right for score, right in self.rivals if is_kept(score, threshold)), self.none)

    def at_random(self, dropped: int, among: int) -> float:
        """The exact chance of a right answer when `dropped` of `among` statements go at random."""
        chance, all_dropped = 0.0, 1.0
        for rank, (_, right) in enumerate(self.rivals):
            goes = max(dropped - rank, 0) / (among - rank)
            chance += all_dropped * (1 - goes) * right
            all_dropped *= goes
        return chance + all_dropped * self.none


def rightness(questions: Sequence[Outcomes], threshold: float) -> np.ndarray:
    """One set's [questions, CONDITIONS]."""
    statements = sum(len(each.scores) for each in questions)
    dropped = sum(each.dropped(threshold) for each in questions)
    return np.array(
        [
            [
                each.none,
                each.filtered(0),
                each.filtered(threshold),
                each.at_random(dropped, statements),
                each.at_random(each.dropped(threshold), len(each.scores)),
            ]
            for each in questions
        ]
    )


def summarise(sets: Sequence[Sequence[Outcomes]], threshold: float) -> dict[str, Any]:
    """Pools the sets, with every question counting once. Intervals are paired, and 95%."""
    tables = [rightness(questions, threshold) for questions in sets]
    everything = [each for questions in sets for each in questions]
    means = _by_condition(np.concatenate(tables).mean(0))
    # Questions are drawn within their set, and bring all their conditions along.
    sums = [resampled_sums(table, _ROUNDS, seed) for seed, table in enumerate(tables)]
    draws = _by_condition(sum(sums) / len(everything))
    for values in (means, draws):
        values |= {name: values[a] - values[b] for name, (a, b) in DIFFERENCES.items()}
    intervals: dict[str, Any] = {name: [*interval(values)] for name, values in draws.items()}
    # The gain is a ratio, which means nothing unless unfiltered knowledge helps.
    intervals["gain"] = None
    if intervals["usefulness_unfiltered"][0] > 0:
        helped = draws["usefulness_unfiltered"] > 0
        gains = _gain({name: each[helped] for name, each in draws.items()})
        intervals["gain"] = [*interval(gains)]
    flips = [each.filtered(threshold) - each.filtered(0) for each in everything]
    return {
        "questions": len(everything),
        "statements": sum(len(each.scores) for each in everything),
        "dropped": sum(each.dropped(threshold) for each in everything),
        "unscored": sum(each.scores.count(None) for each in everything),
        **{name: float(value) for name, value in means.items()},
        "gain": float(_gain(means)) if means["usefulness_unfiltered"] > 0 else None,
        "mended": flips.count(1),
        "broken": flips.count(-1),
        "intervals": intervals,
        "curve": [_point(sets, each) for each in CURVE],
    }


def _by_condition(values: Any) -> dict[str, Any]:
    return dict(zip(CONDITIONS, values.T, strict=True))


def _gain(values: dict[str, Any]) -> Any:
    return values["usefulness_filtered"] / values["usefulness_unfiltered"] - 1


def _point(sets: Sequence[Sequence[Outcomes]], threshold: float) -> dict[str, float]:
    means = _by_condition(np.concatenate([rightness(each, threshold) for each in sets]).mean(0))
    return {
        "threshold": threshold,
        "filtered": float(means["filtered"]),
        "random": float(means["random"]),
        "dropped": sum(each.dropped(threshold) for questions in sets for each in questions),
    }
