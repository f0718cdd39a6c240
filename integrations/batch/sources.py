"""The input, which a job reads three times: to size it up, to check it and to copy it."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from veraguard.errors import InputError
from veraguard.integrations.batch.checking import Item, as_item
from veraguard.integrations.batch.settings import Settings
from veraguard.tables import BadRow, Row, Table

MAX_COLUMNS = 10_000


class LongInteger(int):
    """The type recorded for an integer that fits in 64 bits, but not in a float."""


class Record(NamedTuple):
    """One row's values, with its text as it stands in a JSON lines file or if it is unreadable."""

    values: dict[str, Any]
    json: str | None = None
    unreadable: str | None = None


@dataclass
class Layout:
    """What a writer must know before the first row."""

    rows: int = 0
    # Each column in order, with the types of its values where the file declares none.
    columns: dict[str, set[type]] = field(default_factory=dict)
    separator: str | None = None
    has_unreadable: bool = False


class InputFile(Protocol):
    @property
    def path(self) -> Path: ...

    def survey(self) -> Layout: ...

    def items(self) -> Iterator[Item]: ...

    def records(self) -> Iterator[Record]: ...


@dataclass(frozen=True)
class TextInput:
    """CSV or JSON lines."""

    path: Path
    settings: Settings

    def survey(self) -> Layout:
        layout = Layout()
        first_bad, readable = None, False
        with self._table() as table:
            layout.separator = table.separator
            layout.columns = {name: set() for name in table.columns}
            for row in table:
                layout.rows += 1
                if isinstance(row, BadRow):
                    first_bad = first_bad or row
                    continue
                readable = True
                for name, value in row.values.items():
                    layout.columns.setdefault(name, set()).add(_kind(value))
                if len(layout.columns) > MAX_COLUMNS:
                    raise InputError(f"{self.path} has more than {MAX_COLUMNS:,} columns")
        if first_bad and not readable:
            raise InputError(
                f"{self.path} has no usable row; line {first_bad.line}: {first_bad.problem}"
            )
        for name in self.settings.columns:
            if name not in Row(0, layout.columns):
                raise InputError(f"{self.path} has no column {name!r}; it has {[*layout.columns]}")
        layout.has_unreadable = first_bad is not None
        return layout

    def items(self) -> Iterator[Item]:
        with self._table() as table:
            for row in table:
                if isinstance(row, BadRow):
                    yield Item(problem=f"line {row.line}: {row.problem}")
                else:
                    cells = [row.get(name) for name in self.settings.columns]
                    yield as_item(f"line {row.line}", self.settings, *cells)

    def records(self) -> Iterator[Record]:
        with self._table() as table:
            for row in table:
                if isinstance(row, BadRow):
                    yield Record({}, unreadable=row.text)
                elif table.separator is None:
                    yield Record(row.values, json=row.text.strip())
                else:
                    yield Record(_with_padding(row, table.separator))

    def _table(self) -> Table:
        if self.settings.context_column is None:
            return Table(self.path, self.settings.columns)
        # A JSON object may leave its context out.
        return Table(self.path, self.settings.columns, [self.settings.column])


def _kind(value: object) -> type:
    if not isinstance(value, int) or abs(value) <= 2**53:
        return type(value)
    return LongInteger if abs(value) < 2**63 else object


def _with_padding(row: Row, separator: str) -> dict[str, str]:
    """The row's cells with the spaces around them, which the table's reader takes off."""
    cells = next(csv.reader(io.StringIO(row.text, newline=""), delimiter=separator))
    written = dict(zip(row.values, cells, strict=False))
    return {
        name: written[name] if name in written and written[name].strip() == cell.strip() else cell
        for name, cell in row.values.items()
    }
