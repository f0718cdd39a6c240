"""The one reader of users' tables: CSV and its dialects, and JSON lines.

    with Table(path, ["statement", "label"]) as table:
        for row in table:
            print(row.line, row.problem if isinstance(row, BadRow) else row["statement"])

Rows are streamed. A fault in one row is a `BadRow`; a fault in the file is an `InputError`.
"""

import csv
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

from veraguard.errors import InputError
from veraguard.headers import SEPARATORS, find_header, is_header_of, split_line

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
MAX_TITLE_LINES = 100
MAX_ROW_CHARS = 10_000_000

_TITLE_CHARS = 10_000
_NAMES_SHOWN = 30
# Stands in for the separator of a one-column file, whose commas belong to the text.
_NO_SEPARATOR = "\x1f"
_EXCEL_SEPARATOR = re.compile(r'"?sep=([^" ])"?[,;\t|]*', re.IGNORECASE)
# An empty line, or the code fence around a table copied from a chat.
_FILLER = re.compile(r"\s*+(```\w*\s*)?")
_UNDECODED = re.compile("[\udc80-\udcff]")
_SAVE_AS_UTF8 = "is not UTF-8 text; save the file as UTF-8"


def _fold(name: str) -> str:
    return name.strip().casefold()


@dataclass(frozen=True)
class Row:
    """One record. `values` keeps every column, in order, under the file's own spelling.

    `row[name]` and `row.get(name)` ignore letter case and padding. Values are strings,
    except in JSON lines, where they keep their JSON types. `text` is the record as written.
    """

    line: int
    values: dict[str, Any]
    text: str = field(default="", compare=False, repr=False)

    def __getitem__(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        for column, value in self.values.items():
            if _fold(column) == _fold(name):
                return value
        raise KeyError(name)

    def __contains__(self, name: str) -> bool:
        return any(_fold(column) == _fold(name) for column in self.values)

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


@dataclass(frozen=True)
class BadRow:
    """A record that could not be read, with its text so that nothing is lost."""

    line: int
    problem: str
    text: str


class Table:
    """A table that has the `required` columns, or those of one of the `alternatives`.

    `columns` holds the header (for JSON lines, the first record's keys). `separator` is the
    file's own, or None for JSON lines. Iterate once.
    """

    def __init__(self, path: Path, required: Sequence[str], *alternatives: Sequence[str]) -> None:
        self.path = Path(path)
        self.columns: tuple[str, ...] = ()
        self.separator: str | None = None
        self._layouts = [list(required), *map(list, alternatives)]
        self._delimiter = _NO_SEPARATOR
        self._unread: deque[tuple[int, str]] = deque()
        self._lines_read = 0
        self._unclosed_until = 0
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARS))
        try:
            self._file = self.path.open(encoding="utf-8-sig", errors="surrogateescape", newline="")
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        try:
            self._read_header()
        except InputError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[Row | BadRow]:
        read = self._read_json if self.separator is None else self._read_delimited
        with self._file:
            for number, line in self._lines():
                if not _FILLER.fullmatch(line) and (row := read(number, line)) is not None:
                    yield row

    def _lines(self) -> Iterator[tuple[int, str]]:
        while True:
            if not self._unread:
                line = self._file.readline(MAX_ROW_CHARS + 1)
                if not line:
                    return
                self._lines_read += 1
                if len(line) > MAX_ROW_CHARS:
                    raise InputError(
                        f"{self.path}, line {self._lines_read}: "
                        f"a row may have at most {MAX_ROW_CHARS:,} characters."
                    )
                self._unread.append((self._lines_read, line))
            yield self._unread.popleft()

    def _has_required(self, names: Sequence[str]) -> bool:
        present = set(map(_fold, names))
        return any(present.issuperset(map(_fold, layout)) for layout in self._layouts)

    def _wanted(self) -> str:
        return " or ".join(repr(",".join(layout)) for layout in self._layouts)

    def _read_header(self) -> None:
        separators, previous = SEPARATORS, 0
        above: list[str] = []
        filled = ((number, line) for number, line in self._lines() if not _FILLER.fullmatch(line))
        for number, line in islice(filled, MAX_TITLE_LINES):
            if not above and (self.path.suffix.lower() in JSON_SUFFIXES or _is_object(line)):
                if line.lstrip().startswith("[") or line.strip() == "{":
                    raise InputError(f"{self.path} must have one JSON object on each line.")
                row = self._read_json(number, line)
                self.columns = tuple(row.values) if isinstance(row, Row) else ()
                self._unread.appendleft((number, line))
                return
            if declared := _EXCEL_SEPARATOR.fullmatch(line.rstrip("\r\n ")):
                separators = declared[1]
                continue
            fitting = [each for each in separators if self._has_required(split_line(line, each))]
            after_gap, previous = number > previous + 1, number
            is_row = (is_header_of(each, line, separators, after_gap) for each in above)
            if fitting and not any(is_row):
                self._take_header(number, line, fitting)
                return
            above.append(line[:_TITLE_CHARS])
            if fitting:
                break
        if not above:
            raise InputError(f"{self.path} is empty.")
        if _UNDECODED.search(above[0]) or "\0" in above[0]:
            raise InputError(f"{self.path} {_SAVE_AS_UTF8} CSV.")
        raise InputError(
            f"{self.path} has no header with the columns {self._wanted()}. "
            f"Its columns are {_listed(find_header(above, separators))}."
        )

    def _take_header(self, number: int, line: str, separators: list[str]) -> None:
        widths = {separator: len(split_line(line, separator)) for separator in separators}
        width = max(widths.values())
        best = [separator for separator in separators if widths[separator] == width]
        if width > 1 and len(best) > 1:
            raise InputError(
                f"{self.path}, line {number}: the separator could be {best[0]!r} or {best[1]!r}. "
                f"Name it in a first line such as sep={best[0]}"
            )
        self.separator = best[0]
        self._delimiter = best[0] if width > 1 else _NO_SEPARATOR
        cells, text = self._read_cells(number, line)
        if _UNDECODED.search(text):
            raise InputError(f"{self.path}, line {number}: the header {_SAVE_AS_UTF8}.")
        self.columns = self._name_columns(number, cells or split_line(line, best[0]))

    def _name_columns(self, number: int, cells: list[str]) -> tuple[str, ...]:
        required = {_fold(name) for layout in self._layouts for name in layout}
        names: dict[str, str] = {}
        for position, cell in enumerate(_without_empty_tail(cells), start=1):
            name = cell.strip() or f"column {position}"
            if _fold(name) in names and _fold(name) in required:
                raise InputError(f"{self.path}, line {number}: two columns are named {name!r}.")
            while _fold(name) in names:
                name = f"{name} ({position})"
            names[_fold(name)] = name
        return tuple(names.values())

    def _read_json(self, number: int, line: str) -> Row | BadRow:
        if _UNDECODED.search(line):
            return _bad_row(number, f"the row {_SAVE_AS_UTF8}", line)
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            return _bad_row(number, f"not valid JSON ({getattr(error, 'msg', error)})", line)
        if not isinstance(record, dict):
            return _bad_row(number, "not a JSON object", line)
        if not self._has_required(list(record)):
            problem = f"the object needs the keys {self._wanted()}; it has {_listed([*record])}"
            return _bad_row(number, problem, line)
        return Row(number, record, line)

    def _read_delimited(self, number: int, line: str) -> Row | BadRow | None:
        cells, text = self._read_cells(number, line)
        if cells is None:
            return _bad_row(number, "a quotation mark is never closed", text)
        if _UNDECODED.search(text):
            return _bad_row(number, f"the row {_SAVE_AS_UTF8}", text)
        cells, width = _without_empty_tail(cells), len(self.columns)
        if not cells and self._delimiter != _NO_SEPARATOR:
            return None
        # Files joined end to end repeat their header.
        if width > 1 and list(map(_fold, cells)) == list(map(_fold, self.columns)):
            return None
        if len(cells) > width:
            problem = (
                f"{len(cells)} cells under {width} columns; "
                f"put text that contains {self.separator!r} in double quotes"
            )
            return _bad_row(number, problem, text)
        return Row(number, dict(zip(self.columns, cells + [""] * width, strict=False)), text)

    def _read_cells(self, number: int, line: str) -> tuple[list[str] | None, str]:
        """The cells (None if a quote stays open) and text of the record that starts at `line`."""
        following: list[tuple[int, str]] = []

        def record_lines() -> Iterator[str]:
            yield line
            if number < self._unclosed_until:  # Reading on would fail at that line again.
                return
            size = len(line)
            for later, more in self._lines():
                following.append((later, more))
                if (size := size + len(more)) > MAX_ROW_CHARS:
                    return
                yield more

        reader = csv.reader(
            record_lines(), delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        try:
            return next(reader), line + "".join(more for _, more in following)
        except csv.Error:
            # A stray quotation mark must not swallow the rows below it.
            self._unread.extendleft(reversed(following))
            if following:
                self._unclosed_until = following[-1][0]
            return (None if following else _split_typed(line, self._delimiter)), line


def _split_typed(line: str, separator: str) -> list[str] | None:
    """Split a line typed by hand: quotes may be padded, or be part of an unquoted cell."""
    if line.count('"') % 2:
        return None
    stop = re.escape(separator)
    cell = re.compile(rf'(?:^|{stop})(?: *"((?:[^"]|"")*+)" *(?={stop}|$)| *([^{stop}]*))')
    return [
        bare if quoted is None else quoted.replace('""', '"')
        for quoted, bare in (match.groups() for match in cell.finditer(f" {line}".rstrip("\r\n")))
    ]


def _without_empty_tail(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:80]) for name in names[:_NAMES_SHOWN]) or "none"
    return f"{shown} and more" if len(names) > _NAMES_SHOWN else shown


def _is_object(line: str) -> bool:
    return re.match(r'\s*\{\s*"', line) is not None


def _bad_row(number: int, problem: str, text: str) -> BadRow:
    return BadRow(number, problem, _UNDECODED.sub("\ufffd", text.rstrip("\r\n")))
