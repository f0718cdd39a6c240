"""Tells the header of a CSV file from a title above it, and from a row below it."""

import csv
import re
from itertools import pairwise

SEPARATORS = ",;\t|"

# A number, a date or a sentence, which a column is seldom named.
_VALUE = re.compile(r"[-+]?\d[\d.,:/ -]*|.* .*[.!]", re.DOTALL)


def split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def is_header_of(upper: str, lower: str, separators: str, after_gap: bool = False) -> bool:
    """Whether `lower` is a row under the header `upper`, rather than a header under a title.

    `after_gap` says that an empty line comes just before `lower`.
    """
    widest = _columns(lower, separators)
    if not after_gap and re.fullmatch(r'"?[^\W\d]\w*"?', upper.strip()):
        return len(widest) == 1 or _has_value(widest)
    for separator in separators:
        names, cells = _filled(upper, separator), _filled(lower, separator)
        if len(names) < 2:
            continue
        if _has_value(cells):
            return True
        is_prose = upper.count(", ") == upper.count(separator) and ", " not in lower
        # A header may leave its first column unnamed, as pandas does.
        width = len(names) + upper.startswith(separator)
        if width >= len(cells) and not _has_value(names) and not (separator == "," and is_prose):
            return True
    return False


def find_header(lines: list[str], separators: str) -> list[str]:
    """The names in the likeliest header among a file's first lines, for an error message."""
    headers = (upper for upper, lower in pairwise(lines) if is_header_of(upper, lower, separators))
    return _columns(next(headers, lines[0]), separators)


def _filled(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in split_line(line, separator) if cell.strip()]


def _columns(line: str, separators: str) -> list[str]:
    return max((_filled(line, separator) for separator in separators), key=len)


def _has_value(cells: list[str]) -> bool:
    return any(_VALUE.fullmatch(cell[:20] + cell[20:][-80:]) for cell in cells)
