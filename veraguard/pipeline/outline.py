"""Where a segment stands among lines and list items."""

import re

from veraguard.text.segment import QUOTE, Segment

PROSE = (None, "fragment", "question")  # the reasons of segments that are sentences, or nearly

_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def items_of(segment: Segment) -> tuple[int, ...]:
    """The positions of the list items that hold a segment, outermost first."""
    return tuple(each.position for each in segment.layout.containers if each.marker != QUOTE)


def is_within(items: tuple[int, ...], parent: tuple[int, ...]) -> bool:
    """Whether `items` is the place `parent`, or is nested in it."""
    return items[: len(parent)] == parent


def line_breaks_before(segment: Segment) -> int:
    """0 inside a line, 1 on the next line, more after a blank one or at the start of the text."""
    gap = segment.layout.gap
    return 2 if segment.start == len(gap) else len(_LINE_BREAK.findall(gap))
