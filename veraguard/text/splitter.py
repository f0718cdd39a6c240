"""Turn a text, whole or in chunks, into segments."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import partial

from veraguard.text import blocks
from veraguard.text.enclosures import read_to_closer
from veraguard.text.json_block import read_json
from veraguard.text.lines import Line, read_line
from veraguard.text.paragraph import Paragraph
from veraguard.text.segment import Layout, Segment
from veraguard.text.source import NOT_SPACE, Reading, Source
from veraguard.text.table import read_table
from veraguard.text.tags import check_reasoning_tags, tags_with


class Splitter:
    """Splits one text. However `feed` gets it in chunks, the segments are the same.

    `reasoning_tags` are (opening, closing) pairs to know besides the built-in ones, and
    `starts_in_reasoning` says that the prompt has opened such a block. After `close` or `whole`,
    `tail` is the source text that follows the last segment.
    """

    def __init__(
        self, reasoning_tags: Iterable[tuple[str, str]] = (), starts_in_reasoning: bool = False
    ) -> None:
        self.tail = ""
        self._tags = tags_with(check_reasoning_tags(reasoning_tags))
        self._starts_in_reasoning = starts_in_reasoning
        self._source = self._open(0 if starts_in_reasoning else None)

    def feed(self, chunk: str) -> list[Segment]:
        """Take more text, and return the segments that it completes."""
        if self._source.closed:
            raise ValueError("This splitter is closed; use a new one for each text.")
        return self._source.feed(chunk)

    def close(self) -> list[Segment]:
        """End the text, and return the remaining segments."""
        if self._source.closed:
            return []
        segments = self._source.finish()
        self.tail = self._source.tail()
        return segments

    def whole(self, text: str) -> list[Segment]:
        """`feed` and `close` for a text that is all at hand.

        Unlike a stream, it takes everything before a lone closing tag for reasoning.
        """
        can_look_ahead = not (self._starts_in_reasoning or self._source.size)
        segments = self.feed(text) + self.close()
        for position in self._tags.lone_closers(text) if can_look_ahead else ():
            holder = segments[bisect_right(segments, position, key=lambda each: each.start) - 1]
            is_quoted = text.count("`", max(holder.start, position - 200), position) % 2
            if not (is_quoted or holder.layout.field or holder.reason in ("code", "tool_call")):
                self._source = self._open(position)
                return self.feed(text) + self.close()
        return segments

    def _open(self, reasoning_to: int | None) -> Source:
        parse = partial(_read_document, reasoning_to=reasoning_to)
        tags = self._tags
        return Source(
            parse,
            tags,
            lambda field: Source(_read_cell if field == "cell" else _read_document, tags),
        )


def split(text: str) -> list[Segment]:
    """The segments of a whole text."""
    return Splitter().whole(text)


def _read_document(source: Source, reasoning_to: int | None = None) -> Reading[None]:
    """With `reasoning_to`, the text is reasoning up to the first closing tag from there on."""
    start = int((yield from source.char(0)) == "\ufeff")
    if reasoning_to is not None:
        end, closers = max(start, reasoning_to), source.tags.reasoning_closers
        start = yield from read_to_closer(source, start, end, closers, "reasoning", Layout())
    yield from _read_blocks(source, (yield from read_line(source, start, ())))


def _read_cell(source: Source) -> Reading[None]:
    """A cell has no blocks: a dash or a "#" at its start is text."""
    start, first = yield from source.find(NOT_SPACE, 0)
    line = yield from Paragraph(source, Line(start, first, 0, 0, (), False)).read()
    yield from _read_blocks(source, line)


def _read_blocks(source: Source, line: Line) -> Reading[None]:
    while line.first:
        if line.blank:
            source.skip(line.start)
            start = yield from source.next_line(line.start)
            line = yield from read_line(source, start, line.containers)
        else:
            line = yield from _read_block(source, line)


def _read_block(source: Source, line: Line) -> Reading[Line]:
    """Emit the block that starts on this line, and return the line after it."""
    block = yield from blocks.recognise(source, line)
    if block is None or block.kind in ("label", "bold"):
        return (yield from Paragraph(source, line).read(block))
    layout = Layout("", line.start, line.containers)
    if block.kind == "indented":
        return (yield from blocks.read_indented(source, line))
    if block.kind == "table":
        return (yield from read_table(source, line.start, block.end, layout))
    if block.kind == "fence":
        end = yield from blocks.read_fence(source, line, block)
    elif block.kind == "json":
        end = yield from read_json(source, line.start, line.start, layout)
    else:
        end = yield from read_to_closer(
            source, line.start, block.end, block.closers, block.kind, layout
        )
    end, char = yield from source.find(NOT_SPACE, end)
    if char in "\r\n":
        end = yield from source.next_line(end)
    return (yield from read_line(source, end, line.containers))
