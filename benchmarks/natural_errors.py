"""Errors that chat models really made: how many the guard catches, and where it loses the rest.

Each answer is checked with its question, under default settings. The labels are a model's.
`--set tuning` takes our own answers by SmolLM2-360M-Instruct in place of `natural_errors`, which
is for reporting only. Calculations are listed, and left out of every other figure.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from benchmarks.data import add_data_option, find_set
from benchmarks.inputs import ITEMS, NOT_SENTENCES, load_judge, parser_for, refusing, show_sections
from benchmarks.remembering import check_all, remembering
from benchmarks.resampling import grouped_share
from benchmarks.stats import Share
from veraguard import Guard, InputError, Report, Statement, Verifier
from veraguard.bootstrap import interval, resampled_aurocs
from veraguard.errors import summarise
from veraguard.pipeline.judging import is_doubtful

CURVE = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)

_ROUNDS = 1000


class Span(BaseModel):
    start: int
    end: int

    def statements(self, report: Report) -> list[Statement]:
        return [s for s in report.statements if s.start < self.end and self.start < s.end]

    def lowest_score(self, report: Report) -> float | None:
        return min((s.score for s in self.statements(report) if s.score is not None), default=None)


class Error(Span):
    kind: str
    needs: str


class Answer(BaseModel):
    """`doubtful` sentences are neither plain errors nor clean."""

    question: str
    answer: str
    errors: list[Error]
    doubtful: list[Span] = []


@dataclass(frozen=True)
class Checked:
    """An answer's reports with default settings, and with every sentence scored."""

    answer: Answer
    default: Report
    unscoped: Report

    @property
    def errors(self) -> list[Error]:
        return [error for error in self.answer.errors if error.kind != "calculation"]

    @property
    def is_clean(self) -> bool:
        return not self.answer.errors and not self.answer.doubtful

    @property
    def sentences(self) -> list[Statement]:
        return [each for each in self.default.statements if each.reason not in NOT_SENTENCES]

    def fate(self, error: Error) -> str:
        """The step that lost an error, or "caught"."""
        if any(each.verdict == "implausible" for each in error.statements(self.default)):
            return "caught"
        if error.lowest_score(self.default) is not None:
            return "score"
        return "splitter" if error.lowest_score(self.unscoped) is None else "scope"


@dataclass(frozen=True)
class Auroc:
    value: float
    low: float
    high: float
    errors: int
    clean_sentences: int

    def __str__(self) -> str:
        sizes = f"{self.errors} errors, {self.clean_sentences:,} clean sentences"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f}; {sizes})"


def read_answers(path: Path) -> list[Answer]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        return [Answer.model_validate_json(line) for line in lines if line.strip()]
    except (OSError, UnicodeError, ValidationError) as error:
        raise InputError(f"cannot read the answers in {path}: {summarise(error)}") from error


def check(
    verifier: Verifier, answers: Sequence[Answer], second_opinion: Verifier | None = None
) -> list[Checked]:
    verifier = remembering(verifier)
    texts, questions = [a.answer for a in answers], [a.question for a in answers]
    default = check_all(Guard(verifier, second_opinion=second_opinion), texts, questions)
    unscoped = check_all(Guard(verifier, scope=False), texts, questions)
    return list(map(Checked, answers, default, unscoped))


def auroc(checked: Sequence[Checked]) -> Auroc | None:
    """Errors against the sentences of clean answers, with an interval over whole answers."""
    wrong = [
        (index, score)
        for index, each in enumerate(checked)
        for error in each.errors
        if (score := error.lowest_score(each.unscoped)) is not None
    ]
    clean = [
        (index, statement.score)
        for index, each in enumerate(checked)
        for statement in each.unscoped.statements
        if each.is_clean and statement.score is not None
    ]
    if not wrong or not clean:
        return None
    answers, scores = zip(*wrong, *clean, strict=True)
    values = resampled_aurocs(scores, np.arange(len(scores)) < len(wrong), answers, _ROUNDS)
    return Auroc(values[0], *interval(values[np.isfinite(values)]), len(wrong), len(clean))


def summarise_all(checked: Sequence[Checked]) -> dict[str, dict[str, object]]:
    """Sections of named figures."""
    clean = [each for each in checked if each.is_clean]
    fates = Counter(each.fate(error) for each in checked for error in each.errors)
    headline = {
        "errors_caught": grouped_share(
            [each.fate(error) == "caught" for error in each.errors] for each in checked
        ),
        "clean_answers_flagged": Share.of(not each.default.ok for each in clean),
        "auroc": auroc(checked),
        "clean_sentences_flagged": grouped_share(
            [s.verdict == "implausible" for s in each.sentences] for each in clean
        ),
        "sentences_scored": grouped_share(
            [s.score is not None for s in each.sentences] for each in checked
        ),
    }
    return {
        "headline": dict(headline),
        "caught_by_kind": _caught_by(checked, lambda each: each.answer.errors, "kind"),
        "caught_by_what_it_needs": _caught_by(checked, lambda each: each.errors, "needs"),
        "misses_lost_in": {step: fates[step] for step in ("splitter", "scope", "score")},
        "doubtful": _selected(checked, lambda score: is_doubtful(score, 0.5)),
        **{f"below_{limit}": _selected(checked, limit.__gt__) for limit in CURVE},
    }


def _caught_by(
    checked: Sequence[Checked], errors: Callable[[Checked], Iterable[Error]], field: str
) -> dict[str, object]:
    outcomes = defaultdict(list)
    for each in checked:
        for error in errors(each):
            outcomes[getattr(error, field)].append(each.fate(error) == "caught")
    return {name: Share.of(outcomes[name]) for name in sorted(outcomes)}


def _selected(checked: Sequence[Checked], select: Callable[[float], bool]) -> dict[str, object]:
    """How much a rule on the score takes in: what another threshold flags, or a judge is sent."""

    def taken(statements: Iterable[Statement]) -> list[bool]:
        return [each.score is not None and select(each.score) for each in statements]

    return {
        "errors": grouped_share(
            [any(taken(error.statements(each.default))) for error in each.errors]
            for each in checked
        ),
        "sentences": grouped_share(taken(each.sentences) for each in checked),
        "clean_answers": Share.of(any(taken(each.sentences)) for each in checked if each.is_clean),
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit="check a seeded sample of this many answers")
    add_data_option(parser)
    parser.add_argument("--set", choices=["reporting", "tuning"], default="reporting")
    parser.add_argument("--second-opinion", metavar="MODEL", help="a name, or NAME@URL")
    args = parser.parse_args(argv)
    with refusing(parser):
        if args.set == "tuning":
            answers = read_answers(ITEMS / "errors_tuning.jsonl")
        else:
            answers = read_answers(find_set("natural_errors", args.data) / "answers.jsonl")
        random.Random(0).shuffle(answers)
        second = load_judge(args.second_opinion) if args.second_opinion else None
        sections = summarise_all(check(Verifier.load(args.model), answers[: args.limit], second))
    show_sections(sections, args.json, model=args.model, set=args.set)


if __name__ == "__main__":
    main()
