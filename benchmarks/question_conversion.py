"""How close are converted questions to the statements that QA2D's crowd workers wrote?

Case, spacing and punctuation are ignored. "Converted" is the share of questions that get a
statement. "Same" and the F1 of word pairs count every question, with question plus answer
standing in where there is no statement.
"""

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from benchmarks.data import add_data_option, find_set
from benchmarks.inputs import refusing
from benchmarks.stats import Share
from veraguard.errors import InputError
from veraguard.trainer.data.english.surface import fingerprint, tidy
from veraguard.trainer.data.grouping import Converter, by_rules
from veraguard.trainer.data.items import Item
from veraguard.trainer.data.readers.files import quoted_fields

_COLUMNS = ("question", "answer", "turker_answer", "rule-based")


@dataclass(frozen=True)
class Example:
    question: str
    answer: str
    written: str
    parsed: str


def read_examples(path: Path) -> list[Example]:
    header, *rows = [*quoted_fields(path, "\t")] if path.is_file() else [[]]
    if not set(_COLUMNS) <= set(header) or len(rows) < 2:
        raise InputError(f"{path} must be QA2D's dev file, with the columns {', '.join(_COLUMNS)}.")
    return [Example(*(tidy(row[header.index(name)]) for name in _COLUMNS)) for row in rows]


def pair_f1(made: str, written: str) -> float:
    """F1 over neighbouring words, so that word order counts."""
    ours, theirs = (Counter(pairwise(["", *fingerprint(s).split(), ""])) for s in (made, written))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


def convert_all(examples: Sequence[Example], converter: Converter) -> list[str | None]:
    items = [Item(example.question, (example.answer,), 0) for example in examples]
    return [statement for (statement,) in converter(items, False)]


def table_row(name: str, examples: Sequence[Example], made: Sequence[str | None]) -> str:
    pairs = [
        (statement or f"{example.question} {example.answer}", example.written)
        for example, statement in zip(examples, made, strict=True)
    ]
    converted = Share.of(map(bool, made))
    same = Share.of(fingerprint(ours) == fingerprint(theirs) for ours, theirs in pairs)
    scores = [pair_f1(*pair) for pair in pairs]
    margin = 1.96 * statistics.stdev(scores) / len(scores) ** 0.5
    return f"| {name} | {converted} | {same} | {statistics.mean(scores):.3f} ± {margin:.3f} |"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--converter", help="also score this seq2seq model")
    parser.add_argument("--limit", type=int, help="a seeded sample of this many questions")
    options = parser.parse_args(arguments)
    if options.limit is not None and options.limit < 2:
        parser.error("--limit must be at least 2")
    with refusing(parser):
        examples = read_examples(find_set("qa2d", options.data) / "dev.tsv")
        examples = random.Random(0).sample(
            examples, min(options.limit or len(examples), len(examples))
        )
        outputs: dict[str, Sequence[str | None]] = {
            "question plus answer": [None] * len(examples),
            "our rules": convert_all(examples, by_rules),
            "QA2D's rules": [example.parsed for example in examples],
        }
        if options.converter:
            from veraguard.trainer.data.generation import Seq2SeqConverter

            outputs[options.converter] = convert_all(examples, Seq2SeqConverter(options.converter))
    print("| method | converted | same as the worker's | word-pair F1 |\n|---|---|---|---|")
    for name, made in outputs.items():
        print(table_row(name, examples, made))


if __name__ == "__main__":
    main()
