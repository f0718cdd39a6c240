"""A text that may still be arriving, read as if it were whole.

The parsers are generators. A read suspends them until its answer is certain, so no parser can
tell where one chunk ended and the next began.
"""

import re
from collections.abc import Callable, Generator
from functools import lru_cache
from typing import TypeAlias, TypeVar

from veraguard.text.segment import Layout, Segment
from veraguard.text.tags import Tags

T = TypeVar("T")
Reading: TypeAlias = Generator[None, None, T]

UNBOUNDED = 1 << 60
LOOKBEHIND = 16
# A long block is handed out in pieces of about this size, so that a stream keeps moving.
PIECE = 500
ANY = re.compile(r".", re.DOTALL)
LINE_END = re.compile(r"[\r\n]")
NOT_SPACE = re.compile(r"[\S\r\n]")


class Source:
    """Holds the text not yet handed out as segments. Positions count from the stream's start."""

    def __init__(
        self,
        parse: Callable[["Source"], Reading[None]],
        tags: Tags,
        open_field: Callable[[str], "Source"] | None = None,
    ) -> None:
        """`open_field` makes the source for a "cell" or "json" string. Those hold no others."""
        self.tags, self.open_field = tags, open_field
        self.segments: list[Segment] = []
        self.closed = False
        self._window = ""
        self._base = 0  # position of the window's first character
        self._consumed = 0
        self._gap: list[str] = []
        self._waiting: list[str] = []  # chunks that cannot yet answer the suspended read
        self._recent = ""
        self.size = 0
        self._wanted = (ANY, UNBOUNDED)
        self._parser = parse(self)

    def feed(self, chunk: str) -> list[Segment]:
        """Take a chunk, and return the segments that it completes."""
        stop, limit = self._wanted
        self._waiting.append(chunk)
        self.size += len(chunk)
        recent = self._recent + chunk
        self._recent = recent[-LOOKBEHIND:]
        if self.size < limit and not stop.search(recent, len(recent) - len(chunk)):
            return []
        return self._resume()

    def finish(self) -> list[Segment]:
        """End the text, and return the remaining segments."""
        self.closed = True
        return self._resume()

    def _resume(self) -> list[Segment]:
        self._slide()
        next(self._parser, None)
        segments, self.segments = self.segments, []
        return segments

    def _slide(self) -> None:
        base = max(self._consumed - LOOKBEHIND, 0)
        self._window = self._window[base - self._base :] + "".join(self._waiting)
        self._base = base
        self._waiting.clear()

    def find(
        self, stop: re.Pattern[str], start: int, within: int = UNBOUNDED
    ) -> Reading[tuple[int, str]]:
        """The position and character of the first `stop`, or where the search ended and "".

        `stop` matches one character. It may look behind it, but never ahead.
        """
        limit = start + within
        while True:
            match = stop.search(self._window, start - self._base, limit - self._base)
            if match:
                return match.start() + self._base, match.group()
            if self.closed or self.size >= limit:
                return min(limit, self.size), ""
            start = max(start, self.size)
            self._wanted = (stop, limit)
            yield

    def char(self, position: int) -> Reading[str]:
        """The character at a position, or "" past the end of the text."""
        while position >= self.size and not self.closed:
            self._wanted = (ANY, position + 1)
            yield
        index = position - self._base
        return self._window[index : index + 1]

    def until(
        self, stop: re.Pattern[str], start: int, within: int = UNBOUNDED
    ) -> Reading[tuple[str, str]]:
        """Like `find`, but gives the text before the stop in place of its position."""
        end, char = yield from self.find(stop, start, within)
        return self.slice(start, end), char

    def match(self, start: int, literals: frozenset[str]) -> Reading[str]:
        """The longest of these lower-case literals that stands here, in any case, or ""."""
        unfinished, text, longest = _prefixes(literals), "", ""
        while text in unfinished and (char := (yield from self.char(start + len(text)))):
            text += char.lower()
            if text in literals:
                longest = text
        return longest

    def arrived(self, start: int, stop: re.Pattern[str]) -> str:
        """The text before the first `stop`, as far as it is here. This depends on the chunks."""
        match = stop.search(self._window, start - self._base)
        return self._window[start - self._base : match.start() if match else None]

    def next_line(self, line_end: int) -> Reading[int]:
        """Where the line after this line end starts."""
        char = yield from self.char(line_end)
        if char == "\r" and (yield from self.char(line_end + 1)) == "\n":
            return line_end + 2
        return line_end + len(char)

    def slice(self, start: int, end: int) -> str:
        """Text that has already been read."""
        return self._window[max(start - self._base, 0) : end - self._base]

    def skip(self, position: int) -> None:
        """Move everything before a position into the next segment's gap."""
        self._gap.append(self.slice(self._consumed, position))
        self._consumed = position

    def take_gap(self, position: int) -> str:
        self.skip(position)
        gap = "".join(self._gap)
        self._gap.clear()
        return gap

    def put_back(self, text: str) -> None:
        """Return the end of what `take_gap` gave, for the next gap."""
        self._gap.append(text)

    def emit(
        self, start: int, end: int, reason: str | None, layout: Layout, plain: str | None = None
    ) -> None:
        """Hand out a span, less the whitespace around it, as the next segment."""
        padded = self.slice(start, end)
        text = padded.strip()
        if not text:
            self.skip(end)
            return
        start += len(padded) - len(padded.lstrip())
        layout = Layout(self.take_gap(start), *layout[1:])
        self._consumed = start + len(text)
        plain = " ".join(text.split()) if plain is None else plain
        self.segments.append(Segment(start, self._consumed, text, plain, reason, layout))

    def tail(self) -> str:
        return self.take_gap(self.size)


@lru_cache(maxsize=256)
def _prefixes(literals: frozenset[str]) -> frozenset[str]:
    return frozenset(each[:length] for each in literals for length in range(len(each)))
