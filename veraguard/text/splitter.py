"""Turn a text, whole or in chunks, into segments."""

from veraguard.text import blocks
from veraguard.text.json_block import read_json
from veraguard.text.lines import Line, read_line
from veraguard.text.paragraph import Paragraph
from veraguard.text.segment import Layout, Segment
from veraguard.text.source import NOT_SPACE, Reading, Source


class Splitter:
    """Splits one stream. However it is cut into chunks, the segments are the same.

    After `close`, `tail` is the source text that follows the last segment.
    """

    def __init__(self) -> None:
        self.tail = ""
        self._source = Source()
        self._parser = _read_document(self._source)

    def feed(self, chunk: str) -> list[Segment]:
        """Take more text, and return the segments that it completes."""
        if self._source.closed:
            raise ValueError("This splitter is closed; use a new one for each text.")
        return self._resume() if self._source.extend(chunk) else []

    def close(self) -> list[Segment]:
        """End the text, and return the remaining segments."""
        if self._source.closed:
            return []
        self._source.close()
        segments = self._resume()
        self.tail = self._source.tail()
        return segments

    def _resume(self) -> list[Segment]:
        next(self._parser, None)
        segments, self._source.segments = self._source.segments, []
        return segments


def split(text: str) -> list[Segment]:
    """The segments of a whole text."""
    splitter = Splitter()
    return splitter.feed(text) + splitter.close()


def _read_document(source: Source) -> Reading[None]:
    byte_order_mark = (yield from source.char(0)) == "\ufeff"
    line = yield from read_line(source, int(byte_order_mark), ())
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
        return (yield from blocks.read_table(source, line.start, block.end, layout))
    if block.kind == "fence":
        end = yield from blocks.read_fence(source, line, block)
    elif block.kind == "json":
        end = yield from read_json(source, line.start, layout, blocks.PIECE)
    elif block.closer:
        end = yield from blocks.read_enclosed(source, line.start, block.closer, block.kind, layout)
    else:
        end = block.end
        source.emit(line.start, end, block.kind, layout)
    end, char = yield from source.find(NOT_SPACE, end)
    if char in "\r\n":
        end = yield from source.next_line(end)
    return (yield from read_line(source, end, line.containers))
