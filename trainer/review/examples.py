"""From a recipe's sources to labelled claims."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from veraguard.disk_cache import key_of
from veraguard.errors import InputError
from veraguard.trainer.data.groups import read_groups
from veraguard.trainer.review.recipe import Source
from veraguard.verifiers.claims import Claim


class Example(NamedTuple):
    claim: Claim
    is_true: bool
    weight: float


def read_examples(source: Source, built: Path | None) -> Iterator[Example]:
    """Each group's true statement, and its first false one."""
    if source.file is None and built is None:
        raise InputError("this recipe uses built sets: give --groups, from `veraguard data`")
    path = source.file or Path(built or "", source.set or "", "train.jsonl")
    # In this order, a larger sample holds every smaller one, whose states are already known.
    groups = sorted(read_groups(path), key=lambda group: key_of([group.context, group.statements]))
    for group in groups[: source.groups]:
        for is_true, statements in ((True, group.golds), (False, group.distractors[:1])):
            for text in statements:
                yield Example(Claim(text, group.context), is_true, source.weight)
