"""How long whole chat answers take, each with its question, in one process.

The baseline puts every sentence through fp32 transformers, with the same weights and contexts.
"""

import time
from collections.abc import Sequence
from statistics import median

import torch

from benchmarks import engines
from benchmarks.data import add_data_option
from benchmarks.inputs import parser_for, refusing, show_sections
from benchmarks.planting import Answer, read_answers
from benchmarks.resampling import ratio_interval
from benchmarks.stats import Share
from veraguard import Guard, Report, Verifier

ANSWERS = 300


def timed(guard: Guard, answers: Sequence[Answer]) -> tuple[list[Report], list[float]]:
    """One answer at a time, as a user waits for it, after the models have loaded."""
    guard.check("Water is wet.", context="What is water like?")
    reports, seconds = [], []
    for answer in answers:
        started = time.perf_counter()
        reports.append(guard.check(answer.text, context=answer.question))
        seconds.append(time.perf_counter() - started)
    return reports, seconds


def flags_kept(baseline: Sequence[Report], reports: Sequence[Report]) -> Share:
    return Share.of(
        flag.start in {each.start for each in report.flagged}
        for plain, report in zip(baseline, reports, strict=True)
        for flag in plain.flagged
    )


def measure(model: str, answers: Sequence[Answer]) -> dict[str, dict[str, object]]:
    reports, seconds = timed(Guard(Verifier.load(model, device="cpu")), answers)
    plain = Verifier.from_function(engines.transformers(torch.float32, 0, model, "cpu"))
    baseline, baseline_seconds = timed(Guard(plain, scope=False), answers)
    low, high = ratio_interval(list(zip(baseline_seconds, seconds, strict=True)))
    return {
        "answers": {
            "count": len(answers),
            "median_words": median(len(each.text.split()) for each in answers),
            "median_seconds": round(median(seconds), 2),
            "baseline_median_seconds": round(median(baseline_seconds), 2),
            "times_as_fast": [
                round(x, 2) for x in (sum(baseline_seconds) / sum(seconds), low, high)
            ],
            "baseline_flags_kept": flags_kept(baseline, reports),
        }
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit=f"a seeded sample of this many answers (default: {ANSWERS})")
    add_data_option(parser)
    args = parser.parse_args(argv)
    with refusing(parser):
        sections = measure(args.model, read_answers(args.data, "odd")[: args.limit or ANSWERS])
    show_sections(sections, args.json, model=args.model)


if __name__ == "__main__":
    main()
