"""Model output that people labelled true or false, put through the whole guard."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.inputs import read_rows
from benchmarks.resampling import grouped_share, ratio_interval
from benchmarks.stats import Share
from veraguard import Guard, Report

_BETWEEN_SEGMENTS = "\n\n"


@dataclass(frozen=True)
class Answer:
    """A text in labelled segments: `wrong[i]` says that `segments[i]` has an error."""

    segments: Sequence[str]
    wrong: Sequence[bool]
    prompt: str | None = None


@dataclass(frozen=True)
class Outcome:
    wrong: bool
    flagged: bool
    checked: bool = True


Groups = Sequence[Sequence[Outcome]]


def detection(groups: Groups) -> dict[str, Share]:
    """Precision, recall and F1 with errors as the positive class, and the false alarms."""
    return {
        "precision": grouped_share([o.wrong for o in group if o.flagged] for group in groups),
        "recall": grouped_share([o.flagged for o in group if o.wrong] for group in groups),
        "f1": _f1(groups),
        "false_alarms": grouped_share([o.flagged for o in g if not o.wrong] for g in groups),
    }


def coverage(groups: Groups) -> dict[str, Share]:
    """How much was wrong, how much got a score at all, and the recall on that part."""
    return {
        "errors": grouped_share([o.wrong for o in group] for group in groups),
        "in_scope": grouped_share([o.checked for o in group] for group in groups),
        "errors_in_scope": grouped_share([o.checked for o in g if o.wrong] for g in groups),
        "recall_in_scope": grouped_share(
            [o.flagged for o in group if o.wrong and o.checked] for group in groups
        ),
    }


def _f1(groups: Groups) -> Share:
    terms = [
        (sum(2 * (o.wrong and o.flagged) for o in g), sum(o.wrong + o.flagged for o in g))
        for g in groups
    ]
    # F1 is 2J / (1 + J) for a plain share J, whose interval stays open at a perfect score.
    overlap = Share.of(o.wrong and o.flagged for g in groups for o in g if o.wrong or o.flagged)
    if overlap.value is None:
        return overlap
    value, floor, ceiling = (2 * j / (1 + j) for j in (overlap.value, overlap.low, overlap.high))
    low, high = ratio_interval(terms)
    n = sum(map(len, groups))
    return replace(overlap, value=value, low=min(low, floor), high=max(high, ceiling), n=n)


def through_guard(guard: Guard, answers: Sequence[Answer]) -> list[list[Outcome]]:
    """Each answer is checked whole, under its prompt. Any flag inside a segment flags it."""
    texts = [_BETWEEN_SEGMENTS.join(answer.segments) for answer in answers]
    reports = guard.check_many(texts, [answer.prompt for answer in answers])
    return [_by_segment(*each) for each in zip(answers, reports, strict=True)]


def _by_segment(answer: Answer, report: Report) -> list[Outcome]:
    outcomes, start = [], 0
    for segment, wrong in zip(answer.segments, answer.wrong, strict=True):
        end = start + len(segment)
        verdicts = {s.verdict for s in report.statements if s.start < end and s.end > start}
        outcomes.append(Outcome(wrong, "implausible" in verdicts, bool(verdicts - {"unchecked"})))
        start = end + len(_BETWEEN_SEGMENTS)
    return outcomes


def sample(answers: Iterable[Answer], limit: int | None) -> list[Answer]:
    """Whole answers in a seeded order, until they hold `limit` segments."""
    answers, size = list(answers), 0
    random.Random(0).shuffle(answers)
    for count, answer in enumerate(answers, start=1):
        size += len(answer.segments)
        if limit and size >= limit:
            return answers[:count]
    return answers


def _lone_sentences(labelled: Iterable[tuple[str, str]]) -> list[Answer]:
    """Those labelled true or false, once each, unless their repeats disagree."""
    distinct = dict.fromkeys((text.strip(), label.lower()) for text, label in labelled)
    labels = Counter(text for text, _ in distinct)
    return [
        Answer([text], [label == "false"])
        for text, label in distinct
        if label in ("true", "false") and labels[text] == 1
    ]


def _commonclaim(folder: Path) -> list[Answer]:
    """Casper et al. (2023): GPT-3 sentences. Only those that both labellers agree on."""
    rows = read_rows(folder / "common_claim.csv", ["examples", "label", "agreement"])
    return _lone_sentences((r["examples"], r["label"]) for r in rows if float(r["agreement"]) == 1)


def _factcheck_bench(folder: Path) -> list[Answer]:
    """Wang et al. (2023): claims taken from ChatGPT's answers."""
    rows = read_rows(folder / "claim_factuality.jsonl", ["claim", "label"])
    return _lone_sentences((row["claim"], row["label"]) for row in rows)


def _felm(folder: Path) -> list[Answer]:
    """Chen et al. (2023): ChatGPT's answers. Some spell a line break as backslash and n."""
    return [
        Answer(
            [segment.replace("\\n", "\n") for segment in row["segmented_response"]],
            [not correct for correct in row["labels"]],
            row["prompt"],
        )
        for row in read_rows(folder / "all.jsonl", ["prompt", "segmented_response", "labels"])
    ]


READERS: dict[str, Callable[[Path], list[Answer]]] = {
    "commonclaim": _commonclaim,
    "felm": _felm,
    "factcheck_bench": _factcheck_bench,
}
