"""The options and the strict table reading that the benchmarks of single statements share."""

import argparse
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from veraguard import Verifier
from veraguard.errors import InputError, VeraguardError
from veraguard.tables import BadRow, Row, Table

THRESHOLD = 0.5
ITEMS = Path(__file__).parent / "items"
# Counting these would make the share of flagged sentences look smaller than it is.
NOT_SENTENCES = {"code", "heading", "markup", "math", "reasoning", "table", "tool_call"}


def parser_for(description: str | None, *, limit: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="builtin", help="any name that Verifier.load takes")
    parser.add_argument("--limit", type=_positive, help=limit)
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    return parser


def load_judge(name: str, **options: Any) -> Verifier:
    """Any name that `Verifier.load` takes, or NAME@URL for a chat model on a server."""
    if served := re.fullmatch(r"([^:]+(?::[^/]+)?)@(https?://.+)", name):
        # Benchmarks read the verdict alone, so they do not wait for a reason.
        return Verifier.chat(served[1], served[2], extra={"max_tokens": 1})
    return Verifier.load(name, **options)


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


def show_sections(
    sections: Mapping[str, Mapping[str, object]], as_json: bool, **run: object
) -> None:
    """Print sections of named figures, after the settings of the `run`."""
    if as_json:
        print(json.dumps({**run, **sections}, indent=2, default=asdict))
        return
    print(", ".join(f"{name} {value}" for name, value in run.items()) + ", with 95% intervals")
    for title, figures in sections.items():
        print(f"\n{title.replace('_', ' ')}")
        for name, figure in figures.items():
            print(f"  {name.replace('_', ' '):<26}{figure}")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)
