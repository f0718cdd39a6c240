"""Put segments together again, closing the holes that dropped ones leave."""

import re
from dataclasses import replace

from veraguard.text.prose import Prose
from veraguard.text.segment import Layout, Segment

_COMMA = re.compile(r"\s*,\s*")
_ROW_START = re.compile(r"[\r\n][^|\r\n]*$")


class Assembler:
    """Builds one output. With every segment kept, it is the source, character for character.

    A table cell or a JSON string is built as a text of its own, and the syntax around it stays.
    """

    def __init__(self) -> None:
        self.dropped_labels: list[Segment] = []  # those that went with all that was under them
        self._text = Prose(self.dropped_labels)
        self._field: _Field | None = None

    def add(self, segment: Segment, keep: bool) -> str:
        """Take the next segment, and return the output that can be released now."""
        layout, field = segment.layout, self._field
        if not (field or layout.field):
            return self._text.add(segment, keep)
        if field and field.start == layout.field_start:
            return field.add(segment, keep)
        output, gap = field.close(layout.gap) if field else ("", layout.gap)
        self._field = None
        if layout.field:
            opening, quote, gap = gap.rpartition('"') if layout.field == "json" else (gap, "", "")
            self._field = _Field(layout, self._text.outdent(opening) + quote, self.dropped_labels)
        segment = replace(segment, layout=layout._replace(gap=gap))
        return output + (self._field or self._text).add(segment, keep)

    def close(self, tail: str) -> str:
        """Take the splitter's tail, and return the rest of the output."""
        output, tail = self._field.close(tail) if self._field else ("", tail)
        self._field = None
        return output + self._text.close(tail)


class _Field:
    """A table cell or JSON string. The syntax that opens it waits until something in it is kept."""

    def __init__(self, layout: Layout, opening: str, dropped_labels: list[Segment]) -> None:
        self.start = layout.field_start
        self._is_json, self._in_array = layout.field == "json", layout.in_array
        self._opening: str | None = opening
        self._text = Prose(dropped_labels, self._is_json)

    def add(self, segment: Segment, keep: bool) -> str:
        return self._opened(self._text.add(segment, keep))

    def close(self, gap: str) -> tuple[str, str]:
        """Take the gap after the last segment. Returns the output, and what is left of the gap."""
        tail = quote = ""
        if self._is_json and '"' in gap:
            tail, quote, gap = gap.partition('"')
        output = self._opened(self._text.close(tail))
        opening = self._opening
        if opening is None:
            return output + quote, gap
        if not self._in_array:
            # An empty first cell needs a pipe before it, or the others would move left.
            needs_pipe = not self._is_json and _ROW_START.search(opening)
            return opening + ("|" if needs_pipe else quote), gap
        comma = _COMMA.match(gap)
        if comma and "," not in opening:  # the array's next item is now its first
            gap = opening[:-1] + gap[comma.end() :]
        return "", gap

    def _opened(self, output: str) -> str:
        if output and self._opening is not None:
            output, self._opening = self._opening + output, None
        return output
