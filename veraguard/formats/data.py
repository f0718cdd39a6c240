"""Structured output: the fields of dicts, lists, dataclasses and pydantic models."""

import copy
import dataclasses
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from veraguard.formats.schemas import breaks_object, replaced
from veraguard.pipeline.report import Statement
from veraguard.text.classify import is_short_value

Value = TypeVar("Value")

_ARRAYS = (list, tuple, set, frozenset, deque)
_ID_KEY = re.compile(r"(?:^|_)(?i:u?u?id)s?$|[a-z]I[dD]s?$")


class FieldStatement(Statement):
    """A statement in structured output. `path` has the keys and indexes that lead to its field."""

    path: tuple[Any, ...]


@dataclasses.dataclass(frozen=True)
class DataResult(Generic[Value]):
    """`value` is the data after the action. A statement's span is within its own field."""

    value: Value
    statements: list[FieldStatement]

    @property
    def flagged(self) -> list[FieldStatement]:
        """The implausible statements."""
        return [each for each in self.statements if each.verdict == "implausible"]

    @property
    def ok(self) -> bool:
        """Whether nothing was flagged."""
        return not self.flagged

    @property
    def checked(self) -> int:
        """How many statements were scored."""
        return len(self.statements) - self.unchecked

    @property
    def unchecked(self) -> int:
        """How many statements were passed over."""
        return sum(each.verdict == "unchecked" for each in self.statements)


def fields_of(value: object) -> dict[Any, Any] | None:
    """A container's items by key, name or index. None for any other value."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, BaseModel):
        names = [*type(value).model_fields, *(value.model_extra or ())]
        return {name: item for name, item in value if name in names}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return dict(enumerate(value)) if isinstance(value, _ARRAYS) else None


def is_prose(key: object, text: str) -> bool:
    """Whether a field can hold a sentence. Ids, enum members and short labels cannot."""
    # In a script without spaces, one "word" can be a sentence.
    is_label = (text.isascii() or " " in text) and is_short_value(text)
    return not (is_label or isinstance(text, Enum) or _ID_KEY.search(str(key)))


def with_fields(value: Any, changes: dict[Any, Any]) -> Any:
    """A copy of a container with some items replaced. An array loses a string that was emptied.

    Raises `ValueError` if a model's or a dataclass's validation refuses the changes.
    """
    before = fields_of(value) or {}
    fields = before | changes
    if isinstance(value, dict):
        changed = copy.copy(value)
        for key, item in changes.items():
            changed[key] = item
        return changed
    if isinstance(value, Mapping):
        return value.__class__(fields)  # type: ignore[call-arg]
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(fields.values())
    if isinstance(value, tuple) and not all(isinstance(item, str) for item in value):
        return type(value)(fields.values())  # a record, whose items must keep their places
    if isinstance(value, _ARRAYS):
        emptied = {key for key, item in changes.items() if isinstance(item, str) and not item}
        return type(value)(item for key, item in fields.items() if key not in emptied)
    if breaks_object(value, before, changes):
        raise ValueError("what is left does not fit the schema")
    # The fields are set as they are: a validator that transforms one would do so a second time.
    if isinstance(value, BaseModel):
        model = value.model_copy(update=changes)
        for cached in vars(model).keys() - fields.keys():
            del vars(model)[cached]
        return model
    record = copy.copy(value)
    with suppress(Exception):  # not every constructor can be called again
        record = replaced(value, fields)
    for name, item in fields.items():
        object.__setattr__(record, name, item)
    return record
