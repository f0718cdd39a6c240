"""Recognise and read the blocks that are not prose: code, tables, maths, headings and so on."""

import re
from typing import NamedTuple

from veraguard.text.classify import has_finite_verb
from veraguard.text.enclosures import find_enclosure, starts_python_call
from veraguard.text.inline import holds_sentences
from veraguard.text.json_block import read_json, starts_json
from veraguard.text.lines import THEMATIC_BREAK, Line, read_line, read_rule
from veraguard.text.segment import QUOTE, Layout
from veraguard.text.source import LINE_END, NOT_SPACE, PIECE, Reading, Source
from veraguard.text.table import PIPE

_NOT_HASH = re.compile(r"[^#]")
_NOT_FENCE = {"`": re.compile(r"[^`]"), "~": re.compile(r"[^~]")}
_NOT_LETTER = re.compile(r"[^a-zA-Z]")
_JSON_LANGUAGES = ("json", "jsonc", "json5", "jsonl", "ndjson")
_BRACKET = re.compile(r"[\]\r\n.]")
_TAG_END = re.compile(r"[<>\r\n]")
_LONE_TAG = re.compile(r"[/!]?[a-zA-Z][\w-]*(?:\s[^<>]*)?/?")
_BLANK_LINE = r"(?<=\n)[\r\n]"
_MATH_ENDS = {
    "$$": re.compile(rf"(?<=\$)\$|{_BLANK_LINE}"),
    "\\[": re.compile(rf"(?<=\\)\]|{_BLANK_LINE}"),
    "\\b": re.compile(rf"(?<=\\end)\{{|{_BLANK_LINE}"),
}
_BRACE = re.compile(r"[}\r\n]")
_HTML_CODE = ("pre", "script", "style")
_BOLD_END = re.compile(r"(?<=\*)\*|(?<=_)_|[\r\n]|(?<=[a-z]{3}[.!?])\s")
_NOT_LABEL_TAIL = re.compile(r"[^-–—:*_ \t]")
_LABEL_TAIL = re.compile(r"([*_]?(?: ?:| [-–—])?)([ \t]*)[*_]*")
_NOT_WORDS = re.compile(r"[^\w ,'’\"“”*%$-]|_")
_PROSE = re.compile(r"[\"“*]*[A-Z][\w'’-]*[,*]* +[\"“*$]*\w")


class Block(NamedTuple):
    kind: str  # a segment's reason, or "fence", "indented", "json", "label" or "bold"
    end: int  # of its first line, or of the whole block where that is known
    closers: tuple[str, ...] = ()


def recognise(source: Source, line: Line, in_paragraph: bool = False) -> Reading[Block | None]:
    """The block that starts on this line, or None for prose."""
    start, first = line.start, line.first
    block = None
    if first.lower() in source.tags.starters and (
        tag := (yield from find_enclosure(source, start))
    ):
        block = Block(tag.reason, start + len(tag.opener), tag.closers)
    elif first in "`~":
        block = yield from _fence(source, start, first)
    elif first == "#":
        hashes, after = yield from source.until(_NOT_HASH, start, 7)
        if len(hashes) < 7 and not after.strip():
            block = yield from _whole_line(source, start, "heading")
    elif first == "|":
        if (yield from source.find(PIPE, start + 1, PIECE))[1] == "|":
            block = yield from _whole_line(source, start, "table")
    elif first in "$\\":
        block = yield from _display_math(source, start, first)
    elif first == "<":
        block = yield from _html(source, start)
    elif first in "{[" and (yield from starts_json(source, start)):
        block = Block("json", start)
    elif first == "[" and (yield from starts_python_call(source, start)):
        block = Block("tool_call", start, (")]",))
    elif first == "[":
        end, stop = yield from source.find(_BRACKET, start, 50)
        if stop == "]" and (yield from _is_link_definition(source, end + 1)):
            block = yield from _whole_line(source, start, "markup")
    elif first in "-=*_":
        rule = yield from read_rule(source, start)
        if THEMATIC_BREAK.fullmatch(rule) or (rule and not rule.strip("=-")):
            block = Block("markup", start + len(rule))
        elif first in "*_" and (yield from source.char(start + 1)) == first:
            block = yield from _bold_opening(source, start)
    if block or in_paragraph or line.indent < 4 or (yield from _is_indented_prose(source, start)):
        return block
    return Block("indented", start)


def _whole_line(source: Source, start: int, kind: str) -> Reading[Block]:
    end, _ = yield from source.find(LINE_END, start)
    return Block(kind, end)


def _fence(source: Source, start: int, char: str) -> Reading[Block | None]:
    fence, _ = yield from source.until(_NOT_FENCE[char], start, 100)
    if len(fence) < 3:
        return None
    info, _ = yield from source.until(LINE_END, start + len(fence))
    return None if char in info else Block("fence", start + len(fence) + len(info), (fence,))


def _display_math(source: Source, start: int, first: str) -> Reading[Block | None]:
    opener = first + (yield from source.char(start + 1))
    if opener not in _MATH_ENDS:
        return None
    end, stop = yield from source.find(_MATH_ENDS[opener], start + 3, 2000)
    if stop == "{":
        end, stop = yield from source.find(_BRACE, end, 30)
    if stop in "\r\n" or (first == "$" and holds_sentences(source.slice(start, end))):
        return None
    _, after = yield from source.find(NOT_SPACE, end + 1)
    return Block("math", end + 1) if after in "\r\n" else None


def _html(source: Source, start: int) -> Reading[Block | None]:
    name, after = yield from source.until(_NOT_LETTER, start + 1, 10)
    if name.lower() in _HTML_CODE and after in (" ", ">"):
        return Block("code", start, (f"</{name}>",))
    if (name, after) == ("", "!") and (yield from source.char(start + 2)) == "-":
        return Block("markup", start, ("-->",))
    tag, stop = yield from source.until(_TAG_END, start + 1, 300)
    if stop != ">" or not _LONE_TAG.fullmatch(tag):
        return None
    end = start + len(tag) + 2
    _, after = yield from source.find(NOT_SPACE, end)
    return Block("markup", end) if after in "\r\n" else None


def _is_link_definition(source: Source, position: int) -> Reading[bool]:
    if (yield from source.char(position)) != ":":
        return False
    scheme, _ = yield from source.until(_NOT_LETTER, position + 2, 6)
    return scheme in ("http", "https")


def _bold_opening(source: Source, start: int) -> Reading[Block | None]:
    """A bold line that serves as a heading, or the bold label in "**Label**: Sentence."."""
    end, stop = yield from source.find(_BOLD_END, start + 3, 150)
    if stop not in ("*", "_"):
        return None
    words = source.slice(start + 2, end - 1)
    run, following = yield from source.until(_NOT_LABEL_TAIL, end + 1, 12)
    tail = _LABEL_TAIL.fullmatch(run)
    if not tail or words.rstrip('"”*_').endswith((".", "!", "?")):
        return None
    end += 1 + len(tail[1])
    if following in "\r\n":
        return Block("bold", end) if run.rstrip() == tail[1] else None
    separated = words.endswith(":") or tail[1].strip("*_")
    # A label that makes a claim, or is the subject of what follows, belongs to the sentence.
    if not (separated and tail[2]) or following.islower() or has_finite_verb(words):
        return None
    return Block("label", end)


def _is_indented_prose(source: Source, start: int) -> Reading[bool]:
    words, stop = yield from source.until(_NOT_WORDS, start, 200)
    if len(words.split()) >= 5 or has_finite_verb(words):
        return bool(_PROSE.match(words)) or stop in ".!?"
    if stop not in (".", "!", "?") or not _PROSE.match(words):
        return False
    return not (yield from source.char(start + len(words) + 1)).strip()


def read_fence(source: Source, line: Line, block: Block) -> Reading[int]:
    """Emit a fenced block, to the end of the text if it never closes. Returns where it ends."""
    layout = Layout("", line.start, line.containers)
    quoted = any(container.marker == QUOTE for container in line.containers)
    start, end, fence = line.start, block.end, block.closers[0]
    language = source.slice(start + len(fence), end).strip().lower()
    may_be_json = not quoted and (language in _JSON_LANGUAGES or not language)
    while True:
        position = yield from source.next_line(end)
        if quoted and (yield from source.find(NOT_SPACE, position))[1] != QUOTE:
            break
        if may_be_json:
            opening, char = yield from source.find(NOT_SPACE, position)
            if (yield from starts_json(source, opening)):
                start = yield from read_json(source, start, opening, layout)
                end, _ = yield from source.find(LINE_END, start)
                continue
            may_be_json = bool(language) or char in "\r\n"
        text, stop = yield from source.until(LINE_END, position)
        end = position + len(text)
        content = text.lstrip(" \t>" if quoted else " \t")
        closes = content.startswith(fence) and not content.rstrip().strip(fence)
        if not stop or (closes and len(text) - len(content) < line.column + 4):
            break
        if end - start >= PIECE:
            source.emit(start, end, "code", layout)
            start = end
    source.emit(start, end, "code", layout)
    return end


def read_indented(source: Source, line: Line) -> Reading[Line]:
    """Emit indented code, comments that read like prose included. Returns the line after."""
    layout = Layout("", line.start, line.containers)
    start = line.start
    while True:
        end, _ = yield from source.find(LINE_END, line.start)
        if end - start >= PIECE:
            source.emit(start, end, "code", layout)
            start = end
        line = yield from read_line(source, (yield from source.next_line(end)), layout.containers)
        if (
            not line.first
            or line.containers != layout.containers
            or not (line.blank or line.indent >= 4)
        ):
            source.emit(start, end, "code", layout)
            return line
