"""The options and the strict table reading that the benchmarks of single statements share."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from veraguard.errors import InputError, VeraguardError
from veraguard.tables import BadRow, Row, Table

THRESHOLD = 0.5


def parser_for(description: str | None, *, limit: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="builtin", help="any name that Verifier.load takes")
    parser.add_argument("--limit", type=_positive, help=limit)
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    return parser


@contextmanager
def refusing(parser: argparse.ArgumentParser) -> Iterator[None]:
    """Turn a deliberate error into one line and exit status 2."""
    try:
        yield
    except VeraguardError as error:
        parser.exit(2, f"error: {error}\n")


def read_rows(path: Path, columns: Sequence[str], *alternatives: Sequence[str]) -> list[Row]:
    """Every row. A faulty one stops the run, since skipping it would change the figures."""
    rows = []
    with Table(path, columns, *alternatives) as table:
        for row in table:
            if isinstance(row, BadRow):
                raise InputError(f"{path}, line {row.line}: {row.problem}.")
            rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows under its header.")
    return rows


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)
