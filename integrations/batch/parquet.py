"""Parquet as the input or the output. Only this module needs pyarrow."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_jsonable_python

from veraguard.errors import InputError, summarise
from veraguard.integrations.batch.added import AddedColumns
from veraguard.integrations.batch.checking import Item, Result, as_item
from veraguard.integrations.batch.settings import Settings
from veraguard.integrations.batch.sources import InputFile, Layout, LongInteger, Record
from veraguard.integrations.batch.writers import to_json

_BATCH_ROWS = 256
_ROW_GROUP_BYTES = 32 << 20

_ADDED_TYPES = {
    "ok": pa.bool_(),
    "checked": pa.int64(),
    "unchecked": pa.int64(),
    "min_score": pa.float64(),
    "flagged": pa.list_(pa.struct([("text", pa.string()), ("score", pa.float64())])),
    "text": pa.string(),
    "error": pa.string(),
    "raw": pa.string(),
}
# The first column type that holds all of a column's kinds of value without loss.
_PLAIN_TYPES: list[tuple[set[type], pa.DataType]] = [
    ({str}, pa.string()),
    ({bool}, pa.bool_()),
    ({int, LongInteger}, pa.int64()),
    ({int, float}, pa.float64()),
]


@dataclass(frozen=True)
class ParquetInput:
    path: Path
    settings: Settings

    def survey(self) -> Layout:
        with self._open() as file:
            names, rows = file.schema_arrow.names, file.metadata.num_rows
        if len(set(names)) < len(names):
            raise InputError(f"{self.path} has two columns of the same name")
        self._checked_columns()
        return Layout(rows, {name: set() for name in names})

    def items(self) -> Iterator[Item]:
        names = self._checked_columns()
        rows = (row for batch in self.batches(names) for row in batch.to_pylist())
        for number, row in enumerate(rows, start=1):
            yield as_item(f"row {number}", self.settings, *(row[name] for name in names))

    def records(self) -> Iterator[Record]:
        """As JSON values: times and decimals as text, bytes in hex, and NaN as null."""
        for batch in self.batches():
            # Python's own times would lose nanoseconds.
            columns = [
                each.cast(pa.string()) if pa.types.is_timestamp(each.type) else each
                for each in batch.columns
            ]
            for row in pa.record_batch(columns, names=batch.schema.names).to_pylist():
                yield Record(to_jsonable_python(row, bytes_mode="hex", inf_nan_mode="null"))

    def schema(self) -> pa.Schema:
        with self._open() as file:
            return file.schema_arrow

    def batches(self, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        with self._open() as file:
            # A group at a time, since a reader of the whole file holds on to what it has read.
            for group in range(file.num_row_groups):
                yield from file.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False)

    def _open(self) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"cannot read {self.path} as Parquet: {summarise(error)}") from error

    def _checked_columns(self) -> list[str]:
        names = self.schema().names
        found = []
        for wanted in self.settings.columns:
            alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
            if wanted not in names and len(alike) != 1:
                raise InputError(f"{self.path} has no column {wanted!r}; it has {names}")
            found.append(wanted if wanted in names else alike[0])
        return found


def write_parquet(
    path: Path, source: InputFile, layout: Layout, added: AddedColumns, results: Iterator[Result]
) -> None:
    fields = [pa.field(name, _ADDED_TYPES[field]) for name, field in added.fields.items()]
    if isinstance(source, ParquetInput):
        own = source.schema()
        schema = pa.schema([*own, *fields], own.metadata)
        batches = _extended(source, schema, added, results)
    else:
        types = {name: _column_type(kinds) for name, kinds in layout.columns.items()}
        schema = pa.schema(
            [*((name, kind or pa.string()) for name, kind in types.items()), *fields]
        )
        as_json = {name for name, kind in types.items() if kind is None}
        batches = _converted(source, schema, as_json, added, results)
    with pq.ParquetWriter(path, schema) as writer:
        group, size = [], 0
        for batch in batches:
            group.append(batch)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _extended(
    source: ParquetInput, schema: pa.Schema, added: AddedColumns, results: Iterator[Result]
) -> Iterator[pa.RecordBatch]:
    """The input's own arrays, which never pass through Python."""
    for batch in source.batches():
        rows = [added.cells(result) for result in islice(results, batch.num_rows)]
        new = [
            pa.array([row[name] for row in rows], schema.field(name).type) for name in added.fields
        ]
        yield pa.record_batch([*batch.columns, *new], schema=schema)


def _converted(
    source: InputFile,
    schema: pa.Schema,
    as_json: set[str],
    added: AddedColumns,
    results: Iterator[Result],
) -> Iterator[pa.RecordBatch]:
    rows = (
        {name: _storable(value, name in as_json) for name, value in record.values.items()}
        | added.cells(result, record.unreadable)
        for record, result in zip(source.records(), results, strict=True)
    )
    while batch := list(islice(rows, _BATCH_ROWS)):
        yield pa.RecordBatch.from_pylist(batch, schema)


def _column_type(kinds: set[type]) -> pa.DataType | None:
    """None for nested or mixed values, which are kept as JSON text."""
    return next((found for held, found in _PLAIN_TYPES if kinds - {type(None)} <= held), None)


def _storable(value: Any, as_json: bool) -> Any:
    if as_json and value is not None:
        value = to_json(value)
    return value.encode(errors="backslashreplace") if isinstance(value, str) else value
