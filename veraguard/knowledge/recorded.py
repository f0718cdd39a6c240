"""Knowledge that was generated earlier."""

import os
from collections.abc import Sequence
from pathlib import Path

from veraguard.errors import InputError
from veraguard.knowledge.files import read_records
from veraguard.knowledge.questions import Question


class RecordedGenerator:
    """Reads a GKP or Rainier file, or a table of questions with a `knowledge` column."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._knowledge: dict[tuple[str, ...], list[str]] = {}
        for question, knowledge in read_records(self._path):
            if knowledge is not None:
                self._knowledge.setdefault(_key(question), []).extend(knowledge)
        if not self._knowledge:
            raise InputError(f"{path} has no 'knowledge' column or key; name a generator")

    def identity(self) -> None:
        return None

    def generate(self, questions: Sequence[Question]) -> list[list[str]]:
        for question in questions:
            if _key(question) not in self._knowledge:
                raise InputError(
                    f"{self._path} has no knowledge for {question.text[:80]!r} with its options"
                )
        return [self._knowledge[_key(question)] for question in questions]


def _key(question: Question) -> tuple[str, ...]:
    options = sorted(map(str.casefold, question.options))
    return (question.text.casefold(), question.context.casefold(), *options)
