"""How long whole chat answers take, each with its question, in one process.

The baseline puts every sentence through fp32 transformers, with the same weights and contexts.
CTranslate2, if it is installed, does the same in int8. A verifier with a reviewer is timed alone.
"""

import time
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from benchmarks import engines
from benchmarks.data import add_data_option
from benchmarks.inputs import parser_for, refusing, show_sections
from benchmarks.planting import Answer, read_answers
from benchmarks.remembering import remembering
from benchmarks.resampling import ratio_interval
from benchmarks.stats import Share
from veraguard import Guard, Report, Verifier
from veraguard.pipeline.session import Session
from veraguard.verifiers.reading import RECENT

ANSWERS = 300
HISTORY_TURNS = (1, 10, 100)

_STREAMED_ANSWERS, _SINGLE_STATEMENTS, _ANSWERS_AFTER_HISTORY = 15, 30, 6


class Run(NamedTuple):
    reports: list[Report]
    seconds: list[float]


def timed(guard: Guard, answers: Sequence[Answer]) -> Run:
    """One answer at a time, as a user waits for it, after the models have loaded."""
    guard.check("Water is wet.", context="What is water like?")
    run = Run([], [])
    for answer in answers:
        RECENT.clear()
        started = time.perf_counter()
        run.reports.append(guard.check(answer.text, context=answer.question))
        run.seconds.append(time.perf_counter() - started)
    return run


def flags_kept(baseline: Sequence[Report], reports: Sequence[Report]) -> Share:
    return Share.of(
        flag.start in {each.start for each in report.flagged}
        for plain, report in zip(baseline, reports, strict=True)
        for flag in plain.flagged
    )


def against(baseline: Run, run: Run) -> dict[str, object]:
    ratio = sum(baseline.seconds) / sum(run.seconds)
    low, high = ratio_interval(zip(baseline.seconds, run.seconds, strict=True))
    return {
        "median_seconds": round(median(run.seconds), 2),
        "times_as_fast": [round(each, 2) for each in (ratio, low, high)],
        "baseline_flags_kept": flags_kept(baseline.reports, run.reports),
    }


def stream_delays(guard: Guard, answer: Answer) -> Iterator[float]:
    """The seconds that a stream takes over each word that settles a sentence."""
    RECENT.clear()
    session = Session(guard, answer.question)
    words = answer.text.split(" ")
    for index, word in enumerate(words, start=1):
        before, started = len(session.statements), time.perf_counter()
        is_last = index == len(words)
        list(session.feed(word if is_last else f"{word} ", last=is_last))
        if len(session.statements) > before:
            yield time.perf_counter() - started


def history(earlier: Sequence[Answer], answer: Answer) -> list[tuple[str, str]]:
    turns = [(("user", each.question or ""), ("assistant", each.text)) for each in earlier]
    return [*(message for turn in turns for message in turn), ("user", answer.question or "")]


def _after_history(guard: Guard, answers: Sequence[Answer]) -> dict[str, object]:
    """Milliseconds a sentence, when the history is new and when it came with an earlier answer."""
    figures: dict[str, object] = {}
    for turns in HISTORY_TURNS:
        seconds, sentences = [0.0, 0.0], 0
        for answer in answers[:_ANSWERS_AFTER_HISTORY]:
            messages = history(answers[-turns:], answer)
            for is_known in (False, True):
                RECENT.clear()
                if is_known:
                    guard.check("Water is wet.", context=messages[:-1])
                started = time.perf_counter()
                report = guard.check(answer.text, context=messages)
                seconds[is_known] += time.perf_counter() - started
            sentences += len(report.statements)
        new, known = (round(1000 * each / sentences) for each in seconds)
        figures[f"{turns}_turns"] = {"new": new, "seen_before": known}
    return figures


def _quartiles(seconds: Sequence[float]) -> dict[str, object]:
    return {"quartiles_ms": [round(1000 * each) for each in quantiles(seconds)], "n": len(seconds)}


def _one_by_one(score: engines.Score, reports: Sequence[Report]) -> Iterator[float]:
    texts = [s.text for report in reports for s in report.statements if s.score is not None]
    for text in texts[:: max(len(texts) // _SINGLE_STATEMENTS, 1)]:
        started = time.perf_counter()
        score([text])
        yield time.perf_counter() - started


def measure(model: str, everything: Sequence[Answer], count: int) -> dict[str, dict[str, object]]:
    answers, guard = everything[:count], Guard(Verifier.load(model, device="cpu"))
    ours = timed(guard, answers)
    delays = [
        delay for answer in answers[:_STREAMED_ANSWERS] for delay in stream_delays(guard, answer)
    ]
    after_history = _after_history(guard, everything)
    if not engines.has_peers(model):
        alone = {"answer": _quartiles(ours.seconds), "stream_delay": _quartiles(delays)}
        return {"veraguard": alone, "ms_a_sentence_after_history": after_history}
    score = engines.transformers(torch.float32, 0, model, "cpu")
    plain = remembering(Verifier.from_function(score))
    baseline = timed(Guard(plain, scope=False), answers)
    with_scope = timed(Guard(plain), answers).reports
    sections: dict[str, dict[str, object]] = {
        "baseline": {
            "answers": len(answers),
            "median_words": median(len(each.text.split()) for each in answers),
            "median_seconds": round(median(baseline.seconds), 2),
            "one_statement": _quartiles(list(_one_by_one(score, baseline.reports))),
        },
        "veraguard": {
            **against(baseline, ours),
            "flags_kept_with_scope": flags_kept(with_scope, ours.reports),
            "stream_delay": _quartiles(delays),
        },
        "ms_a_sentence_after_history": after_history,
    }
    if find_spec("ctranslate2"):
        with TemporaryDirectory() as converted:
            engines.convert_for_ctranslate2(model, Path(converted))
            peer = Verifier.from_function(engines.ctranslate2(model, "cpu", Path(converted)))
            sections["ctranslate2"] = against(baseline, timed(Guard(peer, scope=False), answers))
    return sections


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit=f"a seeded sample of this many answers (default: {ANSWERS})")
    add_data_option(parser)
    args = parser.parse_args(argv)
    with refusing(parser):
        sections = measure(args.model, read_answers(args.data, "odd"), args.limit or ANSWERS)
    show_sections(sections, args.json, model=args.model)


if __name__ == "__main__":
    main()
