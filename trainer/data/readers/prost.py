"""PROST comes as templates and word lists, which expand into four-way questions."""

import re
from collections.abc import Iterator
from itertools import permutations, product
from pathlib import Path
from typing import Any

import yaml

from veraguard.trainer.data.english.words import indefinite_article
from veraguard.trainer.data.items import Item

_SLOT = re.compile(r"\{(a:)?([a-z_]+)(\d?)\}")
_QUARTER_TURNS = {"to the right": 1, "around": 2, "to the left": 3}

# A slot is the name of a word list and the digit that tells its uses apart.
Words = dict[tuple[str, str], str]


def prost(path: Path) -> Iterator[Item]:
    if path.name == "lexicons.yml":
        return
    lexicons = _load(path.with_name("lexicons.yml"))
    for config in _load(path)["configs"]:
        choices = list(config["choices"].values())
        for words in _assignments(" ".join([config["context"], *choices]), lexicons):
            options = tuple(_filled(choice, words) for choice in choices)
            answer = _answer(config["expect_fn"], choices, words, lexicons)
            yield Item(
                config["question"], options, answer, context=_filled(config["context"], words)
            )


def _load(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_text(encoding="utf-8-sig"))
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _assignments(template: str, lexicons: dict[str, list[str]]) -> Iterator[Words]:
    """Every way to give the slots distinct words."""
    slots = sorted({(name, digit) for _, name, digit in _SLOT.findall(template)})
    names = [name for name, _ in slots]
    draws = [permutations(lexicons[name], names.count(name)) for name in dict.fromkeys(names)]
    for drawn in product(*draws):
        yield dict(zip(slots, (word for draw in drawn for word in draw), strict=True))


def _filled(template: str, words: Words) -> str:
    def fill(slot: re.Match[str]) -> str:
        word = words[slot[2], slot[3]]
        return f"{indefinite_article(word)} {word}" if slot[1] else word

    return _SLOT.sub(fill, template)


def _answer(rule: str, choices: list[str], words: Words, lexicons: dict[str, list[str]]) -> int:
    if rule.startswith("constant_"):
        return "abcd".index(rule[-1])
    if rule == "turning":
        compass = lexicons["coord"]
        heading = compass.index(words["coord", ""]) + _QUARTER_TURNS[words["turn", ""]]
        return choices.index(compass[heading % 4])
    slots = [_SLOT.findall(choice)[0][1:] for choice in choices]
    if rule == "pick_odd_one_out":
        names = [name for name, _ in slots]
        return [names.count(name) for name in names].index(1)
    ranks = [lexicons[slot[0]].index(words[slot]) for slot in slots]
    ranks = ranks[:2] if "filtered" in rule else ranks
    return ranks.index({"max": max(ranks), "min": min(ranks)}[rule[-3:]])
