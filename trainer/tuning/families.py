"""Finds the rows that belong together, and holds some out without parting them."""

import random
import re
from collections import Counter
from collections.abc import Sequence

from veraguard.trainer.tuning.rows import Item

HELD_OUT_SHARE = 0.35
_FEWEST_WORDS_ALONE = 3


def fingerprint(text: str, context: str | None) -> str:
    """Equal for two copies of a text. One as short as "Yes." is the same only in its context."""
    words = _words(text)
    return words if words.count(" ") >= _FEWEST_WORDS_ALONE - 1 else f"{words}|{_words(context)}"


def find_families(items: Sequence[Item]) -> list[int]:
    """A number for each item, shared by those with the same row, group, question or text."""
    questions = [_question(item) for item in items]
    # What most rows share is a standing instruction, and does not tell one row from another.
    common = {text for text, count in Counter(questions).items() if count > len(items) / 2}
    parents = list(range(len(items)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first: dict[tuple[str, object], int] = {}
    for index, (item, question) in enumerate(zip(items, questions, strict=True)):
        links = {
            "line": item.line,
            "group": item.group,
            "question": "" if question in common else question,
            "text": fingerprint(item.text, question),
        }
        for link in links.items():
            if link[1]:
                parents[root(index)] = root(first.setdefault(link, index))
    return [root(index) for index in range(len(items))]


def hold_out(items: Sequence[Item], families: Sequence[int]) -> set[int]:
    """Families with about a third of the errors and of the correct rows; always the same ones."""
    sizes = Counter(families)
    with_errors = {family for item, family in zip(items, families, strict=True) if item.errors}
    held: set[int] = set()
    for kind in (with_errors, set(sizes) - with_errors):
        total, taken = sum(sizes[family] for family in kind), 0
        for family in random.Random(0).sample(sorted(kind), len(kind)):
            if taken < HELD_OUT_SHARE * total and taken + sizes[family] <= total / 2:
                held.add(family)
                taken += sizes[family]
    return held


def _question(item: Item) -> str:
    said = (text for speaker, text in reversed(item.context.turns) if speaker == "user")
    return _words(next(said, None))


def _words(text: str | None) -> str:
    return " ".join(re.findall(r"\w+", (text or "").casefold()))
