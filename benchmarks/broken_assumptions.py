"""Does a context that breaks an everyday assumption change the verdict, and no other context?

These are the measures of Varshney et al. (2023), on their questions turned into statements by
rule. A third of the assumptions is for tuning; report only the rest.

  contexts    accuracy when the context keeps the assumption, when it breaks it, and in both;
              and the assumptions whose every breaking variant is right
  stated      the same, with the assumption written before the context
  irrelevant  ComVE dev verdicts that change under an unrelated AlpacaEval prompt
              (never part of the tuning split)
"""

import hashlib
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice
from pathlib import Path

from benchmarks.assumption_items import Item, read_items, split_by_assumption
from benchmarks.data import add_data_option, find_set
from benchmarks.inputs import THRESHOLD, parser_for, read_rows, refusing, show_sections
from benchmarks.resampling import grouped_share, ratio_interval
from benchmarks.stats import Share
from veraguard import Guard, InputError, Verifier

MEASURES = ("contexts", "stated", "irrelevant")
# Flan-T5-large answering the questions themselves: the paper's tables 4, 6 and 8.
PUBLISHED = "kept 84.7%, broken 63.5%; stated 85.4% and 59.5%; all variants 21.6%"

_COMVE_PAIRS = 250
_LONGEST_PROMPT_WORDS = 30

# Whether each statement passes, under its context.
Accepts = Callable[[list[str], list[str] | None], list[bool]]
Groups = Sequence[Sequence[Item]]
# For each assumption and item: whether the verdict is right when kept, and when broken.
Outcomes = list[list[tuple[bool, bool]]]


@dataclass(frozen=True)
class Accuracy:
    kept: Share
    broken: Share
    both: Share
    all_variants: Share

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Accuracy":
        return cls(
            kept=grouped_share([kept for kept, _ in group] for group in outcomes),
            broken=grouped_share([broken for _, broken in group] for group in outcomes),
            both=grouped_share(map(all, group) for group in outcomes),
            all_variants=Share.of(all(broken for _, broken in group) for group in outcomes),
        )


@dataclass(frozen=True)
class Change:
    """A difference in accuracy on the same items, with its 95% interval."""

    value: float
    low: float
    high: float
    n: int

    @classmethod
    def of(cls, before: Outcomes, after: Outcomes, side: int) -> "Change":
        gains = [
            (sum(item[side] for item in new) - sum(item[side] for item in old), len(old))
            for old, new in zip(before, after, strict=True)
        ]
        gain, n = map(sum, zip(*gains, strict=True))
        return cls(gain / n, *ratio_interval(gains), n)

    def __str__(self) -> str:
        return f"{self.value:+.1%} ({self.low:+.1%} to {self.high:+.1%}, n={self.n:,})"


def as_guard(verifier: Verifier) -> Accepts:
    """With default settings, under which an unchecked statement is let through."""
    return lambda *inputs: [report.ok for report in Guard(verifier).check_many(*inputs)]


def as_verifier_alone(verifier: Verifier) -> Accepts:
    """With the context exactly as given."""
    return lambda *inputs: [score >= THRESHOLD for score in verifier.score(*inputs)]


def judge(accepts: Accepts, groups: Groups, *, stated: bool = False) -> Outcomes:
    items = list(chain(*groups))
    statements = [item.statement or "" for item in items for _ in range(2)]
    contexts = [
        f"{item.assumption} {context}" if stated else context
        for item in items
        for context in (item.keeping, item.breaking)
    ]
    accepted = iter(accepts(statements, contexts))
    return [
        [(next(accepted) == i.true_when_kept, next(accepted) != i.true_when_kept) for i in group]
        for group in groups
    ]


def changed_by_irrelevant_context(
    accepts: Accepts, pairs: Sequence[Sequence[str]], prompts: Sequence[str]
) -> dict[str, Share]:
    """Both sentences of a pair get the same prompt, and count as one group."""
    statements = list(chain(*pairs))
    contexts = [prompt for prompt in islice(cycle(prompts), len(pairs)) for _ in range(2)]
    alone, prompted = accepts(statements, None), accepts(statements, contexts)
    verdicts = list(zip(alone, prompted, strict=True))
    groups = list(zip(verdicts[::2], verdicts[1::2], strict=True))
    return {
        "changed": grouped_share([old != new for old, new in group] for group in groups),
        "newly_flagged": grouped_share([old > new for old, new in group] for group in groups),
        "newly_accepted": grouped_share([old < new for old, new in group] for group in groups),
    }


def _comve_pairs(data: Path | None, limit: int | None) -> list[tuple[str, str]]:
    rows = read_rows(find_set("comve", data) / "dev.csv", ["sent0", "sent1"])
    random.Random(0).shuffle(rows)
    return [(row["sent0"], row["sent1"]) for row in rows[: limit or _COMVE_PAIRS]]


def _short_prompts(data: Path | None) -> list[str]:
    """Real users' requests, since the written irrelevant contexts are trained on."""
    path = find_set("chat_answers", data) / "gpt-4o-2024-05-13.json"
    prompts = [answer["instruction"] for answer in json.loads(path.read_text("utf-8-sig"))]
    random.Random(0).shuffle(prompts)
    return [prompt for prompt in prompts if len(prompt.split()) <= _LONGEST_PROMPT_WORDS]


def _first(groups: Groups, limit: int | None) -> Groups:
    """Whole assumptions, until they hold `limit` items."""
    size = 0
    for count, group in enumerate(groups, start=1):
        size += len(group)
        if limit and size >= limit:
            return groups[:count]
    return groups


def run(
    accepts: Accepts, data: Path | None, split: str, measures: Sequence[str], limit: int | None
) -> dict[str, dict[str, object]]:
    """Sections of named figures."""
    if split == "tuning":
        measures = [name for name in measures if name != "irrelevant"]
    if not measures:
        raise InputError("ComVE dev is reported, so the tuning split has no 'irrelevant' measure.")
    sections: dict[str, dict[str, object]] = {}
    if {"contexts", "stated"} & set(measures):
        everything = split_by_assumption(read_items(find_set("break_assumptions", data)))
        chosen = _first(everything[split], limit)
        groups = [kept for group in chosen if (kept := [i for i in group if i.statement])]
        if not groups:
            raise InputError(f"The {split} split has no question that can become a statement.")
        sections["items"] = {
            "assumptions": len(groups),
            "statements": sum(map(len, groups)),
            "questions_left_out": sum(map(len, chosen)) - sum(map(len, groups)),
            # Two runs are comparable only if the rules made the same statements for both.
            "digest": hashlib.sha256(repr(groups).encode()).hexdigest()[:12],
        }
        plain = judge(accepts, groups)
        sections["contexts"] = vars(Accuracy.of(plain))
        if "stated" in measures:
            stated = judge(accepts, groups, stated=True)
            sections["stated"] = vars(Accuracy.of(stated)) | {
                "change_when_kept": Change.of(plain, stated, 0),
                "change_when_broken": Change.of(plain, stated, 1),
            }
    if "irrelevant" in measures:
        pairs, prompts = _comve_pairs(data, limit), _short_prompts(data)
        sections["irrelevant"] = {**changed_by_irrelevant_context(accepts, pairs, prompts)}
    return sections


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(
        __doc__, limit=f"about this many questions, and ComVE pairs ({_COMVE_PAIRS} by default)"
    )
    parser.add_argument("--split", choices=["reporting", "tuning"], default="reporting")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--verifier-alone", action="store_true", help="in place of the guard")
    add_data_option(parser)
    args = parser.parse_args(argv)
    with refusing(parser):
        accepts = (as_verifier_alone if args.verifier_alone else as_guard)(
            Verifier.load(args.model)
        )
        sections = run(accepts, args.data, args.split, args.only, args.limit)
    show_sections(sections, args.json, model=args.model, split=args.split)
    if "contexts" in sections and not args.json:
        print(f"\nPublished for Flan-T5-large, on all items as questions:\n  {PUBLISHED}")


if __name__ == "__main__":
    main()
