"""The containers that public sets come in."""

import csv
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        yield from (line.rstrip("\n") for line in file if line.strip())


def records(path: Path) -> Iterator[Record]:
    """JSON lines, a JSON list, or a JSON object keyed by row number."""
    if path.suffix != ".json":
        yield from map(json.loads, lines(path))
    else:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        yield from content.values() if isinstance(content, dict) else content


def fields(path: Path, separator: str = "\t") -> Iterator[list[str]]:
    """Rows in which quotation marks are ordinary text."""
    return (line.split(separator) for line in lines(path))


def quoted_fields(path: Path, separator: str = ",") -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from filter(None, csv.reader(file, delimiter=separator))


def beside(path: Path, ending: str) -> Path:
    """The companion file: train.jsonl and "-labels.lst" give train-labels.lst."""
    return path.with_name(path.stem + ending)
