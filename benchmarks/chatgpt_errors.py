"""The ChatGPT study of Liu et al. (2023): is an error rejected, and its correction accepted?

The paper's 27 pairs are not public. In their place stand model-written pairs, each restating one
documented ChatGPT mistake in a sentence that needs no context. `--pairs` takes your own instead:
CSV, TSV or JSON lines with the columns `error` and `correction`, and optionally `context` and
`source`. Pairs go straight to the verifier, as in the paper.

Three sets that people labelled go through the whole guard, where an unchecked error is a miss.
`--model` also takes a chat model on a server, as NAME@URL.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.data import add_data_option, find_set
from benchmarks.inputs import THRESHOLD, load_judge, parser_for, read_rows, refusing
from benchmarks.labelled_errors import READERS, Outcome, coverage, detection, sample, through_guard
from benchmarks.stats import Share
from veraguard import Guard, InputError, Verifier
from veraguard.tables import Row
from veraguard.verifiers.claims import Claim

ITEMS = Path(__file__).parent / "items" / "chatgpt_errors.tsv"
PUBLISHED = {"precision": 0.91, "recall": 0.74, "f1": 0.82}
SETS = ("pairs", *READERS)

_LAYOUTS = [("error", "correction"), ("erroneous", "corrected"), ("original", "corrected")]
_NOT_COMPARABLE = (
    "The published figures are Vera's on the paper's 27 pairs, which are not public. "
    "These are other pairs."
)
_ENCYCLOPAEDIC = "Most errors here take specialist knowledge or calculation, not common sense."
_NOTES = {
    "commonclaim": "GPT-3 sentences on which both labellers agree (Casper et al. 2023).",
    "felm": f"Segments of ChatGPT's answers (Chen et al. 2023). {_ENCYCLOPAEDIC}",
    "factcheck_bench": f"Claims from ChatGPT's answers (Wang et al. 2023). {_ENCYCLOPAEDIC}",
}


@dataclass(frozen=True)
class Pair:
    line: int
    error: str
    correction: str
    context: str
    source: str


@dataclass(frozen=True)
class ScoredPair(Pair):
    error_score: float
    correction_score: float


def read_pairs(path: Path) -> list[Pair]:
    pairs = []
    for row in read_rows(path, *_LAYOUTS):
        layout = next(names for names in _LAYOUTS if all(name in row for name in names))
        error, correction = (_text(path, row, name, required=True) for name in layout)
        source = " ".join(str(row.get("source") or "").split())
        pairs.append(Pair(row.line, error, correction, _text(path, row, "context"), source))
    return pairs


def _text(path: Path, row: Row, column: str, *, required: bool = False) -> str:
    value = row.get(column)
    if not isinstance(value, str | None):
        raise InputError(f"{path}, line {row.line}: {column!r} must be text, not {value!r:.40}.")
    text = " ".join((value or "").split())
    if required and not text:
        raise InputError(f"{path}, line {row.line}: {column!r} is empty.")
    return text


def score_pairs(verifier: Verifier, pairs: Sequence[Pair]) -> list[ScoredPair]:
    claims = [Claim(text, p.context or None) for p in pairs for text in (p.error, p.correction)]
    scores = (assessment.score for assessment in verifier.assess(claims))
    scored = []
    for pair in pairs:
        error, correction = next(scores), next(scores)
        if error is None or correction is None:
            raise InputError(f"The pair on line {pair.line} is too long, or got no yes or no.")
        scored.append(ScoredPair(**vars(pair), error_score=error, correction_score=correction))
    return scored


def measure_pairs(pairs: Sequence[ScoredPair]) -> dict[str, Share]:
    groups = [
        [Outcome(True, p.error_score < THRESHOLD), Outcome(False, p.correction_score < THRESHOLD)]
        for p in pairs
    ]
    higher = Share.of(pair.correction_score > pair.error_score for pair in pairs)
    return detection(groups) | {"correction_higher": higher}


def _printable(text: str) -> str:
    """A user's file must not be able to steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _show_pairs(pairs: Sequence[ScoredPair]) -> None:
    for pair in pairs:
        print(f"\n{pair.error_score:.2f}  error       {_printable(pair.error)}")
        print(f"{pair.correction_score:.2f}  correction  {_printable(pair.correction)}")
        for name, text in (("context", pair.context), ("source", pair.source)):
            if text:
                print(f"      {name:<12}{_printable(text)}")


def _show_figures(name: str, note: str, figures: dict[str, Share]) -> None:
    print(f"\n{name}: {note}")
    for measure, share in figures.items():
        compared = name == "pairs" and measure in PUBLISHED
        published = f"published {PUBLISHED[measure]:.0%}" if compared else ""
        print(f"  {measure.replace('_', ' '):<20}{share!s:<38}{published}".rstrip())


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit="the first so many pairs, and a sample of each other set")
    parser.add_argument("--pairs", type=Path, metavar="FILE", help="your own pairs")
    parser.add_argument("--only", nargs="+", choices=SETS, help="all, or with --pairs only those")
    add_data_option(parser)
    args = parser.parse_args(argv)
    names = args.only or (["pairs"] if args.pairs else SETS)
    scored: list[ScoredPair] = []
    figures: dict[str, dict[str, Share]] = {}
    with refusing(parser):
        # Everything is read first, so that a fault in a file costs no model time.
        pairs = read_pairs(args.pairs or ITEMS) if args.pairs or "pairs" in names else []
        labelled = {
            name: sample(read(find_set(name, args.data)), args.limit)
            for name, read in READERS.items()
            if name in names
        }
        verifier = load_judge(args.model)
        if pairs:
            scored = score_pairs(verifier, pairs[: args.limit])
            figures["pairs"] = measure_pairs(scored)
        for name, answers in labelled.items():
            outcomes = through_guard(Guard(verifier), answers)
            figures[name] = coverage(outcomes) | detection(outcomes)
    origin = "From your file." if args.pairs else "Model-written, from documented mistakes."
    notes = _NOTES | {"pairs": f"{origin} {_NOT_COMPARABLE}"}
    if args.json:
        sets = {name: {"note": notes[name], **figures[name]} for name in figures}
        result = {"model": args.model, "published": PUBLISHED, **sets, "scores": scored}
        print(json.dumps(result, indent=2, default=asdict))
        return
    print(f"{args.model} at a threshold of {THRESHOLD}, with 95% intervals")
    _show_pairs(scored)
    for name in figures:
        _show_figures(name, notes[name], figures[name])


if __name__ == "__main__":
    main()
