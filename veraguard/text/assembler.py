"""Put segments together again, closing the holes that dropped ones leave."""

import re

from veraguard.text.lines import TAB
from veraguard.text.segment import QUOTE, Container, Layout, Mark, Segment

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
# What would turn into a heading, quote, list item, fence or rule at the start of a line.
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)](?:\s|$))|(?=(?:#{1,6}|[-+*]|[-=]+)(?:\s|$)|>|~~~|```)")
_NUMBER = re.compile(r"\d+")


class Assembler:
    """Builds one output. With every segment kept, it is the source, character for character."""

    def __init__(self) -> None:
        self._last: Layout | None = None  # of the segment written last
        self._label: Segment | None = None  # held until something under it is kept
        self._marks: tuple[Mark, ...] = ()  # open in the output
        self._hole: _Hole | None = None
        self._hole_before_label: _Hole | None = None

    def add(self, segment: Segment, keep: bool) -> str:
        """Take the next segment, and return the output that can be released now."""
        layout, label = segment.layout, self._label
        output = ""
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
        self._drop(label)
        if self._hole:
            self._hole.absorb(hole_after)
        return ""

    def _drop(self, segment: Segment) -> str:
        layout = segment.layout
        if self._hole is None:
            self._hole = _Hole(layout)
        else:
            self._hole.absorb(_Hole(layout))
        closed = {mark: closer for mark, closer in layout.closes if mark in self._marks}
        self._marks = tuple(mark for mark in self._marks if mark not in closed)
        return "".join(closed.values())

    def _write(self, segment: Segment) -> str:
        layout, gap, text = segment.layout, segment.layout.gap, segment.text
        if self._hole:
            gap = self._hole.bridge(self._last, layout)
            text = (
                "".join(mark.opener for mark in layout.inherits if mark not in self._marks) + text
            )
            was_inside_line = segment.start != layout.block and not _LINE_BREAK.search(layout.gap)
            if was_inside_line and (self._last is None or _LINE_BREAK.search(gap)):
                start = _BLOCK_START.match(text)
                text = f"{start[0]}\\{text[start.end() :]}" if start else text
        self._last, self._marks, self._hole = layout, layout.leaves, None
        return gap + text


def _is_under(layout: Layout, label: Layout) -> bool:
    """Whether a segment is in a label's paragraph or list item."""
    if layout.block == label.block:
        return True
    parent = label.containers[-1:]
    return bool(parent) and parent[0].marker != QUOTE and parent[0] in layout.containers


class _Hole:
    """The separators around a run of dropped segments."""

    def __init__(self, layout: Layout) -> None:
        self.first = self.strongest = layout.gap
        self.nesting: tuple[Container, ...] | None = layout.containers  # None if it varies
        self.block = layout.block  # the last block that lost a segment
        self.prefix = _cut(layout.gap)[1]  # the markers before the first segment it lost

    def absorb(self, later: "_Hole") -> None:
        self.strongest = max(self.strongest, later.strongest, key=_strength)
        if later.nesting != self.nesting:
            self.nesting = None
        if later.block != self.block:
            self.block, self.prefix = later.block, later.prefix

    def bridge(self, last: Layout | None, following: Layout) -> str:
        """The separator to write between the kept segments on either side."""
        strongest = max(self.strongest, following.gap, key=_strength)
        if last and last.block == following.block:
            return strongest or " "
        prefix = self.prefix if following.block == self.block else _cut(following.gap)[1]
        unwritten = [c for c in following.containers if not last or c not in last.containers]
        prefix = _restore_markers(prefix, unwritten)
        if last is None:
            return _cut(self.first)[0] + prefix
        breaks = _cut(strongest)[0]
        line_ends = _LINE_BREAK.findall(breaks)
        were_adjacent = last.containers == self.nesting == following.containers
        if (
            len(line_ends) == 1
            and not were_adjacent
            and _needs_blank_line(last, following, unwritten)
        ):
            shared = following.containers[: len(following.containers) - len(unwritten)]
            breaks += _quote_markers(shared) + line_ends[0]
        return breaks + prefix if breaks else strongest


def _cut(gap: str) -> tuple[str, str]:
    """A gap's line breaks, and the markers and indentation after them."""
    end = max(gap.rfind("\n"), gap.rfind("\r")) + 1
    return gap[:end], gap[end:]


def _strength(gap: str) -> tuple[int, int, bool]:
    """More line breaks win, then leaving a quote, then a hard break."""
    breaks = _cut(gap)[0]
    return len(_LINE_BREAK.findall(breaks)), -breaks.count(QUOTE), breaks.startswith(("  ", "\\"))


def _restore_markers(prefix: str, unwritten: list[Container]) -> str:
    """Give the bullet of an item that lost its first paragraph to what remains of the item."""
    for _, column, marker in unwritten:
        padded = prefix.expandtabs(TAB).ljust(column)
        rest = padded[column:]
        if marker != QUOTE and not rest[:1].strip():
            indent = len(rest) - len(rest.lstrip())
            prefix = padded[:column] + marker + rest[min(indent, len(marker)) :]
    return prefix


def _needs_blank_line(last: Layout, following: Layout, unwritten: list[Container]) -> bool:
    """Whether, on the very next line, a block would be read as more of the one before."""
    if not unwritten:
        return True
    depth = len(following.containers) - len(unwritten)
    has_sibling = len(last.containers) > depth
    if unwritten[0].marker == QUOTE:
        return has_sibling
    number = _NUMBER.match(unwritten[0].marker)
    return not has_sibling and number is not None and int(number[0]) != 1


def _quote_markers(containers: tuple[Container, ...]) -> str:
    """A line that is blank within these containers."""
    line = ""
    for _, column, marker in containers:
        if marker == QUOTE:
            line = line.ljust(column) + QUOTE
    return line
