"""Reads a recipe's labelled sentences, and holds some out."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veraguard.errors import InputError, summarise
from veraguard.text import split
from veraguard.trainer.data.groups import Group, read_groups
from veraguard.trainer.scope.recipe import Borrowed, Recipe

_HEADER = re.compile(r"#\s+(\w+)|#(\w+)")


class Example(NamedTuple):
    text: str
    label: str
    true: bool | None = None  # never trained on; it shows whether scope depends on truth


class Corpus(NamedTuple):
    training: list[Example]
    held_out: list[Example]


def read_corpus(recipe: Recipe, groups: Path | None) -> Corpus:
    """Each section and table gives up its last rows, so that neighbouring twins stay together."""
    sections = [
        section
        for file in _files(recipe.sentences)
        for section in read_sections(file, recipe.labels)
    ]
    for borrowed in recipe.borrowed:
        if borrowed.sets and groups is None:
            raise InputError(
                f"the recipe trains on {borrowed.sets[0]}: name the built sets with --groups"
            )
        built = [groups / name / "train.jsonl" for name in borrowed.sets if groups]
        sections += [_borrow(read_groups(file), borrowed) for file in (*borrowed.files, *built)]
    training, held_out = [], []
    for section in sections:
        cut = len(section) - round(len(section) * recipe.holdout)
        training += section[:cut]
        held_out += section[cut:]
    if unused := set(recipe.labels) - {example.label for example in training}:
        raise InputError(f"no training sentence has the label {', '.join(sorted(unused))}")
    seen = {_words(example.text) for example in training}
    return Corpus(training, [each for each in held_out if _words(each.text) not in seen])


def read_sections(path: Path, labels: Collection[str]) -> list[list[Example]]:
    """A file with one sentence a line, in sections that are headed `# label`."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {summarise(error)}") from error
    known = {label.casefold(): label for label in labels}
    sections: list[list[Example]] = []
    label = None
    for number, line in enumerate(map(str.strip, lines), 1):
        header = _HEADER.fullmatch(line)
        # "#Monday" is a hashtag, but "#advice" is a header that lost its space.
        if header and (header[1] or header[2].casefold() in known):
            label = known.get(header[header.lastindex or 0].casefold())
            if label is None:
                raise InputError(f"{path}, line {number}: {line!r} is none of {', '.join(labels)}")
            sections.append([])
        elif line and label is None:
            raise InputError(f"{path}, line {number}: a header such as '# claim' must come first")
        elif line and label is not None:
            sections[-1].append(Example(line, label))
    return sections


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from sorted(path.glob("*.[tT][xX][tT]")) if path.is_dir() else [path]


def _borrow(groups: Iterable[Group], borrowed: Borrowed) -> list[Example]:
    """Sentences from all through a table. A pair differs by a word or two, so it gives one."""
    if borrowed.part == "statements":
        pairs = (group for group in groups if group.golds and group.distractors)
        found = [
            Example(group.statements[index % 2], borrowed.label, index % 2 == 0)
            for index, group in enumerate(pairs)
        ]
    else:
        reason = "question" if borrowed.part == "questions" else None
        segments = (segment for group in groups for segment in split(group.context or ""))
        texts = dict.fromkeys(each.plain for each in segments if each.reason == reason)
        found = [Example(text, borrowed.label) for text in texts]
    picked = np.linspace(0, len(found), min(borrowed.each, len(found)), endpoint=False)
    return [found[int(index)] for index in picked]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
