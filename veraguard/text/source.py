"""A text that may still be arriving, read as if it were whole.

The parsers are generators. A read suspends them until its answer is certain, so no parser can
tell where one chunk ended and the next began.
"""

import re
from collections.abc import Generator
from typing import TypeAlias, TypeVar

from veraguard.text.segment import Layout, Segment

T = TypeVar("T")
Reading: TypeAlias = Generator[None, None, T]

UNBOUNDED = 1 << 60
LOOKBEHIND = 16
ANY = re.compile(r".", re.DOTALL)
LINE_END = re.compile(r"[\r\n]")
NOT_SPACE = re.compile(r"[\S\r\n]")


class Source:
    """Holds the text not yet handed out as segments. Positions count from the stream's start."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.closed = False
        self._window = ""
        self._base = 0  # position of the window's first character
        self._consumed = 0
        self._gap: list[str] = []
        self._waiting: list[str] = []  # chunks that cannot yet answer the suspended read
        self._recent = ""
        self._size = 0
        self._wanted = (ANY, UNBOUNDED)

    def extend(self, chunk: str) -> bool:
        """Take a chunk, and say whether the suspended read can now go on."""
        stop, limit = self._wanted
        self._waiting.append(chunk)
        self._size += len(chunk)
        recent = self._recent + chunk
        self._recent = recent[-LOOKBEHIND:]
        if self._size < limit and not stop.search(recent, len(recent) - len(chunk)):
            return False
        self._slide()
        return True

    def close(self) -> None:
        self.closed = True
        self._slide()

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
            if self.closed or self._size >= limit:
                return min(limit, self._size), ""
            start = max(start, self._size)
            self._wanted = (stop, limit)
            yield

    def char(self, position: int) -> Reading[str]:
        """The character at a position, or "" past the end of the text."""
        while position >= self._size and not self.closed:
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
        return self.take_gap(self._size)
