"""JSON outside a fence, as in structured output. Dropping a sentence from it would corrupt it."""

import re

from veraguard.text.segment import Layout
from veraguard.text.source import NOT_SPACE, Reading, Source

_NOT_OPENING = re.compile(r"[^\[{\s]")
_BRACKET_OR_LINE_END = re.compile(r"[\]\r\n]")
_SYNTAX = re.compile(r'["\\\[\]{},\n]')
_NESTING = {"{": 1, "[": 1, "}": -1, "]": -1}


def starts_json(source: Source, start: int) -> Reading[bool]:
    """Opening brackets and then a string, unless they are a link with a quoted title."""
    opening, after = yield from source.until(_NOT_OPENING, start, 100)
    if after != '"':
        return False
    if opening != "[":
        return True
    end, stop = yield from source.find(_BRACKET_OR_LINE_END, start, 200)
    return stop != "]" or (yield from source.char(end + 1)) != "("


def read_json(source: Source, start: int, layout: Layout, piece: int) -> Reading[int]:
    """Emit up to the closing bracket, or a blank line if there is none. Returns that end."""
    end, depth, in_string = start, 0, False
    while True:
        end, char = yield from source.find(_SYNTAX, end)
        end += len(char)
        if char == "\\" and (yield from source.char(end)) in ('"', "\\"):
            end += 1
        elif char == '"':
            in_string = not in_string
        elif not in_string:
            depth += _NESTING.get(char, 0)
        if char == "\n" and (yield from _is_blank(source, end)):
            char, end = "", end - 1
        if not (char and depth):
            source.emit(start, end, "code", layout)
            return end
        if char in ",\n" and end - start >= piece:
            source.emit(start, end, "code", layout)
            start = end


def _is_blank(source: Source, line_start: int) -> Reading[bool]:
    return (yield from source.find(NOT_SPACE, line_start))[1] in "\r\n"
