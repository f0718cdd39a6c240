"""The question-answering sets that Vera trains on."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from veraguard.trainer.data.groups import read_groups
from veraguard.trainer.data.items import Item, statement_item
from veraguard.trainer.data.readers.files import (
    Record,
    beside,
    fields,
    lines,
    quoted_fields,
    records,
)

_LETTERED = re.compile(r"\s*\([A-H]\)\s*")


def _numbered(record: Record, prefix: str) -> tuple[str, ...]:
    return tuple(record[key] for key in sorted(record) if re.fullmatch(rf"{prefix}\w", key))


def choices(path: Path) -> Iterator[Item]:
    """AI2's layout of stem, choices and answerKey, and the other layouts of ARC and QASC."""
    requested = set()
    for record in records(path):
        if "doc" in record:
            doc = record["doc"]
            if doc["id"] not in requested:
                question = doc["query"].removeprefix("Question:").removesuffix("Answer:")
                yield Item(question, tuple(doc["choices"]), doc["gold"])
            requested.add(doc["id"])
        elif "instruction" in record:
            body = record["instruction"].partition(": ")[2].partition("Answer format:")[0]
            question, *options = re.split(r"\s*Answer\d: ", body.strip())
            yield Item(question, tuple(options), int(record["answer"][-1]) - 1)
        elif "choice0" in record:
            yield Item(record["context"], _numbered(record, "choice"), record["label"])
        elif "output" in record:
            options = record["options"]
            yield Item(record["input"], tuple(options), options.index(record["output"]))
        else:
            listed = record["question"]["choices"]
            answer = [choice["label"] for choice in listed].index(record["answerKey"])
            yield Item(record["question"]["stem"], tuple(c["text"] for c in listed), answer)


def ai2_science(path: Path) -> Iterator[Item]:
    if path.suffix != ".tsv":
        yield from choices(path)
        return
    for text, answer in fields(path):
        question, _, listed = text.partition("\\n")
        options = [option.strip() for option in _LETTERED.split(listed)[1:]]
        yield Item(question, tuple(options), options.index(answer.strip()))


def com2sense(path: Path) -> Iterator[Item]:
    by_id = {record["id"]: record for record in records(path)}
    twins = json.loads(beside(path, "-pairs.json").read_text(encoding="utf-8-sig"))
    for key, record in by_id.items():
        if record["label"] == "True" and (twin := by_id.get(twins.get(key))):
            yield Item("", (record["sent"], twin["sent"]), 0, "statement")


def comve(path: Path) -> Iterator[Item]:
    nonsense = {key: int(index) for key, index in quoted_fields(beside(path, "-labels.csv"))}
    for key, first, second in quoted_fields(path):
        if key != "id":
            yield Item("", (first, second), 1 - nonsense[key], "statement")


def csqa2(path: Path) -> Iterator[Item]:
    for record in records(path):
        yield Item(record["question"], ("yes",), 0 if record["answer"] == "yes" else None, "yes_no")


def cycic(path: Path) -> Iterator[Item]:
    for record, label in zip(records(path), records(beside(path, "-labels.jsonl")), strict=True):
        if record["questionType"] != "true/false":
            options = _numbered(record, "answer_option")
            yield Item(record["question"], options, label["correct_answer"])


def piqa(path: Path) -> Iterator[Item]:
    for record, label in zip(records(path), lines(beside(path, "-labels.lst")), strict=True):
        yield Item(record["goal"], _numbered(record, "sol"), int(label), "goal")


def quarel(path: Path) -> Iterator[Item]:
    for record in records(path):
        question, first, second = _LETTERED.split(record["question"], maxsplit=2)
        letter = record.get("gold_label") or record.get("answer") or ""
        answer = (
            record["answer_index"] if "answer_index" in record else "ab".index(letter.lower()[1])
        )
        yield Item(question, (re.sub(r",? or( the| an?)?$", "", first), second), answer)


def sciq(path: Path) -> Iterator[Item]:
    for record in records(path):
        if "correct_answer" in record:
            options = (record["correct_answer"], *_numbered(record, "distractor"))
            yield Item(record["question"], options, 0)
        else:
            yield Item(record["question"], _numbered(record, "option"), record["answer_index"] - 1)


def socialiqa(path: Path) -> Iterator[Item]:
    for record, label in zip(records(path), lines(beside(path, "-labels.lst")), strict=True):
        options, story = _numbered(record, "answer"), record["context"]
        yield Item(record["question"], options, int(label) - 1, "social", story, family=story)


def winogrande(path: Path) -> Iterator[Item]:
    for record in records(path):
        twins, answer = record["qID"].rpartition("-")[0], int(record["answer"]) - 1
        yield Item(record["sentence"], _numbered(record, "option"), answer, family=twins)


def grouped(path: Path) -> Iterator[Item]:
    """Sets whose raw layout is not published: any file that `read_groups` takes."""
    for group in read_groups(path):
        if len(group.statements) == 1:
            yield statement_item(group.statements[0], bool(group.golds))
        else:
            yield Item("", group.statements, 0 if group.golds else None, "statement")
