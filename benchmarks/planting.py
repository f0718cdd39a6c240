"""Ordinary chat answers, and copies of them with one nonsensical sentence put in."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from benchmarks.data import data_root, find_set
from veraguard.errors import InputError, summarise
from veraguard.text import split
from veraguard.trainer.data.build import Build
from veraguard.trainer.data.groups import read_groups

Prompts = Literal["even", "odd"]

_COPIES_OF_AN_ANSWER = 3


class Answer(NamedTuple):
    prompt: int
    text: str
    question: str | None = None


class Planted(NamedTuple):
    """A copy of an answer in which `text[start:end]` is nonsense."""

    answer: Answer
    text: str
    start: int
    end: int


def read_answers(data: Path | None, prompts: Prompts) -> list[Answer]:
    """Every model's answers to half of the prompts, in a seeded order."""
    folder = find_set("chat_answers", data)
    answers = []
    for file in sorted(folder.glob("*.json")):
        try:
            records = json.loads(file.read_text(encoding="utf-8-sig"))
            own = [Answer(i, r["output"], r.get("instruction")) for i, r in enumerate(records)]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f'{file} is not a JSON list of objects with an "output": {summarise(error)}'
            ) from error
        answers += own[prompts == "odd" :: 2]
    if not answers:
        raise InputError(f"{folder} has no answers to {prompts} prompts")
    random.Random(0).shuffle(answers)
    return answers


def read_nonsense(data: Path | None, prompts: Prompts) -> list[str]:
    """ComVE's false sentences, in a seeded order. Tuning, on even prompts, never sees dev."""
    with TemporaryDirectory() as built:
        Build(data_root(data), Path(built)).run(["comve"])
        file = Path(built, "comve", "dev.jsonl" if prompts == "odd" else "holdout.jsonl")
        nonsense = sorted({text for group in read_groups(file) for text in group.distractors})
    random.Random(0).shuffle(nonsense)
    return nonsense


def plant_all(answers: Sequence[Answer], nonsense: Sequence[str]) -> list[Planted]:
    """A few copies of each answer, for as long as there is nonsense that has not been used."""
    rng = random.Random(0)
    hosts = (answer for answer in answers for _ in range(_COPIES_OF_AN_ANSWER))
    return [plant(host, sentence, rng) for host, sentence in zip(hosts, nonsense, strict=False)]


def plant(answer: Answer, nonsense: str, rng: random.Random) -> Planted:
    """Put it after a random sentence, or ahead of an answer that has none."""
    sentence, text = _as_sentence(nonsense), answer.text
    ends = [s.end for s in split(text) if s.reason is None and s.text.endswith((".", "!"))]
    if not ends:
        return Planted(answer, f"{sentence}\n\n{text}", 0, len(sentence))
    end = rng.choice(ends)
    return Planted(answer, f"{text[:end]} {sentence}{text[end:]}", end + 1, end + 1 + len(sentence))


def _as_sentence(text: str) -> str:
    """With the capital and the full stop that a chat model would give it, and ComVE may not."""
    text = text.strip().lower() if text.isupper() else text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")
