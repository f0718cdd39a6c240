"""Works out which values of a label column mark an error."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from veraguard.errors import InputError

_NEUTRAL_COLUMNS = ("label", "verdict")
_CORRECT = ("correct", "ok", "okay", "right", "good", "plausible", "valid", "pass", "clean")
_ERROR = ("error", "errors", "wrong", "incorrect", "bad", "implausible", "invalid", "fail")
# What these mean depends on the question that their column asks.
_ANSWERS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_TRUTH_VALUES = ("true", "t", "false", "f")

HOW_TO_STATE = "Name the value that marks an error, as in --error-label {}"

# Stated by the user, read from the file's own words, or assumed until the scores confirm it.
Basis = Literal["stated", "read", "assumed"]


@dataclass(frozen=True)
class Labels:
    """How a column was read. `is_error` has every value in it that is understood."""

    column: str
    is_error: dict[str, bool]
    basis: Basis

    def values(self, *, error: bool) -> list[str]:
        return sorted(word for word, meaning in self.is_error.items() if meaning == error)

    def __str__(self) -> str:
        error, correct = (
            " or ".join(map(repr, self.values(error=each))) or "nothing" for each in (True, False)
        )
        return f"in the column {self.column!r}, {error} marks an error and {correct} correct text"


def as_word(cell: object) -> str:
    word = "" if cell is None else str(cell).strip().casefold()
    return re.sub(r"(?<=^\d)([.,]0+)?(e\+0+)?$", "", word)  # Spreadsheets write 1 as 1.0 or 1,00.


def label_columns(columns: Sequence[str]) -> list[str]:
    """The columns whose names say that they hold the label."""
    neutral = [name for name in columns if as_word(name) in _NEUTRAL_COLUMNS]
    return neutral or [name for name in columns if _yes_is_error(name) is not None]


def read_labels(
    column: str, cells: Iterable[object], errors: Sequence[str], correct: Sequence[str]
) -> Labels:
    """`errors` and `correct` are the values whose meaning the user has stated."""
    stated = {as_word(each): True for each in errors} | {as_word(each): False for each in correct}
    directions = {_ANSWERS[word] == meaning for word, meaning in stated.items() if word in _ANSWERS}
    if len(directions) > 1 or not all(stated[as_word(each)] for each in errors):
        raise InputError("--error-label and --correct-label contradict each other")
    words = set(map(as_word, cells))
    answers = words & set(_ANSWERS)
    basis: Basis = "stated" if directions or words & set(stated) else "read"
    yes_is_error = directions.pop() if directions else _yes_is_error(column)
    if yes_is_error is None and answers:
        if as_word(column) not in _NEUTRAL_COLUMNS:
            raise InputError(
                f"The name of the column {column!r} does not say what {max(answers)!r} means in "
                f"it. {HOW_TO_STATE.format(max(answers))}"
            )
        yes_is_error = False
        basis = "read" if answers <= set(_TRUTH_VALUES) else "assumed"
    known = dict.fromkeys(_CORRECT, False) | dict.fromkeys(_ERROR, True)
    known |= {word: _ANSWERS[word] == yes_is_error for word in answers} | stated
    return Labels(column, {word: known[word] for word in words if word in known}, basis)


def _yes_is_error(column: str) -> bool | None:
    """What "yes" means under a name such as "has_error" or "Correct?", if the name tells."""
    name = re.sub(r"^(?:is|has)[ _-]?|\?$", "", as_word(column))
    if name in (*_ERROR, "false"):
        return True
    return False if name in (*_CORRECT, "true") else None
