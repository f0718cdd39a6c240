"""The output as JSON lines or CSV: each row of the input, followed by its results."""

import codecs
import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from veraguard.integrations.batch.added import AddedColumns
from veraguard.integrations.batch.checking import Result
from veraguard.integrations.batch.sources import InputFile, Layout

Writer = Callable[[Path, InputFile, Layout, AddedColumns, Iterator[Result]], None]

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_json_lines(
    path: Path, source: InputFile, layout: Layout, added: AddedColumns, results: Iterator[Result]
) -> None:
    # A lone surrogate, which UTF-8 cannot hold, becomes the JSON escape that it came from.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for record, result in zip(source.records(), results, strict=True):
            cells = added.cells(result, record.unreadable)
            if record.json is None:
                file.write(to_json(record.values | cells) + "\n")
            else:
                file.write(f"{record.json[:-1]}, {to_json(cells)[1:]}\n")


def write_csv(
    path: Path,
    source: InputFile,
    layout: Layout,
    added: AddedColumns,
    results: Iterator[Result],
    *,
    separator: str | None = None,
) -> None:
    """Cells that come from a CSV file stay as they are; every other one is made safe."""
    copy = _as_cell if layout.separator is None else lambda cell: cell
    if separator is None:
        keeps_own = layout.separator and source.path.suffix.lower() != ".tsv"
        separator = layout.separator if keeps_own else None
    with source.path.open("rb") as original:
        # Excel needs its byte order mark back to read the file as UTF-8.
        encoding = "utf-8-sig" if original.read(3) == codecs.BOM_UTF8 else "utf-8"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=separator or ",")
        writer.writerow([*map(copy, layout.columns), *added.fields])
        for record, result in zip(source.records(), results, strict=True):
            own = [copy(record.values.get(name)) for name in layout.columns]
            writer.writerow([*own, *map(_as_cell, added.cells(result, record.unreadable).values())])


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_cell(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return "" if value is None else to_json(value)
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
