"""Read one piece of inline markup: a code span, formula, tag, bracket, quote or emphasis."""

import re
import string
from collections.abc import Sequence
from typing import NamedTuple

from veraguard.text import citations
from veraguard.text.citations import citation_end, parenthesis_end
from veraguard.text.segment import Mark
from veraguard.text.source import Reading, Source
from veraguard.text.spellings import CITATION_START

_MARKS = "\"'“”‘’«»()[]{}（）「」"
STARTERS = "`$\\<*_~" + _MARKS + citations.STARTERS
LEADING_CITATIONS = frozenset({CITATION_START})

_PAIRS = {"”": "“", "’": "‘", "»": "«", ")": "(", "]": "[", "}": "{", "）": "（", "」": "「"}
_RUN_ENDS = {char: re.compile(f"[^{char}]") for char in "`*_~"}
_BACKTICK = re.compile(r"[`\r\n]")
_DOLLAR = re.compile(r"[$\r\n]")
_TEX_END = re.compile(r"(?<=\\)[)\]]|[\r\n]")
_BRACKET = re.compile(r"[\]\r\n]")
_NOT_DOLLAR = re.compile(r"[^$]")
_SENTENCE_END = re.compile(r"[a-z$]{2}[.!?]\s+[A-Z][a-z]* [a-z]")
_TAG_END = re.compile(r"[<>\r\n]|(?<=[a-z]{3}[.!?] )[A-Z]")
_TAG = re.compile(
    r"""(/?)([a-zA-Z][\w-]*)(?:\s+[\w:-]+=(?:"[^"]*"|'[^']*'|[^\s"']+))*"""
    r"(?:: ?\d[\d,:\[\] ]*)?\s*(/?)"  # Cohere's <co: 0>cited words</co: 0>
)
_AUTOLINK = re.compile(r"[a-z]+:\S+|[^\s@]+@\S+")
_NOT_LETTER = re.compile(r"[^a-zA-Z]")
_PAIRED_TAGS = frozenset(
    {"a", "b", "i", "u", "s", "p", "em", "strong", "span", "mark", "code", "cite", "co"}
    | {"li", "td", "div"}
)
_BEFORE_OPENER = "([\"'“‘*_~—–->:/"
_AFTER_OPENER = "([\"'“‘*_~`$<#¿¡"


class Token(NamedTuple):
    end: int
    plain: str  # what the model sees of it
    kind: str = "text"  # or "code", "math", "tag", "break", "image", "citation", "open", "close"
    opener: str = ""  # the mark that it opens or closes


def read_token(
    source: Source, start: int, char: str, marks: Sequence[Mark], leads: bool
) -> Reading[Token]:
    """Read the markup that `char` starts. `leads` says that no word of the sentence precedes it."""
    if char == "[" and (found := (yield from source.match(start, LEADING_CITATIONS))):
        return Token(start + len(found), "", "tag")
    if char in citations.STARTERS and (end := (yield from citation_end(source, start, False))):
        is_definition = leads and (yield from source.char(end)) == ":"
        return Token(end + is_definition, "", "citation")
    if char in "![" and (end := (yield from _image_end(source, start, char))):
        return Token(end, "", "image")
    if char == "`":
        return (yield from _code(source, start))
    if char in "*_~":
        return (yield from _emphasis(source, start, char, marks))
    if char == "<":
        return (yield from _tag(source, start, leads))
    literal = Token(start + 1, char)
    before = source.slice(start - 1, start)
    after = yield from source.char(start + 1)
    if char in "$\\":
        return (yield from _math_or_escape(source, start, char, after)) or literal
    if char == "]" and after == "(":
        end = yield from parenthesis_end(source, start + 2)
        if end:
            return Token(end, "", "close", "[")
    if char not in _MARKS or (char in "'’" and before.isalnum() and after.isalnum()):
        return literal
    opener = _PAIRS.get(char, char)
    is_open = any(mark.opener == opener for mark in marks)
    if char in _PAIRS or (char in "\"'" and is_open and before.strip() and not after.isalnum()):
        return Token(start + 1, char, "close", opener)
    if not after.strip() or (char in "\"'" and before.strip() and before not in _BEFORE_OPENER):
        return literal
    if char in "'‘":  # more often an elision ('em, 'Tis, '80s) than a quotation
        word, _ = yield from source.until(_NOT_LETTER, start + 1, 5)
        if not after.isupper() or word in ("Tis", "Twas"):
            return literal
    return Token(start + 1, char, "open", char)


def _code(source: Source, start: int) -> Reading[Token]:
    ticks, _ = yield from source.until(_RUN_ENDS["`"], start, 10)
    position = inside = start + len(ticks)
    while position < inside + 200:
        position, stop = yield from source.find(_BACKTICK, position, inside + 200 - position)
        if stop != "`":
            break
        run, _ = yield from source.until(_RUN_ENDS["`"], position, 10)
        if run == ticks:
            # After a space this run opens a span, unless both ends are padded: ours was a stray.
            if source.slice(position - 1, position) == " " != source.slice(inside, inside + 1):
                break
            return Token(position + len(run), source.slice(inside, position), "code")
        position += len(run)
    return Token(inside, "")


def _emphasis(source: Source, start: int, char: str, marks: Sequence[Mark]) -> Reading[Token]:
    run, after = yield from source.until(_RUN_ENDS[char], start, 4)
    before = source.slice(start - 1, start)
    literal = Token(start + len(run), run)
    if len(run) > 3 or (char == "~" and len(run) != 2):
        return literal
    if before.isalnum() and after.isalnum() and (char == "_" or len(run) == 1):  # a_b, 2*3
        return literal
    innermost = next((mark.opener for mark in reversed(marks) if mark.opener[0] == char), "")
    if innermost and before.strip() and (before.isalnum() or not after.isalnum()):
        return Token(start + min(len(run), len(innermost)), "", "close", innermost)
    can_open = after.isalnum() or (after and (after in _AFTER_OPENER or after > "\u2500"))
    if can_open and (len(run) > 1 or not before.strip() or before in _BEFORE_OPENER):
        opener = run[:1] if len(run) == 3 else run
        return Token(start + len(opener), "", "open", opener)
    return literal if len(run) == 1 else Token(start + len(run), "")


def _tag(source: Source, start: int, leads: bool) -> Reading[Token]:
    literal = Token(start + 1, "<")
    after = yield from source.char(start + 1)
    if not (after.isalpha() or after == "/"):
        return literal
    inside, stop = yield from source.until(_TAG_END, start + 1, 300)
    if stop != ">":
        return literal
    end = start + len(inside) + 2
    tag = _TAG.fullmatch(inside)
    if not tag:
        return Token(end, inside) if _AUTOLINK.fullmatch(inside) else literal
    name = tag[2].lower()
    if tag[1]:
        return Token(end, "", "close", f"<{name}")
    if tag[3] or name in ("br", "hr", "img"):
        return Token(end, " ", {"br": "break", "img": "image"}.get(name, "tag"))
    if leads or name in _PAIRED_TAGS:
        return Token(end, "", "open", f"<{inside}>")
    return Token(end, "", "tag")


def _math_or_escape(source: Source, start: int, char: str, after: str) -> Reading[Token | None]:
    if char == "\\":
        if after in ("(", "["):
            formula, stop = yield from source.until(_TEX_END, start + 2, 300)
            if stop in (")", "]"):
                return Token(start + len(formula) + 3, formula[:-1], "math")
        if after and after in string.punctuation:
            return Token(start + 2, after)
        return Token(start + 1, "") if after in ("\r", "\n") else None
    signs, _ = yield from source.until(_NOT_DOLLAR, start, 10)
    width = len(signs)
    if width > 2:  # a price rating
        return Token(start + width, signs)
    if width == 1 and not (after.isalpha() or after == "\\"):  # a price
        return None
    formula, stop = yield from source.until(_DOLLAR, start + width, 80 * width)
    end = start + len(formula) + width + 1
    if stop != "$" or not formula or holds_sentences(formula):
        return Token(start + width, signs)
    following = yield from source.char(end)
    if width == 2:
        return Token(end + 1, formula, "math") if following == "$" else None
    return None if formula[-1].isspace() or following.isalnum() else Token(end, formula, "math")


def holds_sentences(formula: str) -> bool:
    """Whether what stands between dollar signs is prose, so that they are prices."""
    return "\\" not in formula and bool(_SENTENCE_END.search(formula))


def _image_end(source: Source, start: int, char: str) -> Reading[int | None]:
    """The end of `![words](target)` or `![words][name]`, or of a link around one."""
    is_linked = char == "["
    if not (yield from source.match(start + is_linked, frozenset({"!["}))):
        return None
    bracket, stop = yield from source.find(_BRACKET, start + is_linked + 2, 500)
    end = (yield from _target_end(source, bracket + 1)) if stop == "]" else None
    if end and is_linked:
        return (
            (yield from _target_end(source, end + 1))
            if (yield from source.char(end)) == "]"
            else None
        )
    return end


def _target_end(source: Source, start: int) -> Reading[int | None]:
    opener = yield from source.char(start)
    if opener == "(":
        return (yield from parenthesis_end(source, start + 1))
    if opener != "[" or source.slice(start - 2, start - 1).isdigit():  # "Wow![1][2]" cites
        return None
    end, stop = yield from source.find(_BRACKET, start, 100)
    return end + 1 if stop == "]" else None
