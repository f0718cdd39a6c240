"""The yes/no questions of Varshney et al. (2023) as statements under two opposite contexts."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs import read_rows
from veraguard.errors import InputError
from veraguard.trainer.data.english import words
from veraguard.trainer.data.english.questions import affirm
from veraguard.trainer.data.english.surface import normalise, split_last_sentence, tidy

_COLUMNS = [
    "Common Assumption",
    "Context",
    "Context_Breaking",
    "Question",
    "Answer_context",
    "Answer_breaking",
]
# The scenario often runs into its question with only a comma: "It is late, will he sleep?"
_SCENARIO = re.compile(rf"(.*[.,;!?]) *(?=(?:{'|'.join(sorted(words.AUXILIARIES))}) )", re.I)


@dataclass(frozen=True)
class Item:
    """`statement` is true under exactly one of the two contexts. It is None if no rule made one."""

    assumption: str
    keeping: str
    breaking: str
    statement: str | None
    true_when_kept: bool


def read_items(folder: Path) -> list[Item]:
    path, items = folder / "Data_Binary.csv", []
    for row in read_rows(path, _COLUMNS):
        assumption, keeping, breaking, question, *answers = (row[name] for name in _COLUMNS)
        answers = [answer.strip().lower() for answer in answers]
        if sorted(answers) != ["no", "yes"]:
            raise InputError(f"{path}, line {row.line}: one answer must be Yes and the other No.")
        scenario, statement = as_statement(question)
        items.append(
            Item(
                assumption=normalise(assumption),
                keeping=f"{normalise(keeping)} {scenario}".strip(),
                breaking=f"{normalise(breaking)} {scenario}".strip(),
                statement=statement,
                true_when_kept=answers[0] == "yes",
            )
        )
    return items


def as_statement(text: str) -> tuple[str, str | None]:
    """The scenario that precedes a question, and the statement that "yes" makes of the question."""
    text = tidy(text)
    scenario = found[1] if (found := _SCENARIO.match(text)) else ""
    earlier, last = split_last_sentence(scenario)
    opener = words.bare(last.partition(" ")[0])
    is_lead_in = opener in words.SUBORDINATORS | words.PREPOSITIONS and last.count(",") == 1
    if is_lead_in and last.endswith(","):
        scenario = earlier  # "If it rains," belongs to the question.
    question = text[len(scenario) :].strip(" ?.!")
    statement = affirm(question)
    return normalise(scenario), normalise(
        statement
    ) if statement and statement != question else None


def split_by_assumption(items: Iterable[Item]) -> dict[str, list[list[Item]]]:
    """A third of the assumptions for tuning and the rest for reporting, each in a fixed order."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(item.assumption, []).append(item)
    ordered = [groups[name] for name in sorted(groups, key=_shuffling_key)]
    third = len(ordered) // 3
    return {"tuning": ordered[:third], "reporting": ordered[third:]}


def _shuffling_key(assumption: str) -> bytes:
    return hashlib.sha256(re.sub(r"\W", "", assumption).lower().encode()).digest()
