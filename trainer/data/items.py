"""What readers yield, before conversion to statement groups."""

import re
import zlib
from dataclasses import dataclass
from typing import Literal

Form = Literal["question", "statement", "yes_no", "goal", "social"]

SUBJECT = "\0"
_NAMES = ("Alex", "Sam", "Jordan", "Taylor", "Casey", "Morgan", "Riley", "Jamie", "Robin", "Lee")


@dataclass(frozen=True)
class Item:
    """A question with its options. `answer` indexes the true one; None if none is true.

    The form "statement" has only options, and "yes_no" has the one option "yes". Items with
    the same `family` (by default, the same question) stay on one side of the holdout split.
    `context` opens each statement, whereas `premise` stays apart as the group's context.
    """

    question: str
    options: tuple[str, ...]
    answer: int | None
    form: Form = "question"
    context: str = ""
    family: str = ""
    premise: str | None = None


@dataclass(frozen=True)
class Entry:
    """A true entry of a knowledge base: `frame` with `subject` in the place of `SUBJECT`.

    Subjects of one `kind` can replace each other without breaking the grammar.
    """

    subject: str
    frame: str
    kind: str
    family: str

    def statement(self, subject: str | None = None) -> str:
        """The entry in words, with its own or another subject. PersonX and PersonY get names."""
        text = self.frame.replace(SUBJECT, subject or self.subject)
        if "Person" not in text:
            return text
        first = zlib.crc32(self.frame.encode())
        return re.sub(
            r"Person([XYZ])",
            lambda person: _NAMES[(first + 3 * "XYZ".index(person[1])) % len(_NAMES)],
            text,
        )


def statement_item(statement: str, label: bool, family: str = "") -> Item:
    return Item("", (statement,), 0 if label else None, "statement", family=family)
