"""Read the start of a line: its indentation, block quote markers and list markers."""

import re
from typing import NamedTuple

from veraguard.text.classify import EMOJI
from veraguard.text.segment import QUOTE, Container
from veraguard.text.source import NOT_SPACE, Reading, Source

MAX_DEPTH = 32
TAB = 4

_NOT_MARKER = re.compile(r"[^-+*\d.)a-hA-HIVX]")
_MARKER = re.compile(r"[-+*]|(?:\d{1,9}|[a-hA-H]|[IVX]{1,4})[.)]")
# Bullets, arrows, circled numbers, shapes and emoji. A keycap is a digit and then its frame.
_SYMBOLS = f"•‣⁃·–\u2190-\u21ff\u2460-\u24ff\u25a0-\u25ff{EMOJI}"
_NOT_SYMBOL = re.compile(f"[^{_SYMBOLS}\u20e3]")
_NOT_LOWER_CASE = re.compile(r"[^a-z]")
_ABOUT_SYMBOL = re.compile(r"is|are|can|could|means|represents|shows|stands|suggests|symboli[sz]es")
_NOT_RULE = re.compile(r"[^-=_*|: \t]")
_NOT_TASK_BOX = re.compile(r"[^ xX\]]")
THEMATIC_BREAK = re.compile(r"([-*_])(?:[ \t]*\1){2,}")


class Line(NamedTuple):
    start: int  # of the content, after every marker
    first: str  # the content's first character: a line end if blank, "" at the end of the text
    column: int
    indent: int  # of the content within its innermost container
    containers: tuple[Container, ...]
    opens: bool  # whether a container starts on this line

    @property
    def blank(self) -> bool:
        return self.first in "\r\n"


def read_line(
    source: Source, position: int, enclosing: tuple[Container, ...], in_paragraph: bool = False
) -> Reading[Line]:
    """Match a line against the containers open before it, then read those that it opens."""
    position, char, column = yield from _indentation(source, position, 0)
    containers: list[Container] = []
    margin = 0
    for container in enclosing:
        if container.marker == QUOTE:
            if char != QUOTE:
                break
            margin = column + 2
            position, char, column = yield from _indentation(source, position + 1, column + 1)
        # Models often indent a child by two spaces whatever the width of its parent's number.
        elif char in "\r\n" or column >= container.column + 2:
            margin = container.column + len(container.marker)
        else:
            break
        containers.append(container)

    matched = len(containers)
    wrapped = in_paragraph and matched == len(enclosing)
    while len(containers) < MAX_DEPTH:
        marker = QUOTE if char == QUOTE else (yield from _list_marker(source, position, wrapped))
        if not marker:
            break
        opened, margin = Container(position, column, marker), column + len(marker) + 1
        position, char, column = yield from _indentation(
            source, position + len(marker), column + len(marker)
        )
        if marker != QUOTE:
            opened = opened._replace(marker=marker.ljust(min(column, margin + 3) - opened.column))
            margin = column
            if char == "[" and (yield from _is_task_box(source, position)):
                position, char, column = yield from _indentation(source, position + 3, column + 3)
                margin = column
        containers.append(opened)
        wrapped = False
    indent = column - margin
    return Line(position, char, column, indent, tuple(containers), len(containers) > matched)


def read_rule(source: Source, position: int) -> Reading[str]:
    """The rest of the line if it is only dashes, pipes and the like, else ""."""
    run, stop = yield from source.until(_NOT_RULE, position, 2000)
    return run.rstrip() if stop in "\r\n" else ""


def _indentation(source: Source, position: int, column: int) -> Reading[tuple[int, str, int]]:
    space, char = yield from source.until(NOT_SPACE, position)
    offset = column % TAB
    width = len((" " * offset + space).expandtabs(TAB)) - offset
    return position + len(space), char, column + width


def _list_marker(source: Source, position: int, wrapped: bool) -> Reading[str]:
    marker, stop = yield from source.until(_NOT_MARKER, position, 11)
    if len(marker) == (stop == "\ufe0f") and not stop.isascii():
        return (yield from _symbol_marker(source, position, marker))
    if stop not in (" ", "\t") or not _MARKER.fullmatch(marker):
        return ""
    if wrapped and len(marker) > 4:  # a wrapped line that starts with a year
        return ""
    if marker in "-*" and THEMATIC_BREAK.fullmatch((yield from read_rule(source, position))):
        return ""
    _, content = yield from source.find(NOT_SPACE, position + len(marker))
    return "" if content in "\r\n" else marker


def _symbol_marker(source: Source, position: int, digit: str) -> Reading[str]:
    symbols, stop = yield from source.until(_NOT_SYMBOL, position + len(digit), 12)
    start, content = yield from source.find(NOT_SPACE, position + len(digit + symbols))
    if not symbols or not (stop.isspace() or stop.isupper()) or content in "\r\n":
        return ""
    word, _ = yield from source.until(_NOT_LOWER_CASE, start, 12)
    return "" if symbols > "\u2600" and _ABOUT_SYMBOL.fullmatch(word) else digit + symbols


def _is_task_box(source: Source, position: int) -> Reading[bool]:
    box, _ = yield from source.until(_NOT_TASK_BOX, position + 1, 3)
    if box not in (" ] ", "x] ", "X] "):
        return False
    _, content = yield from source.find(NOT_SPACE, position + 3)
    return content not in "\r\n"
