"""Read a paragraph, handing out each sentence as soon as what follows shows that it is over."""

import re

from veraguard.text import blocks
from veraguard.text.boundaries import (
    CONTEXT,
    FULL_WIDTH_STOPS,
    STOPS,
    Stop,
    ends_sentence,
    quote_closes_sentence,
)
from veraguard.text.classify import has_finite_verb
from veraguard.text.inline import STARTERS, Token, read_token
from veraguard.text.lines import Line, read_line, read_rule
from veraguard.text.segment import Layout
from veraguard.text.sentence import Sentence
from veraguard.text.source import NOT_SPACE, Reading, Source

# A longer sentence is handed out in pieces, all "too_long", so that little is ever held.
MAX_SENTENCE = 10_000

_SPECIAL = re.compile(f"[\r\n{re.escape(STOPS + STARTERS)}]")
_NOT_STOP = re.compile(f"[^{STOPS}]")
_CLOSERS = "\"'”’»)]}）」*_~<"
_BLOCK_TAGS = ("<p", "<li", "<div", "<td")
_EMOJI = "\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
_NOT_EMOJI = re.compile(f"[^{_EMOJI}\ufe0f\u200d]")
_NOT_DIGIT = re.compile(r"[^\d^]")
_NOT_QUOTE = re.compile("[^']")
_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+")
_CODE_SENTENCE = re.compile(r"(?:[a-z]+ ){2}[a-z]+\.$")


class Paragraph:
    def __init__(self, source: Source, line: Line) -> None:
        self._source = source
        self._place = Layout("", line.start, line.containers)
        self._position = line.start
        self._sentence = Sentence(source, line.start, self._place, [])
        self._overlong = False
        self._after: Line | None = None  # the line after the paragraph, once it is known

    def read(self, opening: blocks.Block | None = None) -> Reading[Line]:
        """Emit the sentences, after the bold `opening` if there is one. Returns the next line."""
        if opening:
            yield from self._read_bold(opening)
        while self._after is None:
            room = self._sentence.start + MAX_SENTENCE - self._position
            char = yield from self._read_words(max(room, 0))
            if not char and self._position >= self._sentence.start + MAX_SENTENCE:
                self._finish(self._position, "too_long")
                self._overlong = True
            elif char in "\r\n":
                end = self._position
                yield from self._skip_space()
                if self._after:
                    self._finish(end)
                else:
                    self._sentence.add_text(" ")
            elif char in STOPS:
                yield from self._read_stop()
            else:
                start = self._position
                token = yield from self._read_token(char)
                if token.kind == "reasoning":
                    yield from self._read_reasoning(start, token)
                elif token.kind == "close" and token.opener in _BLOCK_TAGS:
                    yield from self._skip_space(punctuated=True)
                    self._finish(token.end)
                elif token.kind == "code" and _CODE_SENTENCE.search(token.plain):
                    yield from self._settle(Stop(token.plain[:-1], ".", True))
        return self._after

    def _read_words(self, within: int) -> Reading[str]:
        words, char = yield from self._source.until(_SPECIAL, self._position, within)
        self._sentence.add_text(words)
        self._position += len(words)
        return char

    def _peek_token(self, char: str) -> Reading[Token]:
        sentence = self._sentence
        return read_token(
            self._source, self._position, char, sentence.marks, not sentence.has_words
        )

    def _take(self, token: Token) -> None:
        self._sentence.add_token(self._position, token)
        self._position = token.end

    def _read_token(self, char: str) -> Reading[Token]:
        token = yield from self._peek_token(char)
        self._take(token)
        return token

    def _finish(self, end: int, reason: str | None = None, is_label: bool = False) -> None:
        """Emit the sentence that ends at `end`, and start another at the current position."""
        self._sentence.emit(end, "too_long" if self._overlong else reason, is_label)
        self._overlong = False
        self._sentence = Sentence(self._source, self._position, self._place, self._sentence.marks)

    def _read_bold(self, opening: blocks.Block) -> Reading[None]:
        while self._position < opening.end:
            char = yield from self._read_words(opening.end - self._position)
            if char and char in STOPS:
                self._take(Token(self._position + 1, char))
            elif char:
                yield from self._read_token(char)
            elif self._position < opening.end:
                break
        end = self._position
        words = self._source.slice(self._sentence.start, end)
        self._finish(end, None if has_finite_verb(words) else "heading", opening.kind == "label")
        self._sentence.marks.clear()
        yield from self._skip_space()
        self._sentence = Sentence(self._source, self._position, self._place, [])

    def _read_reasoning(self, start: int, tag: Token) -> Reading[None]:
        self._finish(start)
        if tag.opener.startswith("/"):
            self._source.emit(start, tag.end, "markup", self._place)
        else:
            self._position = yield from blocks.read_enclosed(
                self._source, start, f"</{tag.opener}>", "reasoning", self._place
            )
        # The answer starts afresh: it may open with a heading or a list on the same line.
        self._after = yield from read_line(self._source, self._position, ())

    def _read_stop(self) -> Reading[None]:
        """Read punctuation and whatever clings to it, then see whether the sentence is over."""
        source, start = self._source, self._position
        run, char = yield from source.until(_NOT_STOP, start, 100)
        while char == " " and len(run) < 20:  # ". . ." and "! ?"
            more, after = yield from source.until(_NOT_STOP, start + len(run) + 1, 20)
            if not more or after.isalnum():
                break
            run, char = f"{run} {more}", after
        self._take(Token(start + len(run), run))
        enclosed = after_tag = False
        while char and char in _CLOSERS and self._position < start + 3000:
            token = yield from self._peek_token(char)
            if token.kind in ("open", "reasoning") or token.plain == "<":
                break
            self._take(token)
            enclosed, after_tag = True, char == "<"
            char = yield from source.char(self._position)
        if (yield from self._read_trailers()):
            char = yield from source.char(self._position)
        if char == "\\" and (yield from source.char(self._position + 1)) in ("\r", "\n"):
            char = "\n"
        if char.isspace() or after_tag or run[-1] in FULL_WIDTH_STOPS:
            before = source.slice(max(self._sentence.start, start - CONTEXT), start)
            yield from self._settle(Stop(before, run, enclosed))

    def _read_trailers(self) -> Reading[bool]:
        """Pass the citations, emoji and loose quotes that follow a stop and belong with it."""
        source, origin = self._source, self._position
        for _ in range(10):
            start, char = yield from source.find(NOT_SPACE, self._position, 2)
            if char == "[":
                end, after = yield from source.find(_NOT_DIGIT, start + 1, 5)
                if after != "]" or end == start + 1:
                    break
                end += 1
                after = yield from source.char(end)
                if after == "(":
                    end = (yield from read_token(source, end - 1, "]", (), False)).end
            elif char == "'" or (char and not _NOT_EMOJI.match(char)):
                end, after = yield from source.find(
                    _NOT_QUOTE if char == "'" else _NOT_EMOJI, start, 30
                )
                if after.strip():
                    break
                if char == "'" and not (
                    yield from quote_closes_sentence(source, self._sentence.start, end)
                ):
                    break
            else:
                break
            self._position = end
        return self._position > origin

    def _settle(self, stop: Stop) -> Reading[None]:
        end, sentence = self._position, self._sentence
        yield from self._skip_space(punctuated=True)
        marks = [mark for mark in sentence.marks if mark.position >= sentence.start]
        if self._after or (yield from ends_sentence(self._source, stop, self._position, marks)):
            self._finish(end)
        elif self._position > end:
            sentence.add_text(" ")

    def _skip_space(self, punctuated: bool = False) -> Reading[None]:
        """Move to the paragraph's next character, or set `_after` if it has none."""
        source, containers = self._source, self._place.containers
        end, char = yield from source.find(NOT_SPACE, self._position)
        if char == "\\" and (yield from source.char(end + 1)) in ("\r", "\n"):  # a hard break
            end += 1
        elif char not in "\r\n":
            self._position = end
            return
        line = yield from read_line(source, (yield from source.next_line(end)), containers, True)
        if line.blank or line.opens:
            self._after = line
            return
        pending = source.slice(self._sentence.start, self._position)
        if line.first in "-=|:" and pending and line.containers == containers:
            rule = yield from read_rule(source, line.start)
            if _DELIMITER_ROW.fullmatch(rule) and "|" in pending:
                self._after = yield from blocks.read_table(
                    source, self._sentence.start, line.start, self._place
                )
                self._sentence.discard()
                return
            if len(rule) > 1 and not rule.strip(rule[0]) and rule[0] in "-=" and not punctuated:
                self._position = line.start + len(rule)
                self._finish(self._position, "heading")
                self._after = yield from read_line(source, self._position, containers)
                self._sentence.discard()
                return
        if (yield from blocks.recognise(source, line, in_paragraph=True)):
            self._after = line
        else:
            self._position = line.start
