"""Reads a recipe's labelled sentences, and holds some out."""

import random
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from veraguard.errors import InputError, summarise
from veraguard.model.scope import CLAIM
from veraguard.trainer.data.groups import Group, read_groups
from veraguard.trainer.scope.recipe import Recipe

_HEADER = re.compile(r"#\s+(\w+)|#(\w+)")
_HELD_OUT_GROUPS = 300


class Example(NamedTuple):
    text: str
    label: str
    source: str = ""
    true: bool | None = None  # never trained on; it shows whether scope depends on truth


@dataclass
class Corpus:
    written: list[Example] = field(default_factory=list)
    sampled: list[tuple[list[Example], int]] = field(default_factory=list)
    held_out: list[Example] = field(default_factory=list)

    def draw(self, rng: random.Random) -> list[Example]:
        """One epoch: every labelled sentence, and a fresh sample of each set of statements."""
        samples = (
            rng.sample(examples, min(size, len(examples))) for examples, size in self.sampled
        )
        return self.written + [example for sample in samples for example in sample]


def read_corpus(recipe: Recipe, groups: Path | None) -> Corpus:
    """Each section and table gives up its last rows, so that neighbouring twins stay together."""
    corpus = Corpus()
    for file in _files(recipe.sentences):
        for section in read_sections(file, recipe.labels):
            cut = len(section) - round(len(section) * recipe.holdout)
            corpus.written += section[:cut]
            corpus.held_out += section[cut:]
    for file in recipe.claims:
        rows = read_groups(file)
        cut = len(rows) - round(len(rows) * recipe.holdout)
        # A row's statements differ by a word or two, so an epoch needs only one for each row.
        corpus.sampled.append((_examples(rows[:cut], CLAIM, file.stem), cut))
        corpus.held_out += _examples(rows[cut:], CLAIM, file.stem)
    for each in recipe.sets:
        if groups is None:
            raise InputError(f"the recipe trains on {each.name}: name the built sets with --groups")
        rows = read_groups(groups / each.name / "train.jsonl")
        corpus.sampled.append((_examples(rows, each.label, each.name), each.per_epoch))
        if (holdout := groups / each.name / "holdout.jsonl").exists():
            rows = read_groups(holdout)[:_HELD_OUT_GROUPS]
            corpus.held_out += _examples(rows, each.label, each.name)

    trained = corpus.written + [example for examples, _ in corpus.sampled for example in examples]
    if unused := set(recipe.labels) - {example.label for example in trained}:
        raise InputError(f"no training sentence has the label {', '.join(sorted(unused))}")
    seen = {_words(example.text) for example in trained}
    corpus.held_out = [each for each in corpus.held_out if _words(each.text) not in seen]
    return corpus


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
            raise InputError(f"{path}, line {number}: a header such as '# {CLAIM}' must come first")
        elif line and label is not None:
            sections[-1].append(Example(line, label, "written"))
    return sections


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from sorted(path.glob("*.[tT][xX][tT]")) if path.is_dir() else [path]


def _examples(groups: Iterable[Group], label: str, source: str) -> list[Example]:
    return [
        Example(text, label, source, true)
        for group in groups
        for text, true in zip(group.statements, group.labels, strict=True)
    ]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
