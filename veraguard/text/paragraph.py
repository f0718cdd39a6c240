"""Read a paragraph, handing out each sentence as soon as what follows shows that it is over."""

import re
from functools import lru_cache

from veraguard.text import blocks
from veraguard.text.boundaries import (
    CONTEXT,
    FULL_WIDTH_STOPS,
    STOPS,
    Stop,
    ends_sentence,
    quote_closes_sentence,
)
from veraguard.text.citations import citation_end
from veraguard.text.classify import EMOJI, ends_unfinished, has_finite_verb
from veraguard.text.enclosures import find_enclosure, read_enclosure
from veraguard.text.inline import LEADING_CITATIONS, STARTERS, Token, read_token
from veraguard.text.json_block import is_small, read_json, starts_json
from veraguard.text.lines import Line, read_line, read_rule
from veraguard.text.segment import Layout
from veraguard.text.sentence import Sentence
from veraguard.text.separators import runs_together, separates
from veraguard.text.source import NOT_SPACE, Reading, Source
from veraguard.text.spellings import Enclosure
from veraguard.text.table import read_table
from veraguard.text.tags import is_mention

# A longer sentence is handed out in pieces, all "too_long", so that little is ever held.
MAX_SENTENCE = 10_000

_NOT_STOP = re.compile(f"[^{STOPS}]")
_CLOSERS = "\"'”’»)]}）」*_~<"
_BLOCK_TAGS = ("<p", "<li", "<div", "<td")
_NOT_EMOJI = re.compile(f"[^•{EMOJI}]")
_NOT_QUOTE = re.compile("[^']")
_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+")
_CODE_SENTENCE = re.compile(r"(?:[a-z]+ ){2}[a-z]+\.$")


@lru_cache(maxsize=32)
def _special(tag_starters: str) -> re.Pattern[str]:
    """Matches the characters at which plain words may end."""
    return re.compile(f"[\r\n•{EMOJI}{re.escape(STOPS + STARTERS + tag_starters)}]")


class Paragraph:
    def __init__(self, source: Source, line: Line) -> None:
        self._source = source
        self._place = Layout("", line.start, line.containers)
        self._line = line  # the one being read
        self._position = line.start
        self._sentence = Sentence(source, line.start, self._place, [])
        self._special = _special(source.tags.inline_starters)
        self._in_series = False  # whether the last sentence ended without punctuation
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
                yield from self._read_line_break()
            elif tag := (yield from self._peek_enclosure(char)):
                self._finish(self._position)
                yield from self._go_on_after(
                    read_enclosure(self._source, self._position, tag, self._place)
                )
            elif char in "{[" and (yield from self._starts_json()):
                start = self._position
                self._finish(start, "fragment" if self._sentence.has_words else None)
                yield from self._go_on_after(read_json(self._source, start, start, self._place))
            elif not _NOT_EMOJI.match(char):
                yield from self._read_emoji()
            else:
                yield from self._read_markup(char)
        return self._after

    def _read_markup(self, char: str) -> Reading[None]:
        token = yield from self._peek_token(char)
        if char in STOPS and token.kind != "image":
            yield from self._read_stop()
            return
        self._take(token)
        if token.kind == "close" and token.opener in _BLOCK_TAGS:
            yield from self._skip_space(punctuated=True)
            self._finish(token.end)
        elif token.kind == "break":
            yield from self._end_at_symbol()
        elif token.kind == "code" and _CODE_SENTENCE.search(token.plain):
            yield from self._settle(Stop(token.plain[:-1], ".", True))

    def _read_line_break(self) -> Reading[None]:
        source, end = self._source, self._position
        after_symbol = not _NOT_EMOJI.search(source.slice(end - 3, end).rstrip()[-1:] or " ")
        yield from self._skip_space()
        if self._after:
            self._finish(end, is_item=self._in_series)
        elif (
            yield from separates(
                source, self._sentence.words(), self._position, self._in_series or after_symbol
            )
        ):
            self._finish(end, is_item=True)
            self._in_series = True
            self._leave_symbol_item()
        else:
            self._sentence.add_text(" ")

    def _leave_symbol_item(self) -> None:
        """A sentence on a new line is under an emoji bullet only if it is indented."""
        line, containers = self._line, self._place.containers
        is_outside = line.start == self._position and line.containers != containers
        if is_outside and containers[-1].is_symbol:
            self._after = self._after or line

    def _read_emoji(self) -> Reading[None]:
        symbols, _ = yield from self._source.until(_NOT_EMOJI, self._position, 30)
        stands_for_word = ends_unfinished(self._sentence.words())
        self._take(Token(self._position + len(symbols), symbols))
        if self._sentence.has_words and not stands_for_word:
            yield from self._end_at_symbol()

    def _end_at_symbol(self) -> Reading[None]:
        """End the statement after the emoji or `<br>` just read, if another one follows."""
        source, end = self._source, self._position
        start, char = yield from source.find(NOT_SPACE, end, 3)
        word = start
        if char in ("•", "-"):
            word, char = yield from source.find(NOT_SPACE, start + 1, 3)
        if char.isupper() and (yield from separates(source, self._sentence.words(), word, True)):
            self._position = start
            self._finish(end)

    def _peek_enclosure(self, char: str) -> Reading[Enclosure | None]:
        source, start = self._source, self._position
        if char not in source.tags.inline_starters:
            return None
        tag = yield from find_enclosure(source, start)
        if tag and self._sentence.start < start:
            after = yield from source.char(start + len(tag.opener))
            if is_mention(source.slice(start - 2, start), after):
                return None
        return tag

    def _starts_json(self) -> Reading[bool]:
        """Whether JSON starts here that is more than a word of the sentence."""
        source, start = self._source, self._position
        if not (yield from starts_json(source, start)):
            return False
        is_announced = source.slice(start - 4, start).rstrip("* ").endswith(":")
        return (
            is_announced
            or start == self._sentence.start
            or not (yield from is_small(source, start))
        )

    def _go_on_after(self, block: Reading[int]) -> Reading[None]:
        """The text starts afresh after a block: a heading or a list may open on the same line."""
        end = yield from block
        self._after = yield from read_line(self._source, end, self._place.containers)

    def _read_words(self, within: int) -> Reading[str]:
        words, char = yield from self._source.until(self._special, self._position, within)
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

    def _finish(
        self, end: int, reason: str | None = None, is_label: bool = False, is_item: bool = False
    ) -> None:
        """Emit the sentence that ends at `end`, and start another at the current position."""
        self._sentence.emit(end, "too_long" if self._overlong else reason, is_label, is_item)
        self._overlong = self._in_series = False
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

    def _read_stop(self) -> Reading[None]:
        """Read punctuation and whatever clings to it, then see whether the sentence is over."""
        source, start = self._source, self._position
        run, char = yield from source.until(_NOT_STOP, start, 100)
        while char == " " and len(run) < 20:  # ". . ." and "! ?"
            more, after = yield from source.until(_NOT_STOP, start + len(run) + 1, 20)
            if not more or after.isalnum() or (more, after) == ("!", "["):
                break
            run, char = f"{run} {more}", after
        at_tag = char == "[" and run.endswith(".!")
        run = run[:-1] if at_tag else run
        self._take(Token(start + len(run), run))
        enclosed = after_markup = False
        for _ in range(100):
            if (yield from self._read_trailer()):
                after_markup = True
                continue
            char = yield from source.char(self._position)
            if not char or char not in _CLOSERS or (yield from self._peek_enclosure(char)):
                break
            token = yield from self._peek_token(char)
            if token.kind == "open" or token.plain == "<":
                break
            self._take(token)
            enclosed, after_markup = True, char == "<"
            at_tag = char == "<"
        char = yield from source.char(self._position)
        if char == "\\" and (yield from source.char(self._position + 1)) in ("\r", "\n"):
            char = "\n"
        before = source.slice(max(self._sentence.start, start - CONTEXT), start)
        if (
            char.isspace()
            or at_tag
            or (after_markup and char.isupper())
            or run[-1] in FULL_WIDTH_STOPS
            or (char == "[" and (yield from source.match(self._position, LEADING_CITATIONS)))
            or (char.isupper() and (yield from runs_together(source, before, self._position)))
        ):
            yield from self._settle(Stop(before, run, enclosed))

    def _read_trailer(self) -> Reading[bool]:
        """Pass a citation, emoji or loose quote that follows a stop and belongs with it."""
        source = self._source
        start, char = yield from source.find(NOT_SPACE, self._position, 2)
        if char == "'" or (char and not _NOT_EMOJI.match(char)):
            end, after = yield from source.find(
                _NOT_QUOTE if char == "'" else _NOT_EMOJI, start, 30
            )
            if char == "'":
                if start == self._position or after.strip():
                    return False
                if not (yield from quote_closes_sentence(source, self._sentence.start, end)):
                    return False
            elif start > self._position and (yield from self._leads_words(end)):
                return False
        else:
            end = (yield from citation_end(source, start, after_stop=True)) or self._position
        moved, self._position = end > self._position, end
        return moved

    def _leads_words(self, end: int) -> Reading[bool]:
        """Whether the emoji before `end` belongs to the next sentence.

        It does if it touches that sentence, or if the line too opens with a symbol.
        """
        is_bulleted = any(each.is_symbol for each in self._line.containers[-1:])
        start, char = yield from self._source.find(NOT_SPACE, end, 2)
        return char.isalnum() and (start == end or is_bulleted)

    def _settle(self, stop: Stop) -> Reading[None]:
        end, sentence = self._position, self._sentence
        yield from self._skip_space(punctuated=True)
        marks = [mark for mark in sentence.marks if mark.position >= sentence.start]
        following = self._position
        if not self._after:
            following += len((yield from self._source.match(following, LEADING_CITATIONS)))
        if self._after or (yield from ends_sentence(self._source, stop, following, marks)):
            self._finish(end)
            self._leave_symbol_item()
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
                self._after = yield from read_table(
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
            self._position, self._line = line.start, line
