"""Finds model-written training rows that repeat an item of any reported set.

A row overlaps if one of its sentences has the same content words as a reported sentence, in any
order or number. `--remove TABLE` takes such rows out of a table that has not been trained on yet.
"""

import argparse
import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from benchmarks.data import add_data_option, data_root
from benchmarks.inputs import ITEMS
from veraguard.text import split
from veraguard.trainer.data import read_groups
from veraguard.trainer.sources import WRITTEN

_FUNCTION_WORD = re.compile(
    r"an?|the|is|are|was|were|be|do|does|can|cannot|not|no|never|of|to|in|on|for|with|and|or|its?"
    r"|they|their|your?|some|most|many|all|usually|often|really|actually|t|s"
)
# A list item such as "Apples" is the same in any two sets, and gives no answer away.
_MIN_WORDS = 3


def gist(sentence: str) -> frozenset[str] | None:
    """A sentence's content words, or None if it is too short to count as a repeat."""
    words = re.findall(r"\w+", sentence.casefold())
    content = frozenset(
        word.removesuffix("s") for word in words if not _FUNCTION_WORD.fullmatch(word)
    )
    return content if len(words) >= _MIN_WORDS and len(content) > 1 else None


def reported_sentences(data: Path, groups: Path) -> Iterator[str]:
    """Of the built dev sets, the real answers, the generated knowledge and our own items."""
    for path in groups.glob("*/dev.jsonl"):
        yield from (text for group in read_groups(path) for text in group.statements)
    texts = [cell for path in ITEMS.glob("*.tsv") for row in _rows(path) for cell in row]
    texts += [cell for row in _rows(data / "break_assumptions" / "Data_Binary.csv") for cell in row]
    for line in (data / "natural_errors" / "answers.jsonl").read_text("utf-8").splitlines():
        texts.append(json.loads(line)["answer"])
    for path in (data / "chat_answers").glob("*.json"):
        texts += [each["output"] for each in json.loads(path.read_bytes())]
    yield from (segment.plain for text in texts for segment in split(text))
    for path in (data / "gkp").glob("**/*.json"):
        yield from (text for each in json.loads(path.read_bytes()) for text in each["knowledges"])


def overlapping(table: Path, reported: Iterable[frozenset[str] | None]) -> list[list[str]]:
    """The rows of a `context,true,false` or `true,false` table whose statements are reported."""
    known = set(reported) - {None}
    return [row for row in _rows(table)[1:] if not known.isdisjoint(map(gist, row[-2:]))]


def _rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--groups", type=Path, default=Path("build/groups"), help="the built sets")
    parser.add_argument("--remove", nargs="+", default=[], metavar="TABLE")
    args = parser.parse_args(argv)
    reported = set(map(gist, reported_sentences(data_root(args.data), args.groups)))
    for table in sorted(WRITTEN.glob("*.tsv")):
        found = overlapping(table, reported)
        print(f"{table.stem:<16}{len(found):>5}")
        if table.stem in args.remove:
            kept = [row for row in _rows(table) if row not in found]
            with table.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="\t", lineterminator="\n").writerows(kept)


if __name__ == "__main__":
    main()
