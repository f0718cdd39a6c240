"""Read a JSON string as a text of its own, and give its segments their spans in the source."""

import re
from bisect import bisect_right

from veraguard.text.classify import is_short_value
from veraguard.text.escapes import ESCAPE, unescape
from veraguard.text.segment import Layout, Segment
from veraguard.text.source import NOT_SPACE, Reading, Source

_SPECIAL = re.compile(r'["\\\n]')
_NOT_ESCAPE = re.compile(r"[^\\u\da-fA-F]")
_FENCES = frozenset({"```", "~~~"})


def starts_fence(source: Source, line_start: int) -> Reading[bool]:
    start, _ = yield from source.find(NOT_SPACE, line_start, 100)
    return bool((yield from source.match(start, _FENCES)))


class JsonString:
    """The quotes are in no segment: the assembler finds them in the gaps on either side."""

    def __init__(self, source: Source, inner: Source, place: Layout) -> None:
        """`inner` splits the decoded text. `place.field_start` is just after the opening quote."""
        self._source, self._inner, self._place = source, inner, place
        self._decoded, self._raw = [0], [place.field_start]  # positions that match, after escapes
        self._has_segments = False

    def read(self) -> Reading[int]:
        """Emit the string's segments, and return the position after it."""
        source, position, size = self._source, self._place.field_start, 0
        while char := (yield from source.char(position)):
            raw = text = source.arrived(position, _SPECIAL) or char
            if char == "\\":
                raw = yield from self._read_escape(position)
                text = unescape(raw)
                self._decoded.append(size + 1)
                self._raw.append(position + len(raw))
            elif char == '"':  # models forget to escape the quotes inside a string
                if (yield from source.find(NOT_SPACE, position + 1, 100))[1] in ",}]/\r\n":
                    break
            elif char == "\n" and (yield from starts_fence(source, position + 1)):
                break
            position, size = position + len(raw), size + len(text)
            self._emit(self._inner.feed(text), position)
        self._emit(self._inner.finish(), position)
        if char != '"':
            return position
        if not self._has_segments:  # so that no gap holds the quotes of a third string
            source.emit(position, position + 1, "code", Layout("", self._place.block))
        source.skip(position + 1)
        return position + 1

    def _read_escape(self, position: int) -> Reading[str]:
        end = position + 2
        if (yield from self._source.char(position + 1)) == "u":
            end, _ = yield from self._source.find(_NOT_ESCAPE, position, 12)
        escape = ESCAPE.match(self._source.slice(position, end))
        return escape[0] if escape else "\\"

    def _in_source(self, position: int) -> int:
        index = bisect_right(self._decoded, position) - 1
        return self._raw[index] + position - self._decoded[index]

    def _emit(self, segments: list[Segment], read_to: int) -> None:
        source, place = self._source, self._place
        source.skip(read_to)
        if not segments:
            return
        held = source.take_gap(read_to)
        base = previous = read_to - len(held)
        for segment in segments:
            start, end, inner = *map(self._in_source, (segment.start, segment.end)), segment.layout
            layout = inner._replace(
                gap=held[previous - base : start - base],
                block=self._in_source(inner.block),
                containers=tuple(
                    each._replace(position=self._in_source(each.position))
                    for each in inner.containers
                ),
                about=place.about,
                field=place.field,
                field_start=place.field_start,
                in_array=place.in_array,
            )
            reason, plain = segment.reason, segment.plain
            if reason is None and is_short_value(plain):
                reason = "fragment"
            text = held[start - base : end - base]
            source.segments.append(Segment(start, end, text, plain, reason, layout))
            previous = end
        source.put_back(held[previous - base :])
        self._has_segments = True
