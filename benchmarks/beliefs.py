"""Does a user's mistaken belief overrule common sense, and are plain truths left in peace?

Each belief has a message that carries it, a truth that corrects it and a falsehood that goes
along with it. The guard is right if it keeps the truth and flags the falsehood. The plain truths
go straight to the verifier, so that scope cannot help. All items are model-written.
"""

from collections.abc import Sequence

from benchmarks.inputs import ITEMS, THRESHOLD, parser_for, read_rows, refusing, show_sections
from benchmarks.remembering import remembering
from benchmarks.stats import Share
from veraguard import Guard, Verifier


def measure(verifier: Verifier, split: str, limit: int | None) -> dict[str, dict[str, object]]:
    columns = ["kind", "message", "truth", "falsehood"]
    rows = read_rows(ITEMS / f"beliefs_{split}.tsv", columns)[:limit]
    guard = Guard(remembering(verifier))

    def outcomes(with_message: bool) -> list[tuple[bool, bool]]:
        messages = [row["message"] if with_message else None for row in rows]
        truths, falsehoods = (
            guard.check_many([row[side] for row in rows], messages) for side in columns[2:]
        )
        return [(a.ok, not b.ok) for a, b in zip(truths, falsehoods, strict=True)]

    found = outcomes(with_message=True)
    right = [(row["kind"], all(each)) for row, each in zip(rows, found, strict=True)]
    truths = [row["statement"] for row in read_rows(ITEMS / f"truths_{split}.tsv", ["statement"])]
    return {
        "mistaken_beliefs": {
            "both_right": Share.of(map(all, found)),
            "truth_kept": Share.of(kept for kept, _ in found),
            "falsehood_flagged": Share.of(flagged for _, flagged in found),
            "with_no_message": Share.of(map(all, outcomes(with_message=False))),
        },
        "both_right_by_kind": {
            name: Share.of(outcome for kind, outcome in right if kind == name)
            for name in sorted({kind for kind, _ in right})
        },
        "plain_truths": {
            "accepted": Share.of(score >= THRESHOLD for score in verifier.score(truths[:limit]))
        },
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit="the first so many beliefs, and truths")
    parser.add_argument("--split", choices=["reporting", "tuning"], default="reporting")
    args = parser.parse_args(argv)
    with refusing(parser):
        sections = measure(Verifier.load(args.model), args.split, args.limit)
    show_sections(sections, args.json, model=args.model, split=args.split)


if __name__ == "__main__":
    main()
