"""Write the kept segments of one text, so that marks, labels and lists stay whole."""

import re
from collections.abc import Callable
from dataclasses import replace

from veraguard.text.escapes import escape, unescape
from veraguard.text.holes import LINE_BREAK, Hole, outdent
from veraguard.text.segment import QUOTE, Container, Layout, Mark, Segment

# What would turn into a heading, quote, list item, fence or rule at the start of a line.
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)](?:\s|$))|(?=(?:#{1,6}|[-+*]|[-=]+)(?:\s|$)|>|~~~|```)")
_SPEAKER = re.compile(
    r"(?:\[[\d:]+\] )?([*_]{0,2})[A-Z][\w.'’-]{0,30}(?: [A-Z\d#][\w.'’-]{0,30}){0,2}"
    r"(?: \([\w ]{1,30}\))?(?:\1:|:\1) +"
)


class Prose:
    """Builds a whole answer, a table cell, or (with `is_json`) the inside of a JSON string."""

    def __init__(self, dropped_labels: list[Segment], is_json: bool = False) -> None:
        self._dropped_labels = dropped_labels
        self._escape: Callable[[str], str] = escape if is_json else str
        self._unescape: Callable[[str], str] = unescape if is_json else str
        self._gone: set[Container] = set()  # dropped list items whose children took their place
        self._speaker = ""  # "Name: " from a dropped sentence, for the next kept one of that turn
        self._speaker_block = self._dialogue_block = -1
        self._last: Layout | None = None  # of the segment written last
        self._label: Segment | None = None  # held until something under it is kept
        self._marks: tuple[Mark, ...] = ()  # open in the output
        self._hole: Hole | None = None
        self._hole_before_label: Hole | None = None

    def add(self, segment: Segment, keep: bool) -> str:
        """Take the next segment, and return the output that can be released now."""
        layout, label = segment.layout, self._label
        output = ""
        if not keep and layout.pictures:
            output = self.add(replace(segment, layout=layout._replace(pictures=())), False)
            rest = layout._replace(gap="", inherits=layout.leaves, closes=())
            pictures = self._escape(" ".join(layout.pictures))
            return output + self.add(replace(segment, text=pictures, layout=rest), True)
        if label and not _is_under(layout, label.layout):
            output, label = self._settle_label(), None
        if not keep:
            return output + self._drop(segment)
        if label:
            output += self._write_label(label)
        if layout.is_label:
            self._label, self._hole_before_label, self._hole = segment, self._hole, None
            return output
        return output + self._write(segment)

    def close(self, tail: str) -> str:
        """Take the splitter's tail, and return the rest of the output."""
        output = self._settle_label()
        return "" if self._hole and self._last is None else output + tail

    def outdent(self, gap: str) -> str:
        """A gap within the block that was written last."""
        return outdent(gap, self._last, self._gone) if self._last else gap

    def _write_label(self, label: Segment) -> str:
        hole_after, self._hole, self._label = self._hole, self._hole_before_label, None
        output = self._write(label)
        self._hole = hole_after
        return output

    def _settle_label(self) -> str:
        """Nothing more comes under the held label: it goes if what was under it went."""
        label, hole_after = self._label, self._hole
        if label is None:
            return ""
        if hole_after is None:
            return self._write_label(label)
        self._hole, self._label = self._hole_before_label, None
        self._dropped_labels.append(label)
        self._drop(label)
        if self._hole:
            self._hole.absorb(hole_after)
        return ""

    def _decoded(self, layout: Layout) -> Layout:
        return layout._replace(gap=self._unescape(layout.gap))

    def _drop(self, segment: Segment) -> str:
        layout = self._decoded(segment.layout)
        if self._hole is None:
            self._hole = Hole(layout)
        else:
            self._hole.absorb(Hole(layout))
        self._follow_turn(segment)
        if speaker := _SPEAKER.match(segment.text):
            self._speaker, self._speaker_block = speaker[0], layout.block
        closed = {mark: closer for mark, closer in layout.closes if mark in self._marks}
        self._marks = tuple(mark for mark in self._marks if mark not in closed)
        return self._escape("".join(closed.values()))

    def _follow_turn(self, segment: Segment) -> None:
        """Forget the dropped speaker once this segment is past that turn."""
        block, gap = segment.layout.block, self._unescape(segment.layout.gap)
        is_new_line = LINE_BREAK.search(gap) and block != self._dialogue_block
        if block != self._speaker_block or is_new_line or _SPEAKER.match(segment.text):
            self._speaker = ""

    def _write(self, segment: Segment) -> str:
        layout, gap, text, last = segment.layout, segment.layout.gap, segment.text, self._last
        if self._gone:
            gap, text = self._outdent(gap, layout), self._outdent(text, layout)
            if not self._hole and last and _leaves_item(last, layout, self._gone):
                self._hole = Hole(self._decoded(layout))
                self._hole.nesting = None
        if self._hole:
            gap, text = self._close_hole(self._hole, segment)
        if _SPEAKER.match(text):
            self._dialogue_block = layout.block
        self._last, self._marks, self._hole, self._speaker = layout, layout.leaves, None, ""
        return gap + text

    def _outdent(self, text: str, layout: Layout) -> str:
        decoded = self._unescape(text)
        shorter = outdent(decoded, layout, self._gone)
        return text if shorter == decoded else self._escape(shorter)

    def _close_hole(self, hole: Hole, segment: Segment) -> tuple[str, str]:
        """The gap and the text to write for the first kept segment after dropped ones."""
        layout = self._decoded(segment.layout)
        gap = hole.bridge(self._last, layout, self._gone)
        if gap == " " and not layout.gap and segment.reason == "markup":
            gap = ""
        self._follow_turn(segment)
        openers = "".join(mark.opener for mark in layout.inherits if mark not in self._marks)
        text = self._speaker + self._escape(openers) + self._outdent(segment.text, layout)
        was_inside_line = segment.start != layout.block and not LINE_BREAK.search(layout.gap)
        starts_line = (self._last is None or LINE_BREAK.search(gap)) and layout.field != "cell"
        if was_inside_line and starts_line and (start := _BLOCK_START.match(text)):
            text = start[0] + self._escape("\\") + text[start.end() :]
        return self._escape(gap), text


def _leaves_item(last: Layout, layout: Layout, gone: set[Container]) -> bool:
    """Whether a segment follows the last paragraph of an item that has lost its bullet."""
    return any(item in gone and item not in layout.containers for item in last.containers[-1:])


def _is_under(layout: Layout, label: Layout) -> bool:
    """Whether a segment is in a label's paragraph or list item."""
    if layout.block == label.block:
        return True
    parent = label.containers[-1:]
    return bool(parent) and parent[0].marker != QUOTE and parent[0] in layout.containers
