"""The question sets of the knowledge experiment: dev to report on, train to choose settings on."""

import json
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.data import find_set
from veraguard import InputError
from veraguard.errors import summarise
from veraguard.knowledge import Question, read_questions

# These files also hold GPT-3's knowledge.
SETS = {
    "csqa": "knowledge_gpt3.csqa_dev.json",
    "csqa2": "knowledge_gpt3.csqa2_dev.json",
    "numersense": "knowledge_gpt3.numersense_validation.json",
    "qasc": "knowledge_gpt3.qasc_dev.json",
}


def dev_file(name: str, data: Path | None) -> Path:
    return find_set("gkp", data) / SETS[name]


def sample(path: Path, limit: int | None) -> list[Question]:
    """A larger sample begins with the smaller one, and so reuses its cached work."""
    questions = read_questions(path)
    if any(question.answer is None for question in questions):
        raise InputError(f"{path} has questions without an answer, so accuracy cannot be measured")
    random.Random(0).shuffle(questions)
    return questions[:limit]


def training_sample(name: str, data: Path | None, limit: int | None) -> list[Question]:
    if name not in _TRAINING:
        raise InputError(f"only {' and '.join(_TRAINING)} have training questions here")
    folder, read = _TRAINING[name]
    path = find_set(folder, data) / "train.jsonl"
    try:
        lines = [line for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
        random.Random(0).shuffle(lines)
        return list(map(read, lines[:limit]))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"cannot read the questions in {path}: {summarise(error)}") from error


def _commonsenseqa(line: str) -> Question:
    row = json.loads(line)
    options = {each["label"]: each["text"] for each in row["question"]["choices"]}
    distinct = list(dict.fromkeys(options.values()))
    return Question(row["question"]["stem"], distinct, options[row["answerKey"]])


def _qasc(line: str) -> Question:
    row = json.loads(line)
    options = [row[f"choice{number}"] for number in range(8)]
    return Question(row["context"], list(dict.fromkeys(options)), options[row["label"]])


_TRAINING: dict[str, tuple[str, Callable[[str], Question]]] = {
    "csqa": ("commonsenseqa", _commonsenseqa),
    "qasc": ("qasc", _qasc),
}
