"""Puts checked text back where it was, with its blocks, citations and parsed object in step."""

import operator
from bisect import bisect_right
from collections.abc import Iterable
from functools import reduce
from typing import Any

from pydantic import TypeAdapter

from veraguard.errors import ImplausibleError
from veraguard.formats.content import Json, is_changed, object_in, objects_in, text_of
from veraguard.pipeline.report import Report, Statement

# Where the clients keep the object that they parsed from a JSON answer.
PARSED = ("parsed", "parsed_output")

# Room for what a drop can add before a kept statement: a bullet, or reopened emphasis.
_ADDED_MARKUP = 16


class Offsets:
    """Maps positions in a text to positions in what is left of it, keeping their order."""

    def __init__(self) -> None:
        self.read_to = 0  # the end of the last kept statement, in the source
        self._starts, self._targets, self._ends = [0], [0], [0]
        self._length = 0

    @classmethod
    def of(cls, report: Report) -> "Offsets":
        offsets = cls()
        offsets.add(report.statements, report.text)
        offsets.close(len(report.source))
        return offsets

    def add(self, statements: Iterable[Statement], text: str) -> None:
        """Take the next statements, and the text that was released for them."""
        for statement in statements:
            start = self._ends[-1] - self._length
            limit = max(start + statement.end - self.read_to + _ADDED_MARKUP, 0)
            found = -1 if statement.dropped else text.find(statement.text, max(start, 0), limit)
            if found >= 0:
                self._mark(statement.start, self._length + found, len(statement.text))
        self._length += len(text)

    def close(self, source_length: int) -> None:
        self._mark(source_length, self._length, 0)

    def move(self, index: int) -> int:
        if index <= 0:
            return 0
        at = bisect_right(self._starts, index) - 1
        shift = self._targets[at] - self._starts[at]
        is_last = at + 1 == len(self._starts)
        gap_is_kept = not is_last and self._targets[at + 1] - self._starts[at + 1] == shift
        return index + shift if gap_is_kept else min(index + shift, self._ends[at])

    def _mark(self, start: int, target: int, length: int) -> None:
        self._starts.append(start)
        self._targets.append(target)
        self._ends.append(target + length)
        self.read_to = start + length


def replace_text(old: Json, new: Json, key: str, report: Report) -> None:
    """Write the checked form of `old[key]` into `new`, which is a redacted copy of `old`.

    Raises `ImplausibleError` if what is left does not fit the schema that it was parsed into.
    """
    offsets = Offsets.of(report)
    if isinstance(old[key], list):
        new[key] = _blocks(old[key], new[key], report, offsets)
    elif old[key]:
        new[key] = report.text
    if is_changed(report):
        _follow_text(old, new, report.text, report, offsets, 0)
        if key == "transcript" and new.get("data"):
            new["data"] = ""  # speech cannot be cut where its transcript was


def _blocks(old: list[Any], new: list[Any], report: Report, offsets: Offsets) -> list[Any] | str:
    """What is kept stays in its block. APIs refuse blank blocks and an empty list, so those go."""
    blocks, start, written = [], 0, 0
    for before, block in zip(old, new, strict=True):
        source = text_of([before])
        text = report.text[written : offsets.move(start + len(source))]
        if not source:
            blocks.append(block)
        elif text.strip() or text == source:
            written += len(text)
            if isinstance(block, dict):
                _follow_text(before, block, text, report, offsets, start)
            blocks.append({**block, "text": text} if isinstance(block, dict) else text)
        start += len(source)
    return blocks if blocks or not old else ""


def _follow_text(
    old: Json, new: Json, text: str, report: Report, offsets: Offsets, origin: int
) -> None:
    if new.get("annotations"):
        new["annotations"] = move_annotations(objects_in(new, "annotations"), offsets, origin)
    for key in PARSED:
        if old.get(key) is not None:
            new[key] = parse_like(old[key], text, report)


def move_annotations(annotations: list[Json], offsets: Offsets, origin: int = 0) -> list[Json]:
    """Point citations at where their text is now. Those of dropped text go with it."""
    kept = []
    for annotation in annotations:
        span = object_in(annotation, "url_citation") or annotation
        keys = [key for key in ("start_index", "end_index") if isinstance(span.get(key), int)]
        moved = {key: offsets.move(origin + span[key]) - offsets.move(origin) for key in keys}
        if len(set(moved.values())) == len({span[key] for key in keys}):
            moved = {**span, **moved}
            kept.append(moved if span is annotation else {**annotation, "url_citation": moved})
    return kept


def parse_like(parsed: object, text: str, report: Report) -> Any:
    """JSON text as an object of the same type as `parsed`."""
    try:
        return TypeAdapter(_type_of(parsed)).validate_json(text)
    except ValueError:
        # The cause quotes the object's text.
        raise ImplausibleError(report) from None


def _type_of(value: object) -> Any:
    if type(value) not in (list, dict) or not value:
        return type(value)
    items: Any = value.values() if isinstance(value, dict) else value
    item = reduce(operator.or_, dict.fromkeys(map(_type_of, items)))
    container: Any = type(value)
    return container[str, item] if isinstance(value, dict) else container[item]
