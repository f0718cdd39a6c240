"""Whether filtering generated knowledge makes it more useful for answering questions.

It compares no knowledge, all of it, what the verifier keeps, and two controls that drop as many
statements at random: from the whole set, and from each question. The knowledge is GPT-3's, as
recorded by Liu et al. (2022), unless --generator names a model. Flan-T5 was trained on the
training splits of some of these sets, and so was the built-in verifier.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from rich.console import Console

from benchmarks.data import add_data_option
from benchmarks.inputs import THRESHOLD, parser_for, refusing
from benchmarks.knowledge_sets import SETS, dev_file, sample, training_sample
from benchmarks.knowledge_statistics import CONDITIONS, Outcomes, is_right, summarise
from veraguard import InputError, Verifier
from veraguard.cli.generators import Engine, build_generator
from veraguard.errors import require
from veraguard.knowledge import Answer, Pipeline, RecordedGenerator
from veraguard.knowledge.answering import UNIFIED_QA
from veraguard.knowledge.display import for_terminal
from veraguard.model.request import Precision

CACHE = Path(__file__).parents[1] / "build" / "knowledge.sqlite"

_LABELS = {
    "none": "no knowledge",
    "unfiltered": "unfiltered",
    "filtered": "filtered",
    "random": "random",
    "random_per_question": "random per question",
}

Summary = dict[str, Any]


def flipped(answers: Sequence[Answer]) -> list[Answer]:
    """Those that the filter mended or broke."""
    return [
        each
        for each in answers
        if is_right(each.question, each.option) != is_right(each.question, each.at(0).option)
    ]


def show(name: str, summary: Summary) -> None:
    def figure(key: str, sign: str = "+") -> str:
        low, high = (100 * each for each in summary["intervals"][key])
        return f"{100 * summary[key]:{sign}.2f} ({low:{sign}.2f} to {high:{sign}.2f})"

    gain = "undefined" if summary["gain"] is None else f"{summary['gain']:+.0%}"
    if summary["intervals"]["gain"]:
        gain += " ({:+.0%} to {:+.0%})".format(*summary["intervals"]["gain"])
    print(
        f"\n{name}: {summary['questions']:,} questions, {summary['dropped']:,} of "
        f"{summary['statements']:,} statements dropped, {summary['unscored']:,} too long to score"
    )
    print(f"{'knowledge':<22}{'accuracy':<28}{'usefulness':<28}gain")
    for key in CONDITIONS:
        usefulness = "" if key == "none" else figure(f"usefulness_{key}")
        row = f"{_LABELS[key]:<22}{figure(key, ''):<28}{usefulness:<28}"
        print((row + (gain if key == "filtered" else "")).rstrip())
    for key in ("unfiltered", "random", "random_per_question"):
        print(f"{'filtered minus ' + _LABELS[key]:<36}{figure(f'filtered_minus_{key}')}")
    print(f"The filter mended {summary['mended']:,} answers and broke {summary['broken']:,}.")


def show_flips(name: str, answers: Sequence[Answer]) -> None:
    console = Console(soft_wrap=True)
    for answer in answers:
        change = "mended" if is_right(answer.question, answer.option) else "broken"
        print(f"\n{name}, {change} by the filter")
        console.print(for_terminal(answer))


def plot(summaries: dict[str, Summary], threshold: float, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    columns = min(len(summaries), 3)
    rows = -(-len(summaries) // columns)
    figure = Figure(figsize=(max(4 * columns, 6), 3 * rows + 0.5), layout="constrained")
    for position, (name, summary) in enumerate(summaries.items(), start=1):
        axes = figure.add_subplot(rows, columns, position)
        thresholds = [point["threshold"] for point in summary["curve"]]
        for key in ("filtered", "random"):
            axes.plot(thresholds, [point[key] for point in summary["curve"]], label=key)
        for key, style in [("unfiltered", "--"), ("none", ":")]:
            axes.axhline(summary[key], color="grey", linestyle=style, label=_LABELS[key])
        axes.axvline(threshold, color="grey", linewidth=0.5)
        axes.set(title=f"{name} ({summary['questions']:,} questions)", xlim=(0, 1))
        axes.set(xlabel="Threshold", ylabel="Accuracy")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write the plot {path}: {error}") from error


def _parser() -> argparse.ArgumentParser:
    parser = parser_for(__doc__, limit="answer a seeded sample of this many questions of each set")
    add_data_option(parser)
    add = parser.add_argument
    add("--set", nargs="+", action="extend", choices=SETS, help="all four if unset; pooled")
    add("--file", nargs="+", action="extend", type=Path, help="other sets, such as Rainier's file")
    add("--train", action="store_true", help="use training questions, to choose settings on")
    add("--qa", default=UNIFIED_QA, help="the seq2seq model that answers")
    add("--threshold", type=float, default=THRESHOLD)
    add("--split", action="store_true", help="make each sentence a statement, not each sample")
    add("--generator", help="generate the knowledge with this model")
    add("--engine", choices=get_args(Engine), help="what runs it; transformers if unset")
    add("--url", help="the address of its server")
    add("--prompt", type=Path, help="a file with its prompt")
    add("--samples", type=int, help="its samples a question")
    add("--max-tokens", type=int, help="its tokens a sample")
    add("--device", default="auto")
    add("--precision", choices=get_args(Precision), default="auto", help="the verifier's")
    add("--cache", type=Path, default=CACHE, help="runs can share it, also at the same time")
    add("--only", choices=["generations", "scores", "passes"], help="cache these, and stop")
    add("--plot", type=Path, help="draw accuracy against threshold in this file")
    add("--flips", action="store_true", help="list the questions that the filter mended or broke")
    return parser


def _answer(args: argparse.Namespace) -> dict[str, list[Answer]]:
    names = args.set or ([] if args.file else SETS)
    files = {name: dev_file(name, args.data) for name in names}
    files |= {str(path): path for path in args.file or []}
    if args.train:
        if args.file or not args.generator:
            raise InputError("--train needs --generator, and takes no --file")
        questions = {name: training_sample(name, args.data, args.limit) for name in names}
    else:
        questions = {name: sample(path, args.limit) for name, path in files.items()}
    sampling = {"samples": args.samples, "max_tokens": args.max_tokens}
    generator = build_generator(
        args.generator, args.engine, args.url, args.prompt, args.device, **sampling
    )
    verifier = Verifier.load(args.model, device=args.device, precision=args.precision)
    answers = {}
    for name, path in files.items():
        pipeline = Pipeline(
            generator or RecordedGenerator(path),
            verifier,
            args.threshold,
            qa=args.qa,
            split=args.split,
            cache=args.cache,
            device=args.device,
            progress=True,
        )
        if args.only:
            steps = {step: args.only == step for step in ("scores", "passes")}
            pipeline.prepare(questions[name], **steps)
        else:
            answers[name] = pipeline.answer_many(questions[name])
    return answers


def _report(args: argparse.Namespace, answers: dict[str, list[Answer]]) -> None:
    outcomes = {name: list(map(Outcomes.of, each)) for name, each in answers.items()}
    sets = {name: summarise([each], args.threshold) for name, each in outcomes.items()}
    pooled = summarise(list(outcomes.values()), args.threshold)
    summaries = sets | ({"pooled": pooled} if len(sets) > 1 else {})
    flips = {name: flipped(each) for name, each in answers.items()} if args.flips else {}
    settings = {
        "model": args.model,
        "qa": args.qa,
        "generator": args.generator or "recorded",
        "threshold": args.threshold,
        "split": args.split,
        "questions_from": "train" if args.train else "dev",
    }
    if args.json:
        listed = {name: [each.model_dump(mode="json") for each in f] for name, f in flips.items()}
        extra = {"flips": listed} if args.flips else {}
        print(json.dumps({**settings, **pooled, "sets": sets, **extra}, indent=2))
    else:
        print(", ".join(f"{name} {value}" for name, value in settings.items()))
        print("In per cent, with paired bootstrap 95% intervals")
        for name, summary in summaries.items():
            show(name, summary)
        for name, each in flips.items():
            show_flips(name, each)
    if args.plot:
        plot(summaries, args.threshold, args.plot)


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    with refusing(parser):
        if args.plot:
            require("train", "matplotlib")
        if answers := _answer(args):
            _report(args, answers)


if __name__ == "__main__":
    main()
