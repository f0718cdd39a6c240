"""Does text handling keep real text intact, find sentences, and drop them cleanly?

Exits with 1 if any text is changed or fewer than 95% of the boundary cases are right.
"""

import argparse
import csv
import json
import random
import re
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from benchmarks.data import add_data_option, find_set
from benchmarks.stats import Share
from veraguard.text import Assembler, Segment, Splitter, split

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_LAYOUT = str.maketrans("", "", "\\ \t")  # escapes and indentation may change
_CONTAINERS = ("list_item_open", "blockquote_open")
_LEAVES = (
    "paragraph_open",
    "heading_open",
    "table_open",
    "fence",
    "code_block",
    "hr",
    "html_block",
)


def read_answers(folder: Path) -> list[str]:
    files = sorted(folder.glob("*.json"))
    return [row["output"] for file in files for row in json.loads(file.read_text("utf-8"))]


def read_boundary_cases(file: Path) -> list[tuple[str, list[str]]]:
    text = re.sub(r"(?m)^#.*\n", "", file.read_text("utf-8"))
    cases = [block.split("\n---\n") for block in text.split("===") if "\n---\n" in block]
    return [
        (source.strip(), [line.strip() for line in expected.strip().splitlines()])
        for source, expected in cases
    ]


def random_chunks(text: str, rng: random.Random) -> list[str]:
    chunks, start = [], 0
    while start < len(text):
        size = rng.choice((0, 1, 1, 2, 3, 5, 8, 40))
        chunks.append(text[start : start + size])
        start += size
    return chunks


def split_stream(chunks: Iterable[str]) -> tuple[list[Segment], str]:
    splitter = Splitter()
    segments = [segment for chunk in chunks for segment in splitter.feed(chunk)]
    return segments + splitter.close(), splitter.tail


def assemble(segments: Sequence[Segment], tail: str, keeps: Iterable[bool]) -> str:
    assembler = Assembler()
    pieces = [assembler.add(*pair) for pair in zip(segments, keeps, strict=True)]
    return "".join(pieces) + assembler.close(tail)


def is_lossless(text: str, chunks: Iterable[str]) -> bool:
    segments, tail = split_stream(chunks)
    return (
        assemble(segments, tail, [True] * len(segments)) == text
        and all(segment.text == text[segment.start : segment.end] for segment in segments)
        and segments == split_stream([text])[0]
    )


def damage(text: str, segments: Sequence[Segment], tail: str, keeps: Sequence[bool]) -> str | None:
    """What dropping did to the rest of a text, as markdown-it-py reads both, or None."""
    assembler, output, moves = Assembler(), "", []
    for segment, keep in zip(segments, keeps, strict=True):
        piece = assembler.add(segment, keep)
        output += piece
        if keep and not segment.layout.is_label:
            if not piece.translate(_LAYOUT).endswith(segment.text.translate(_LAYOUT)):
                return "kept text changed"
            moves.append((segment.end - 1, len(output) - 1))
    output += assembler.close(tail)

    before, after = _MARKDOWN.parse(text), _MARKDOWN.parse(output)
    if _empty_items(after) > _empty_items(before):
        return "empty list item"
    gone = _items_left_to_their_children(text, before, segments, keeps)
    old_paths = [
        [index for index in path if index not in gone]
        for path in _paths(text, before, [old for old, _ in moves])
    ]
    new_paths = _paths(output, after, [new for _, new in moves])
    links: set[tuple[int, int]] = set()
    for old, new in zip(old_paths, new_paths, strict=True):
        if [before[index].type for index in old] != [after[index].type for index in new]:
            return "block or nesting changed"
        links.update(zip(old, new, strict=True))
    if len({new for _, new in links}) < len(links):
        return "blocks merged"
    if len({old for old, _ in links}) < len(links):
        return "block split"
    if _loose_marks(after) > _loose_marks(before):
        return "unbalanced mark"
    return None


def _items_left_to_their_children(
    text: str, tokens: Sequence[Token], segments: Sequence[Segment], keeps: Sequence[bool]
) -> set[int]:
    """List items that lost all before a nested list, which then moves up a level."""
    emptied: set[int] = set()
    written: set[int] = set()
    gone: set[int] = set()
    for path, keep in zip(_paths(text, tokens, [s.end - 1 for s in segments]), keeps, strict=True):
        if not keep:
            emptied.update(path[-2:-1])
            continue
        for parent, child in pairwise(path):
            is_list = tokens[parent].type == tokens[child].type == "list_item_open"
            if is_list and parent in emptied and parent not in written:
                gone.add(parent)
        written.update(path)
    return gone


def _paths(text: str, tokens: Sequence[Token], positions: Sequence[int]) -> list[list[int]]:
    """For each position, the indices of the block tokens that hold it, outermost first."""
    holders: dict[int, list[int]] = {}
    for index, token in enumerate(tokens):
        if token.map and token.type in _CONTAINERS + _LEAVES:
            for line in range(*token.map):
                holders.setdefault(line, []).append(index)
    line_ends = [match.end() for match in re.finditer(r"\r\n|\r|\n", text)]
    return [holders.get(bisect_right(line_ends, position), []) for position in positions]


def _empty_items(tokens: Sequence[Token]) -> int:
    pairs = pairwise(tokens)
    return sum(a.type == "list_item_open" and b.type == "list_item_close" for a, b in pairs)


def _loose_marks(tokens: Sequence[Token]) -> int:
    """Emphasis and backticks that render literally, and quotes or brackets without a partner."""
    loose = 0
    for token in tokens:
        words = "".join(child.content for child in token.children or () if child.type == "text")
        loose += sum(map(words.count, ("*", "`", "~~"))) + words.count('"') % 2
        loose += sum(abs(words.count(a) - words.count(b)) for a, b in ("()", "[]", "“”"))
    return loose


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    answers = read_answers(find_set("chat_answers", options.data))
    cases = read_boundary_cases(find_set("sentence_boundaries", options.data) / "en.txt")
    with (find_set("comve", options.data) / "train.csv").open(encoding="utf-8") as file:
        sentences = [row[column] for row in csv.DictReader(file) for column in ("sent0", "sent1")]

    whole = Share.of(is_lossless(answer, [answer]) for answer in answers)
    chunked = Share.of(is_lossless(answer, random_chunks(answer, rng)) for answer in answers)
    right = Share.of([piece.text for piece in split(text)] == wanted for text, wanted in cases)
    scorable = Share.of([piece.reason for piece in split(text)] == [None] for text in sentences)
    faults = []
    for answer in answers:
        segments, tail = split_stream([answer])
        keeps = [segment.reason is not None or rng.random() > 0.3 for segment in segments]
        if not all(keeps):
            faults.append(damage(answer, segments, tail, keeps))
    intact = Share.of(fault is None for fault in faults)

    print("| check | share (95% interval) |\n|---|---|")
    print(f"| Chat answers unchanged with exact spans, whole | {whole} |")
    print(f"| The same in random chunks | {chunked} |")
    print(f"| Sentence boundary cases split exactly | {right} |")
    print(f"| ComVE training sentences read as one scorable statement | {scorable} |")
    print(f"| Chat answers well-formed after dropping 30% of sentences | {intact} |")
    print("\nFaults after drops:", dict(Counter(filter(None, faults))))
    return int(whole.value != 1 or chunked.value != 1 or (right.value or 0) < 0.95)


if __name__ == "__main__":
    sys.exit(main())
