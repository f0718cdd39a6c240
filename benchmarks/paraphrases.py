"""How many illogical rewrites the paraphrase filter removes, and how many good ones it loses.

The pairs in items/paraphrases_*.tsv are model-written and model-labelled: a good and an illogical
rewrite of each original. The defaults come from the tuning file alone, whose originals the
reporting file does not use. The ten examples of the post "Elimination of Illogical Templates" are
read from a copy of it; the five that it shows above 0.90 count as good, the rest as illogical.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.data import data_root
from benchmarks.inputs import read_rows, refusing
from benchmarks.stats import Share
from veraguard import InputError, Verifier
from veraguard.paraphrases import EMBEDDER, MARGIN, THRESHOLD, ParaphraseFilter, Rewrite

TUNING = Path(__file__).parent / "items" / "paraphrases_tuning.tsv"
REPORTING = Path(__file__).parent / "items" / "paraphrases_reporting.tsv"
SOURCE = data_root(None).parent / "papers" / "illogical-templates.txt"
SOURCE_THRESHOLD = 0.9
THRESHOLDS = [step / 100 for step in range(50, 100, 5)]
MARGINS = [step / 100 for step in range(2, 82, 2)]


@dataclass(frozen=True)
class Pair:
    form: str
    original: str
    rewrite: str
    good: bool


@dataclass(frozen=True)
class Judged:
    pair: Pair
    rewrite: Rewrite
    original_score: float | None


@dataclass(frozen=True)
class Rates:
    illogical_removed: Share
    good_lost: Share

    @property
    def cost(self) -> float:
        """The distance from a perfect filter, which favours equal errors, as the target does."""
        return (1 - (self.illogical_removed.value or 0)) ** 2 + (self.good_lost.value or 0) ** 2


def read_pairs(path: Path) -> list[Pair]:
    return [
        Pair(row["form"], row["original"], row[label], label == "good")
        for row in read_rows(path, ["form", "original", "good", "illogical"])
        for label in ("good", "illogical")
    ]


def read_source(path: Path) -> list[Pair]:
    """The rows of the post's two tables, with bars or tabs between the cells."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from error
    pairs = []
    for line in lines:
        cells = [cell.strip() for cell in re.split(r"[|\t]", line) if cell.strip()]
        if len(cells) == 3 and re.fullmatch(r"0\.\d+", cells[2]):
            pairs.append(Pair("template", cells[0], cells[1], float(cells[2]) >= SOURCE_THRESHOLD))
    if len(pairs) != 10:
        raise InputError(
            f"{path} should have ten rows like 'template | paraphrase | 0.9125', not {len(pairs)}"
        )
    return pairs


def judge(paraphrases: ParaphraseFilter, pairs: Sequence[Pair]) -> list[Judged]:
    results = paraphrases.check_many((pair.original, [pair.rewrite]) for pair in pairs)
    return [
        Judged(pair, result.rewrites[0], result.original_score)
        for pair, result in zip(pairs, results, strict=True)
    ]


def rates(judged: Sequence[Judged], removes: Callable[[Judged], bool]) -> Rates:
    return Rates(
        illogical_removed=Share.of(removes(each) for each in judged if not each.pair.good),
        good_lost=Share.of(removes(each) for each in judged if each.pair.good),
    )


def not_kept(each: Judged) -> bool:
    return each.rewrite.outcome != "kept"


def under(threshold: float, each: Judged) -> bool:
    return each.rewrite.similarity < threshold


def would_remove(threshold: float, margin: float, each: Judged) -> bool:
    """The filter's decision under other settings, for a pair judged with a threshold of 0."""
    if each.original_score is None or each.rewrite.score is None:
        return True
    return under(threshold, each) or each.original_score - each.rewrite.score > margin


def tune(judged: Sequence[Judged]) -> dict[str, Any]:
    """The best settings. Among equals, the highest threshold: it spares the verifier most work."""
    grid = {
        settings: rates(judged, partial(would_remove, *settings))
        for settings in product(reversed(THRESHOLDS), reversed(MARGINS))
    }
    threshold, margin = min(grid, key=lambda settings: grid[settings].cost)
    rows = {
        f"whole filter at {threshold:.2f}, margin {margin:.2f}": grid[threshold, margin],
        "whole filter at the present defaults": rates(
            judged, partial(would_remove, THRESHOLD, MARGIN)
        ),
    }
    return {"threshold": threshold, "margin": margin, "sets": {"tuning pairs": rows}}


def measure(judged: Sequence[Judged], threshold: float) -> dict[str, Rates]:
    rows = {"whole filter": rates(judged, not_kept)}
    for each in (threshold, SOURCE_THRESHOLD):
        rows[f"similarity alone at {each:.2f}"] = rates(judged, partial(under, each))
    forms = dict.fromkeys(each.pair.form for each in judged)
    for form in forms if len(forms) > 1 else []:
        own = [each for each in judged if each.pair.form == form]
        rows[f"whole filter, {form}s"] = rates(own, not_kept)
    return rows


def report(paraphrases: ParaphraseFilter, sets: dict[str, list[Pair]]) -> dict[str, Any]:
    judged = {name: judge(paraphrases, pairs) for name, pairs in sets.items()}
    return {
        "threshold": paraphrases.threshold,
        "margin": paraphrases.margin,
        "sets": {name: measure(each, paraphrases.threshold) for name, each in judged.items()},
        "outcomes": {
            f"{name}, {label}": Counter(x.rewrite.outcome for x in each if x.pair.good == good)
            for name, each in judged.items()
            for label, good in (("illogical", False), ("good", True))
        },
    }


def show(result: dict[str, Any]) -> None:
    print(f"{result['model']} with {result['embedder']}, with 95% intervals")
    print(f"THRESHOLD = {result['threshold']}\nMARGIN = {result['margin']}")
    for name, rows in result["sets"].items():
        print(f"\n{name:<38}{'illogical removed':<36}good lost")
        for method, found in rows.items():
            print(f"{method:<38}{found.illogical_removed!s:<36}{found.good_lost}")
    print()
    for name, counts in result.get("outcomes", {}).items():
        print(f"{name}: {', '.join(f'{n} {outcome}' for outcome, n in counts.most_common())}")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="builtin", help="any name that Verifier.load takes")
    parser.add_argument("--embedder", default=EMBEDDER, help="a sentence-transformers model")
    parser.add_argument("--threshold", type=float, default=THRESHOLD, help="for the report")
    parser.add_argument("--margin", type=float, default=MARGIN, help="for the report")
    parser.add_argument("--source", type=Path, help="a text copy of the post")
    parser.add_argument("--tune", action="store_true", help="print the best defaults instead")
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    args = parser.parse_args(argv)
    with refusing(parser):
        build = partial(ParaphraseFilter, Verifier.load(args.model), embedder=args.embedder)
        if args.tune:
            result = tune(judge(build(threshold=0), read_pairs(TUNING)))
        else:
            sets = {"model-labelled pairs": read_pairs(REPORTING)}
            if args.source or SOURCE.exists():
                sets["the source's ten"] = read_source(args.source or SOURCE)
            else:
                print("The source's ten are left out: give --source.", file=sys.stderr)
            result = report(build(threshold=args.threshold, margin=args.margin), sets)
    result = {"model": args.model, "embedder": args.embedder, **result}
    if args.json:
        print(json.dumps(result, indent=2, default=asdict))
    else:
        show(result)


if __name__ == "__main__":
    main()
