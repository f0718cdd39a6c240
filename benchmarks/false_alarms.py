"""False alarms on ordinary chat answers, and catches of nonsense planted in those answers.

Prompts are numbered from 0. Tune on the even ones, which get nonsense from ComVE's training
holdout, and report on the odd ones, which get it from ComVE's dev split.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.data import add_data_option
from benchmarks.inputs import NOT_SENTENCES, THRESHOLD, parser_for, refusing
from benchmarks.planting import Answer, Planted, plant_all, read_answers, read_nonsense
from benchmarks.remembering import check_all, remembering
from benchmarks.resampling import grouped_share
from benchmarks.stats import Share
from veraguard.errors import InputError, require
from veraguard.formats.guard import Guard
from veraguard.pipeline.report import Report
from veraguard.verifiers.verifier import Verifier

CURVE = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)

Scores = list[float | None]


@dataclass(frozen=True)
class Point:
    threshold: float
    sentences_flagged: Share
    answers_flagged: Share
    nonsense_caught: Share


@dataclass(frozen=True)
class Run:
    """What one guard made of the answers. Each entry starts with its prompt's number."""

    answers: list[tuple[int, Scores]]
    planted: list[tuple[int, float | None]]

    def at(self, threshold: float) -> Point:
        def flagged(score: float | None) -> bool:
            return score is not None and score < threshold

        return Point(
            threshold,
            _share((prompt, flagged(score)) for prompt, score in self._sentences()),
            _share((prompt, any(map(flagged, scores))) for prompt, scores in self.answers),
            _share((prompt, flagged(score)) for prompt, score in self.planted),
        )

    def summary(self) -> "Summary":
        return Summary(
            _share((prompt, score is not None) for prompt, score in self._sentences()),
            _share((prompt, score is not None) for prompt, score in self.planted),
            self.at(THRESHOLD),
            [self.at(threshold) for threshold in CURVE],
        )

    def _sentences(self) -> list[tuple[int, float | None]]:
        return [(prompt, score) for prompt, scores in self.answers for score in scores]


@dataclass(frozen=True)
class Summary:
    sentences_scored: Share
    nonsense_scored: Share
    default: Point
    curve: list[Point]


def measure(
    verifier: Verifier, answers: Sequence[Answer], nonsense: Sequence[str], without_scope: int
) -> dict[str, Summary]:
    """With scope on all the answers, and without it on the first `without_scope`."""
    verifier = remembering(verifier)
    planted = plant_all(answers, nonsense)
    results = {"with_scope": run(Guard(verifier), answers, planted).summary()}
    if sample := answers[:without_scope]:
        planted = [each for each in planted if each.answer in sample]
        results["without_scope"] = run(Guard(verifier, scope=False), sample, planted).summary()
    return results


def run(guard: Guard, answers: Sequence[Answer], planted: Sequence[Planted]) -> Run:
    clean = check_all(guard, [answer.text for answer in answers])
    spoiled = check_all(guard, [each.text for each in planted])
    return Run(
        [
            (answer.prompt, [s.score for s in report.statements if s.reason not in NOT_SENTENCES])
            for answer, report in zip(answers, clean, strict=True)
        ],
        [
            (each.answer.prompt, _lowest_score(report, each))
            for each, report in zip(planted, spoiled, strict=True)
        ],
    )


def _lowest_score(report: Report, planted: Planted) -> float | None:
    """Only a flag on the planted words is a catch."""
    touching = (s for s in report.statements if s.start < planted.end and planted.start < s.end)
    return min((s.score for s in touching if s.score is not None), default=None)


def _share(outcomes: Iterable[tuple[int, bool]]) -> Share:
    """Answers to one prompt resemble each other, so the interval resamples whole prompts."""
    by_prompt = defaultdict(list)
    for prompt, outcome in outcomes:
        by_prompt[prompt].append(outcome)
    return grouped_share(by_prompt.values())


def show(results: dict[str, Summary]) -> None:
    for name, summary in results.items():
        print(f"\n{name.replace('_', ' ').capitalize()}, at the threshold {THRESHOLD}")
        print(f"{'sentences flagged':<26}{summary.default.sentences_flagged}")
        print(f"{'answers with any flag':<26}{summary.default.answers_flagged}")
        print(f"{'planted nonsense caught':<26}{summary.default.nonsense_caught}")
        print(f"{'sentences scored':<26}{summary.sentences_scored}")
        print(f"{'planted nonsense scored':<26}{summary.nonsense_scored}")
        print(f"\n{'threshold':>9}{'sentences':>11}{'answers':>11}{'caught':>11}")
        for point in summary.curve:
            shares = (point.sentences_flagged, point.answers_flagged, point.nonsense_caught)
            cells = ("-" if share.value is None else f"{share.value:.1%}" for share in shares)
            print(f"{point.threshold:>9}" + "".join(f"{cell:>11}" for cell in cells))


def plot(results: dict[str, Summary], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, summary in results.items():
        alarms = [point.sentences_flagged.value or 0 for point in summary.curve]
        catches = [point.nonsense_caught.value or 0 for point in summary.curve]
        label = f"{name.replace('_', ' ')} ({summary.default.answers_flagged.n:,} answers)"
        axes.plot(alarms, catches, marker="o", markevery=[CURVE.index(THRESHOLD)], label=label)
    axes.set(xlabel="Ordinary sentences flagged", ylabel="Planted nonsense caught")
    axes.set(xlim=(0, None), ylim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(title=f"Dots mark the threshold {THRESHOLD}", loc="lower right")
    axes.grid(alpha=0.3)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write the plot {path}: {error}") from error


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit="check a seeded sample of this many answers")
    add_data_option(parser)
    parser.add_argument("--prompts", choices=["even", "odd"], default="even")
    parser.add_argument(
        "--without-scope",
        type=int,
        default=60,
        metavar="N",
        help="how many of the answers to check without scope too, which is slow (default: 60)",
    )
    parser.add_argument("--plot", type=Path, help="draw both curves to this image file")
    args = parser.parse_args(argv)
    if args.without_scope < 0:
        parser.error("--without-scope must be 0 or more")
    with refusing(parser):
        if args.plot:
            require("train", "matplotlib")
        answers = read_answers(args.data, args.prompts)[: args.limit]
        nonsense = read_nonsense(args.data, args.prompts)
        results = measure(Verifier.load(args.model), answers, nonsense, args.without_scope)
        if args.json:
            summaries = {name: asdict(summary) for name, summary in results.items()}
            print(json.dumps({"model": args.model, "prompts": args.prompts, **summaries}, indent=2))
        else:
            print(f"{args.model} on answers to the {args.prompts} prompts, with 95% intervals")
            show(results)
        if args.plot:
            plot(results, args.plot)


if __name__ == "__main__":
    main()
