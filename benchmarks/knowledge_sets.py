"""The question sets of the knowledge experiment: dev to report on, train to choose settings on."""

import random
from pathlib import Path

from benchmarks.data import find_set
from veraguard import InputError
from veraguard.errors import summarise
from veraguard.knowledge import Question, read_questions
from veraguard.trainer.data.readers.seen import choices

# These files also hold GPT-3's knowledge.
SETS = {
    "csqa": "knowledge_gpt3.csqa_dev.json",
    "csqa2": "knowledge_gpt3.csqa2_dev.json",
    "numersense": "knowledge_gpt3.numersense_validation.json",
    "qasc": "knowledge_gpt3.qasc_dev.json",
}
_TRAINING = {"csqa": "commonsenseqa", "qasc": "qasc"}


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
    path = find_set(_TRAINING[name], data) / "train.jsonl"
    try:
        items = list(choices(path))
        random.Random(0).shuffle(items)
        return [
            Question(each.question, list(dict.fromkeys(each.options)), each.options[each.answer])
            for each in items[:limit]
        ]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"cannot read the questions in {path}: {summarise(error)}") from error
