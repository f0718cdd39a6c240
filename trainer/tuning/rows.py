"""Reads a user's labelled sentences, answers or pairs."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from veraguard.arguments import as_text
from veraguard.errors import InputError
from veraguard.pipeline.conversation import Conversation, as_conversation
from veraguard.tables import BadRow, Row, Table
from veraguard.trainer.tuning.labels import Labels, as_word, label_columns, read_labels

MAX_PROBLEMS_SHOWN = 5

_TEXTS = ("statement", "sentence", "text", "answer", "response", "output", "claim")
_PAIRS = (("true", "false"), ("correct", "wrong"), ("correct", "incorrect"))
_CONTEXTS = ("messages", "context", "prompt", "input", "query", "question")


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Item:
    """One labelled text. An error that is not marked more closely spans all of it."""

    line: int
    text: str
    context: Conversation
    errors: tuple[Span, ...] = ()
    doubtful: tuple[Span, ...] = ()
    group: str = ""

    @property
    def is_correct(self) -> bool:
        return not self.errors and not self.doubtful


@dataclass(frozen=True)
class Layout:
    """What the user has said about the file. The rest comes from the names of its columns."""

    column: str | None = None
    label_column: str | None = None
    context_column: str | None = None
    error_labels: Sequence[str] = ()
    correct_labels: Sequence[str] = ()


@dataclass(frozen=True)
class Labelled:
    """A file's items. `reading` tells the user how its columns were understood."""

    items: list[Item]
    unlabelled: int
    reading: str
    labels: Labels | None
    has_spans: bool


def read_labelled(path: Path, layout: Layout) -> Labelled:
    """Raises `InputError` with the lines of any bad rows, or if the file has one label only."""
    wanted: list[Sequence[str]] = [*([name] for name in _TEXTS), *_PAIRS]
    with Table(path, *([[layout.column]] if layout.column else wanted)) as table:
        found = list(table)
    rows = [each for each in found if isinstance(each, Row)]
    problems = [(each.line, each.problem) for each in found if isinstance(each, BadRow)]
    if not rows:
        _refuse(path, problems)
        raise InputError(f"{path} has no rows.")
    try:
        reader = _Reader(rows, layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    items: list[Item] = []
    unlabelled = 0
    for row in rows:
        try:
            own = list(reader.items(row))
        except InputError as error:
            problems.append((row.line, str(error)))
        else:
            items += own
            unlabelled += not own
    _refuse(path, problems)
    if not (any(each.errors for each in items) and any(each.is_correct for each in items)):
        lacking = "correct text" if any(each.errors for each in items) else "errors"
        fix = "add --correct-label ''" if reader.labels else "write [] as their errors"
        has_blanks = unlabelled and (reader.labels or reader.has_spans)
        blanks = f" {unlabelled:,} rows have no label; if those are correct, {fix}."
        raise InputError(
            f"{path} has no {lacking}, and tuning needs both errors and correct text. "
            f"{reader.describe()}{blanks if has_blanks else ''}"
        )
    return Labelled(items, unlabelled, reader.describe(), reader.labels, reader.has_spans)


class _Reader:
    def __init__(self, rows: Sequence[Row], layout: Layout) -> None:
        names = list({as_word(name): name for row in rows for name in row.values}.values())
        self._contexts = _chosen(names, layout.context_column) or _among(names, _CONTEXTS)
        texts = _chosen(names, layout.column) or _among(names, _TEXTS)
        texts = [name for name in texts if name not in self._contexts]
        texts = [name for name in texts if name not in _chosen(names, layout.label_column)]
        pairs = (pair for each in _PAIRS if len(pair := _among(names, each)) == 2)
        self._texts = texts or next(pairs, [])
        if len(texts) > 1 or not self._texts:
            raise InputError(f"name the column to check with --column: one of {_listed(names)}.")
        self._contexts = [name for name in self._contexts if name not in self._texts]
        self.has_spans = bool(texts) and any(_is_list(row.get("errors")) for row in rows)
        self.labels: Labels | None = None
        others = [name for name in names if not (self.has_spans and as_word(name) == "errors")]
        labels = (_chosen(names, layout.label_column) or label_columns(others)) if texts else []
        if len(labels) == 1:
            cells = [row.get(labels[0]) for row in rows]
            self.labels = read_labels(labels[0], cells, layout.error_labels, layout.correct_labels)
        elif labels or (texts and not self.has_spans):
            raise InputError(
                f"name the column of labels with --label-column: one of {_listed(names)}."
            )

    def describe(self) -> str:
        if len(self._texts) == 2:
            parts = ["The column {!r} holds correct text, and {!r} errors".format(*self._texts)]
        else:
            parts = [f"The text is in the column {self._texts[0]!r}"]
        parts += [f"its context is in {_listed(self._contexts)}"] if self._contexts else []
        parts += ["'errors' marks where it is wrong"] if self.has_spans else []
        parts += [str(self.labels)] if self.labels else []
        return "; ".join(parts) + "."

    def items(self, row: Row) -> Iterator[Item]:
        """None for a row without a label, and two for a pair."""
        context, group = self._context(row), as_word(row.get("group"))
        if len(self._texts) == 2:
            for name, is_error in zip(self._texts, (False, True), strict=True):
                if text := _text(row, name).strip():
                    whole = (Span(0, len(text)),) if is_error else ()
                    yield Item(row.line, text, context, whole, group=group)
            return
        label = self._label(row)
        marks = row.get("errors") if self.has_spans else None
        if label is None and not as_word(marks):
            return
        text = _text(row, self._texts[0])
        if not text.strip():
            raise InputError(f"{self._texts[0]!r} is empty")
        errors = _spans(marks, text)
        doubtful = _spans(row.get("doubtful"), text) if self.has_spans else ()
        if errors and label is False:
            raise InputError("the row is labelled correct, but has error spans")
        if not errors and not doubtful:  # Spans count from the text as it was written.
            text = text.strip()
        if label and not errors:
            errors = (Span(0, len(text)),)
        yield Item(row.line, text, context, errors, doubtful, group)

    def _label(self, row: Row) -> bool | None:
        if self.labels is None:
            return None
        word = as_word(row.get(self.labels.column))
        if word and word not in self.labels.is_error:
            raise InputError(f"the label {word!r:.40} needs --error-label or --correct-label")
        return self.labels.is_error.get(word)

    def _context(self, row: Row) -> Conversation:
        """Lists of messages come first, and then the plain cells as one message from the user."""
        messages, said = [], []
        for name in self._contexts:
            cell = _decoded(row.get(name))
            if isinstance(cell, list) and all(isinstance(each, dict) for each in cell):
                messages += cell
            else:
                said.append(_text(row, name).strip())
        return as_conversation([*messages, ("user", "\n\n".join(said))])


def _refuse(path: Path, problems: list[tuple[int, str]]) -> None:
    if problems:
        shown = [f"line {line}: {text}" for line, text in sorted(problems)[:MAX_PROBLEMS_SHOWN]]
        if hidden := len(problems) - len(shown):
            shown.append(f"and {hidden:,} more bad rows")
        raise InputError(f"{path}, {'; '.join(shown)}.")


def _among(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    return [name for each in wanted for name in names if as_word(name) == as_word(each)]


def _chosen(names: Sequence[str], name: str | None) -> list[str]:
    found = [] if name is None else _among(names, [name])
    if name is not None and not found:
        raise InputError(f"there is no column {name!r}, only {_listed(names)}.")
    return found


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:80]) for name in names[:30])


def _text(row: Row, name: str) -> str:
    cell = row.get(name)
    # A JSON answer such as 42 is text to the guard.
    return "" if cell is None else as_text(str(cell) if type(cell) in (int, float) else cell, name)


def _decoded(cell: Any) -> Any:
    """A CSV cell can only hold a list as JSON text."""
    if isinstance(cell, str) and _is_list(cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _is_list(cell: object) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and cell.lstrip().startswith("["))


def _spans(cell: object, text: str) -> tuple[Span, ...]:
    marks = _decoded(cell) if as_word(cell) else []
    if not isinstance(marks, list):
        raise InputError(f"{cell!r:.40} is not a JSON list of spans")
    return tuple(dict.fromkeys(_span(mark, text) for mark in marks))


def _is_offset(value: object) -> bool:
    return re.fullmatch(r"[0-9]{1,9}(\.0+)?", str(value)) is not None


def _span(mark: object, text: str) -> Span:
    match mark:
        case {"start": first, "end": last} | [first, last] if _is_offset(first) and _is_offset(
            last
        ):
            start, end = int(float(str(first))), int(float(str(last)))
            if not 0 <= start < end <= len(text):
                raise InputError(
                    f"the span {start} to {end} is not within the text's {len(text)} characters"
                )
            return Span(start, end)
        case str(words) | {"text": str(words)} if words.strip():
            if (count := text.count(words)) != 1:
                raise InputError(f"{words!r:.40} must be in the text once, not {count} times")
            return Span(text.index(words), text.index(words) + len(words))
    raise InputError(f"a span needs a start and an end, or the wrong words; got {mark!r:.40}")
