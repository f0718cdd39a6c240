"""`veraguard score`."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from veraguard import options
from veraguard.arguments import as_context, as_text
from veraguard.cli.check import write
from veraguard.cli.reading import read_chunks, read_lines
from veraguard.errors import InputError
from veraguard.tables import JSON_SUFFIXES, BadRow, Table
from veraguard.verifiers.claims import Claim

_TABLE_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES)
_LINES_AT_ONCE = 256


class _Line(NamedTuple):
    number: int
    statement: str


def score(
    text: Annotated[
        str | None, typer.Argument(help="The statements; else --file or standard input.")
    ] = None,
    file: options.FileOption = None,
    column: Annotated[
        str | None,
        typer.Option(help="The column of a CSV or JSON lines --file; 'statement' if unset."),
    ] = None,
    context: options.ContextOption = None,
    model: options.ModelOption = "builtin",
    base_url: options.BaseUrlOption = None,
    device: options.DeviceOption = "auto",
    precision: options.PrecisionOption = "auto",
) -> None:
    """Score one statement a line, whatever it says, and write JSON lines."""
    verifier = options.load_verifier(model, base_url, device, precision)
    context = as_context(context)
    if file is not None and text is None and (column or file.suffix.lower() in _TABLE_SUFFIXES):
        arrivals: Iterator[Iterator[_Line]] = iter([_cells(file, column or "statement")])
    elif column:
        raise InputError("--column needs --file")
    else:
        arrivals = _lines(read_chunks(text, file))
    for lines in arrivals:
        while batch := list(islice(lines, _LINES_AT_ONCE)):
            claims = [Claim(as_text(each.statement, "a statement"), context) for each in batch]
            for line, found in zip(batch, verifier.assess(claims), strict=True):
                record = {"line": line.number, "statement": line.statement, "score": found.score}
                write(
                    json.dumps(record | ({"reason": found.reason} if found.reason else {})) + "\n"
                )


def _lines(chunks: Iterator[str]) -> Iterator[Iterator[_Line]]:
    """Grouped as they arrive, so that a slow pipe is answered line by line."""
    first = 1
    for lines in read_lines(chunks):
        numbered = enumerate(map(str.strip, lines), first)
        yield (_Line(number, line) for number, line in numbered if line)
        first += len(lines)


def _cells(file: Path, column: str) -> Iterator[_Line]:
    with Table(file, [column]) as table:
        for row in table:
            if isinstance(row, BadRow):
                raise InputError(f"{file}, line {row.line}: {row.problem}")
            if cell := as_text(row[column], f"{file}, line {row.line}: {column}").strip():
                yield _Line(row.line, cell)
