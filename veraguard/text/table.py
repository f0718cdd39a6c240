"""Read a table: cells that hold a sentence become segments, and all the rest is "table"."""

import re
from dataclasses import replace

from veraguard.text.classify import is_sentence
from veraguard.text.lines import Line, read_line
from veraguard.text.segment import Layout, Segment
from veraguard.text.source import LINE_END, PIECE, Reading, Source

PIPE = re.compile(r"[|\r\n]")
_CELL = re.compile(r"(?:\\\||[^|])+")


def read_table(source: Source, start: int, end: int, layout: Layout) -> Reading[Line]:
    """Emit the header, from `start` to the line end after `end`, and the rows below it.

    Returns the line after the table.
    """
    end, _ = yield from source.find(LINE_END, end)
    after_cell = False
    while True:
        line = yield from read_line(source, (yield from source.next_line(end)), layout.containers)
        is_row = not (line.blank or line.opens or line.first == "#") and (
            (yield from source.find(PIPE, line.start, 200))[1] == "|"
        )
        if not is_row or end - start >= PIECE:
            source.emit(start, end, "table", layout)
            start, after_cell = line.start, False
        if not is_row:
            return line
        end, _ = yield from source.find(LINE_END, line.start)
        for cell in _sentence_cells(source, line.start, end):
            if not after_cell or source.slice(start, cell[0].start).strip("| \t\r\n"):
                source.emit(start, cell[0].start, "table", layout)
            for segment in cell:
                source.emit(
                    segment.start, segment.end, segment.reason, segment.layout, segment.plain
                )
            start, after_cell = cell[-1].end, True


def _sentence_cells(source: Source, start: int, end: int) -> list[list[Segment]]:
    """The segments of each cell in a row that has a sentence among them."""
    cells: list[list[Segment]] = []
    first = None
    for cell in _CELL.finditer(source.slice(start, end)):
        if not source.open_field or (first is not None and " " not in cell[0].strip()):
            continue
        inner, base = source.open_field("cell"), start + cell.start()
        segments = [
            replace(
                each,
                start=base + each.start,
                end=base + each.end,
                reason=each.reason or (None if is_sentence(each.plain) else "table"),
                layout=each.layout._replace(
                    block=base, containers=(), about=first or "", field="cell", field_start=base
                ),
            )
            for each in inner.feed(cell[0]) + inner.finish()
        ]
        if first is None:
            first = " ".join(each.plain for each in segments)[:200]
        if any(each.reason is None for each in segments):
            cells.append(segments)
    return cells
