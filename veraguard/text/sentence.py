"""Collect one sentence: its words without markup, and the marks that it opens and closes."""

import html
import re

from veraguard.text import citations
from veraguard.text.classify import EMOJI, claim_in_question, classify, ends_unfinished
from veraguard.text.inline import Token
from veraguard.text.segment import QUOTE, Layout, Mark
from veraguard.text.source import Source

MAX_MARKS = 8

_ENTITY = re.compile(r"&#?\w{1,32};", re.ASCII)
_DECORATION = re.compile(f"[•{EMOJI} ]*")
_TAG_NAME = re.compile(r"<[\w-]+")
_LETTER = re.compile(r"[^\W\d_]")


class Sentence:
    def __init__(self, source: Source, start: int, place: Layout, marks: list[Mark]) -> None:
        self.start = start
        self.marks = marks
        self.has_words = False  # outside code and formulas
        self._source = source
        self._place = place
        self._inherits = tuple(marks)
        self._closes: list[tuple[Mark, str]] = []
        self._parts: list[str] = []
        self._brackets: dict[Mark, int] = {}  # where each "[" is among the parts
        self._verbatim = ""  # "code" or "math", once there is some
        self._has_tex = False
        self._pictures: list[str] = []
        self._discarded = False

    def discard(self) -> None:
        """Emit nothing: the text turned out to belong to another kind of block."""
        self._discarded = True

    def words(self) -> str:
        """The plain words so far, or the last of them if there are very many."""
        return _tidy("".join(part[-300:] for part in self._parts[-40:]))

    def add_text(self, text: str) -> None:
        if text:
            self._parts.append(text)
            self.has_words = self.has_words or bool(_LETTER.search(text))

    def add_token(self, start: int, token: Token) -> None:
        if token.kind == "open":
            mark = Mark(start, token.opener)
            if token.opener == "[":
                self._brackets[mark] = len(self._parts)
            if len(self.marks) < MAX_MARKS:
                self.marks.append(mark)
        elif token.kind == "close":
            self._close(start, token)
        elif token.kind == "image":
            self._pictures.append(self._source.slice(start, token.end))
        elif token.kind == "citation" and self._parts:
            self._parts[-1] = self._parts[-1].rstrip(" ")
        elif token.kind in ("code", "math"):
            self._verbatim = token.kind
            self._has_tex |= token.kind == "math" and "\\" in token.plain
        self._parts.append(token.plain)

    def _close(self, start: int, token: Token) -> None:
        for mark in reversed(self.marks):
            tag = _TAG_NAME.match(mark.opener)
            if (tag[0].lower() if tag else mark.opener) == token.opener:
                break
        else:
            return
        self.marks.remove(mark)
        if mark.opener[0] in "*_" and token.end - start < len(mark.opener):
            self.marks.append(mark._replace(opener=mark.opener[0]))  # half of a "**" is left
        if mark in self._inherits:
            self._closes.append((mark, self._source.slice(start, token.end)))
        elif mark in self._brackets and not token.plain:
            self._parts[self._brackets[mark]] = ""  # a link leaves only its words

    def emit(self, end: int, reason: str | None, is_label: bool, is_item: bool) -> None:
        """Hand the sentence out. Without a `reason`, its words decide whether it has one.

        `is_item` says that it stands on a line of its own, like an item of a list.
        """
        if self._discarded:
            return
        plain = "".join(self._parts)
        if "&" in plain:
            plain = _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain)
        if "citeturn" in plain:
            plain = citations.BARE.sub("", plain)
        plain = _tidy(plain)
        _, block, containers, *_ = self._place
        if reason is None:
            if self._has_tex or (self._verbatim and not self.has_words):
                reason = "math" if self._has_tex else self._verbatim
            else:
                is_item = is_item or (bool(containers) and containers[-1].marker != QUOTE)
                plain = claim_in_question(plain) or plain
                reason = classify(plain, is_item)
        marks = self._inherits, tuple(self._closes), tuple(self.marks)
        layout = Layout("", block, containers, *marks, is_label, tuple(self._pictures))
        self._source.emit(self.start, end, reason, layout, plain)


def _tidy(plain: str) -> str:
    """With single spaces, and without the emoji at either end unless one stands for a word."""
    plain = " ".join(plain.replace("\ufeff", "").split())
    if plain.isascii():
        return plain
    start, end = (_DECORATION.match(each) for each in (plain, plain[::-1]))
    core = plain[start.end() : len(plain) - end.end()] if start and end else plain
    return core if core and not (core[0].islower() or ends_unfinished(core)) else plain
