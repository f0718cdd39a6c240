"""Sentences of people's answers in Dolly, most beside a model-written edit that makes them wrong.

`dolly_edits.tsv` names each sentence by a digest, so that none of Dolly's text is in the package.
A row without an edit is a sentence that a model read and found sound.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from veraguard.text import split
from veraguard.trainer.data.items import Item
from veraguard.trainer.data.readers.files import fields, records

EDITS = Path(__file__).parents[1] / "dolly_edits.tsv"


def digest(question: str, sentence: str) -> str:
    return hashlib.sha256(f"{question}\n{sentence}".encode()).hexdigest()[:10]


def dolly(path: Path) -> Iterator[Item]:
    edits = {name: edit for name, *edit in fields(EDITS)}
    for record in records(path):
        question = " ".join(record["instruction"].split())
        for sentence in (segment.plain for segment in split(record["response"])):
            edit = edits.pop(digest(question, sentence), None)
            if edit is not None:
                wrong = [sentence.replace(edit[0], edit[1], 1)] if any(edit) else []
                yield Item(
                    "", (sentence, *wrong), 0, "statement", family=question, premise=question
                )
