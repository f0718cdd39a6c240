"""Read JSON: strings that hold words become sentences, and all the rest is "code"."""

import re
from dataclasses import dataclass

from veraguard.text.escapes import unescape
from veraguard.text.json_string import JsonString, starts_fence
from veraguard.text.segment import Layout
from veraguard.text.source import LINE_END, NOT_SPACE, PIECE, Reading, Source
from veraguard.text.spellings import TOOL_CALL_KEYS, TOOL_INPUT_KEYS, TOOL_NAME_KEYS

_NOT_OPENING = re.compile(r"[^\[{\s\d,]")
_BRACKET_OR_LINE_END = re.compile(r"[\]\r\n]")
_BRACKET_OR_STOP = re.compile(r'[}\]\r\n]|(?<=[a-z][.!?])[" ]')
_SYNTAX = re.compile(r'["\[\]{},:/\n]')
_IN_STRING = re.compile(r'["\\\n]')
_NOT_WHITESPACE = re.compile(r"\S")
_WORD_END = re.compile(r'["\s]|(?<=\\)[nt]')
_QUOTE = re.compile(r'["\n]')
_NOT_PROSE_KEY = re.compile(
    r"(?i:(?:.*[ _-])?(?:id|uuid|url|uri|href|path|filename|slug|code|sql|regex|command)s?)"
    r"|.*[a-z](?:Id|ID|Url|URL|Path|Code)s?"
)
_NAME_KEY, _INPUT_KEY, _CALL_KEY = (
    re.compile(keys, re.IGNORECASE) for keys in (TOOL_NAME_KEYS, TOOL_INPUT_KEYS, TOOL_CALL_KEYS)
)


def starts_json(source: Source, start: int) -> Reading[bool]:
    """Opening brackets and then a string, unless they are a link with a quoted title."""
    opening, after = yield from source.until(_NOT_OPENING, start, 100)
    if after != '"' or not opening.startswith(("{", "[")):
        return False
    if opening != "[":
        return True
    end, stop = yield from source.find(_BRACKET_OR_LINE_END, start, 200)
    return stop != "]" or (yield from source.char(end + 1)) != "("


def is_small(source: Source, start: int) -> Reading[bool]:
    """Whether JSON closes on its line with no sentence in it, and so can be part of one."""
    return (yield from source.find(_BRACKET_OR_STOP, start, 300))[1] in ("}", "]")


@dataclass
class _Level:
    """An object or array that is open."""

    is_array: bool
    key: str  # the last one read; an array has its parent's
    is_hidden: bool  # in a tool call, so nothing is scored
    wants_key: bool
    names_tool: bool = False


class _Reader:
    def __init__(self, source: Source, start: int, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._start = start  # of the syntax that has not been emitted yet
        self._levels: list[_Level] = []

    def read(self, position: int) -> Reading[int]:
        """Read the value that opens here, and return its end. `flush` emits the last of it.

        One that never closes ends at a fence, or at a blank line with something else after it.
        """
        source, levels = self._source, self._levels
        while True:
            position, char = yield from source.find(_SYNTAX, position)
            if not char or (char == "\n" and (yield from self._ends_at(position))):
                return position
            if position - self._start >= PIECE and (char in ",\n" or position - self._start > 2000):
                self.flush(position)
            position += 1
            if char in "{[":
                self._open(char)
            elif char in "}]":
                levels.pop()
                if not levels:
                    return position
            elif char in ",:":
                levels[-1].wants_key = char == "," and not levels[-1].is_array
            elif char == '"':
                position = yield from self._read_string(position, levels[-1])
            elif char == "/" and (yield from source.char(position)) == "/":
                position, _ = yield from source.find(LINE_END, position)

    def flush(self, end: int) -> None:
        """Emit the syntax so far. The commas at its ends stay in the gaps, where they can go."""
        syntax = self._source.slice(self._start, end)
        start = end - len(syntax.lstrip(", \t\r\n"))
        stop = max(self._start + len(syntax.rstrip(", \t\r\n")), start)
        self._source.emit(start, stop, "code", self._layout)
        self._source.skip(end)
        self._start = end

    def _ends_at(self, line_end: int) -> Reading[bool]:
        source = self._source
        if (yield from source.find(NOT_SPACE, line_end + 1))[1] not in "\r\n":
            return (yield from starts_fence(source, line_end + 1))
        _, following = yield from source.find(_NOT_WHITESPACE, line_end, 100)
        return not following or following not in '"{}[]'

    def _open(self, bracket: str) -> None:
        parent = self._levels[-1] if self._levels else _Level(True, "", False, False)
        is_hidden = _hides_value(parent, is_object=bracket == "{")
        self._levels.append(_Level(bracket == "[", parent.key, is_hidden, bracket == "{"))

    def _read_string(self, start: int, level: _Level) -> Reading[int]:
        source = self._source
        if level.wants_key:
            level.key = unescape((yield from source.until(_QUOTE, start, 200))[0])
            return (yield from self._pass_string(start))
        word, stop = yield from source.until(_WORD_END, start, 2000)
        has_words = stop != "" and (stop != '"' or word.endswith("\\"))
        if _NAME_KEY.fullmatch(level.key) and not level.is_array:
            level.names_tool |= not has_words
        if (
            _hides_value(level, is_object=word.startswith("{"))
            or not has_words
            or not source.open_field
            or _NOT_PROSE_KEY.fullmatch(level.key)
        ):
            return (yield from self._pass_string(start))
        self.flush(start - 1)
        place = self._layout._replace(
            about=level.key, field="json", field_start=start, in_array=level.is_array
        )
        self._start = yield from JsonString(source, source.open_field("json"), place).read()
        return self._start

    def _pass_string(self, position: int) -> Reading[int]:
        while True:
            position, char = yield from self._source.find(_IN_STRING, position)
            if not char or (char == "\n" and (yield from self._ends_at(position))):
                return position
            if position - self._start > 2000:
                self.flush(position)
            position += 1
            if char == '"':
                return position
            if char == "\\" and (yield from self._source.char(position)) in ('"', "\\"):
                position += 1


def _hides_value(level: _Level, is_object: bool) -> bool:
    """Whether the value under this level's key belongs to a tool call."""
    if level.is_hidden or level.is_array:
        return level.is_hidden
    if _INPUT_KEY.fullmatch(level.key):  # the tool's name may come after its arguments
        return level.names_tool or is_object
    if level.key == "input":
        return level.names_tool
    return bool(_CALL_KEY.fullmatch(level.key))


def read_json(source: Source, start: int, opening: int, layout: Layout) -> Reading[int]:
    """Emit from `start` to the end of the JSON whose bracket is at `opening`. Returns that end."""
    reader = _Reader(source, start, layout)
    end = yield from reader.read(opening)
    reader.flush(end)
    return end
