"""Collect one sentence: its words without markup, and the marks that it opens and closes."""

import html
import re

from veraguard.text.classify import classify
from veraguard.text.inline import Token
from veraguard.text.segment import QUOTE, Layout, Mark
from veraguard.text.source import Source

MAX_MARKS = 8

_ENTITY = re.compile(r"&#?\w{1,32};", re.ASCII)
_CITATION = re.compile(r"^\[\^\w+\]:| ?\[\^?\d{1,3}\]")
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
        self._discarded = False

    def discard(self) -> None:
        """Emit nothing: the text turned out to belong to another kind of block."""
        self._discarded = True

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
            self._unlink(self._brackets[mark])

    def _unlink(self, bracket: int) -> None:
        """Leave the words of a link, and nothing of an image."""
        self._parts[bracket] = ""
        previous = max(bracket - 1, 0)
        if self._parts[previous].endswith("!"):
            self._parts[previous] = self._parts[previous][:-1]
            self._parts[bracket:] = [""] * (len(self._parts) - bracket)

    def emit(self, end: int, reason: str | None = None, is_label: bool = False) -> None:
        """Hand the sentence out. Without a `reason`, its words decide whether it has one."""
        if self._discarded:
            return
        plain = "".join(self._parts)
        if "&" in plain:
            plain = _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain)
        if "[" in plain:
            plain = _CITATION.sub("", plain)
        plain = " ".join(plain.replace("\ufeff", "").split())
        _, block, containers, *_ = self._place
        if reason is None:
            if self._has_tex or (self._verbatim and not self.has_words):
                reason = "math" if self._has_tex else self._verbatim
            else:
                reason = classify(plain, bool(containers) and containers[-1].marker != QUOTE)
        layout = Layout(
            "", block, containers, self._inherits, tuple(self._closes), tuple(self.marks), is_label
        )
        self._source.emit(self.start, end, reason, layout, plain)
