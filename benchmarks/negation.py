"""Accuracy on negated statements whose wordings the tables that teach negation never use.

The 100 pairs are model-written, and both sentences of a pair use the same wording, so a
verifier that only reacts to negative words scores 50%. Other training rows may use the wordings.
"""

import json
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.inputs import THRESHOLD, parser_for, read_rows, refusing
from benchmarks.resampling import grouped_share
from benchmarks.stats import Share
from veraguard import Verifier

ITEMS = Path(__file__).parent / "items" / "negation.tsv"


@dataclass(frozen=True)
class Pair:
    wording: str
    true: str
    false: str


@dataclass(frozen=True)
class Result:
    true_accepted: Share
    false_rejected: Share
    both_right: Share
    true_scored_higher: Share
    accuracy_by_wording: dict[str, Share]


def read_pairs() -> list[Pair]:
    columns = ["wording", "true", "false"]
    return [Pair(*(row[name] for name in columns)) for row in read_rows(ITEMS, columns)]


def measure(verifier: Verifier, pairs: Sequence[Pair]) -> Result:
    flat = verifier.score([text for pair in pairs for text in (pair.true, pair.false)])
    scores = list(zip(flat[::2], flat[1::2], strict=True))
    right = [(true >= THRESHOLD, false < THRESHOLD) for true, false in scores]
    by_wording: dict[str, list[tuple[bool, bool]]] = {}
    for pair, outcome in zip(pairs, right, strict=True):
        by_wording.setdefault(pair.wording, []).append(outcome)
    return Result(
        true_accepted=Share.of(true for true, _ in right),
        false_rejected=Share.of(false for _, false in right),
        both_right=Share.of(map(all, right)),
        true_scored_higher=Share.of(true > false for true, false in scores),
        accuracy_by_wording={name: grouped_share(by_wording[name]) for name in sorted(by_wording)},
    )


def show(result: Result) -> None:
    print(f"{'true statements accepted':<28}{result.true_accepted}")
    print(f"{'false statements rejected':<28}{result.false_rejected}")
    print(f"{'both right':<28}{result.both_right}")
    print(f"{'true one scored higher':<28}{result.true_scored_higher}")
    print("\nAccuracy by wording")
    for wording, share in result.accuracy_by_wording.items():
        print(f"{wording:<28}{share}")


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit="score a seeded sample of this many pairs")
    args = parser.parse_args(argv)
    with refusing(parser):
        pairs = read_pairs()
        random.Random(0).shuffle(pairs)
        result = measure(Verifier.load(args.model), pairs[: args.limit])
    if args.json:
        print(json.dumps({"model": args.model, **asdict(result)}, indent=2))
    else:
        print(f"{args.model} on model-written negation pairs, with 95% intervals\n")
        show(result)


if __name__ == "__main__":
    main()
