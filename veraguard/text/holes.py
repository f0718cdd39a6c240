"""Choose the separator, bullets and indentation to write where segments were dropped."""

import re
from itertools import pairwise, zip_longest

from veraguard.text.lines import TAB
from veraguard.text.segment import QUOTE, Container, Layout

LINE_BREAK = re.compile(r"\r\n|\r|\n")
_LINE_PREFIX = re.compile(r"(?<=[\r\n])[ \t>]+")
_NUMBER = re.compile(r"\d+(?=[.)])")


class Hole:
    """The separators around a run of dropped segments."""

    def __init__(self, layout: Layout) -> None:
        self.first = self.strongest = layout.gap
        # None if it varies
        self.nesting: tuple[Container, ...] | None = _in_markdown(layout.containers)
        self.block = layout.block  # the last block that lost a segment
        self.prefix = _cut(layout.gap)[1]  # the markers before the first segment it lost

    def absorb(self, later: "Hole") -> None:
        self.strongest = max(self.strongest, later.strongest, key=_strength)
        if later.nesting != self.nesting:
            self.nesting = None
        if later.block != self.block:
            self.block, self.prefix = later.block, later.prefix

    def bridge(self, last: Layout | None, following: Layout, gone: set[Container]) -> str:
        """The separator to write between the kept segments on either side.

        `gone` holds the list items that have left only their children, and gains any new one.
        """
        strongest = max(self.strongest, following.gap, key=_strength)
        if last and last.block == following.block:
            return outdent(strongest, following, gone) or " "
        prefix = self.prefix if following.block == self.block else _cut(following.gap)[1]
        written = last.containers if last else ()
        for parent, child in pairwise(following.containers):
            is_list = QUOTE not in (parent.marker, child.marker)
            if is_list and parent not in written and _is_missing(parent, prefix):
                gone.add(parent)
        shown = tuple(each for each in following.containers if each not in gone)
        unwritten = [each for each in shown if each not in written]
        prefix = outdent("\n" + _restore_markers(prefix, unwritten), following, gone)[1:]
        if last is None:
            return _cut(self.first)[0] + prefix
        breaks = _cut(strongest)[0]
        if not breaks:
            return self.first if following.block == self.block else strongest
        line_ends = LINE_BREAK.findall(breaks)
        before = tuple(each for each in written if each not in gone)
        if (
            len(line_ends) == 1
            and not _in_markdown(before) == self.nesting == _in_markdown(shown)
            and _needs_blank_line(before, shown, unwritten)
        ):
            markers = _quote_markers(shown[: len(shown) - len(unwritten)])
            breaks += markers + line_ends[0]
        return outdent(breaks, following, gone) + prefix


def outdent(text: str, layout: Layout, gone: set[Container]) -> str:
    """Take away, after each line break, the indentation that the items in `gone` called for."""
    if gone.isdisjoint(layout.containers):
        return text
    removed: set[int] = set()
    for parent, child in zip_longest(layout.containers, layout.containers[1:]):
        if parent in gone:
            end = child.column if child else parent.column + len(parent.marker)
            removed.update(range(parent.column, end))

    def shorten(prefix: re.Match[str]) -> str:
        column, kept = 0, []
        for char in prefix[0]:
            if char == QUOTE or column not in removed:
                kept.append(char)
            column += TAB - column % TAB if char == "\t" else 1
        return "".join(kept)

    return _LINE_PREFIX.sub(shorten, text)


def _in_markdown(containers: tuple[Container, ...]) -> tuple[Container, ...]:
    """To Markdown, lines with emoji for bullets are lines of one paragraph."""
    return tuple(each for each in containers if not each.is_symbol)


def _is_missing(item: Container, prefix: str) -> bool:
    return not prefix.expandtabs(TAB)[item.column : item.column + 1].strip()


def _cut(gap: str) -> tuple[str, str]:
    """A gap's line breaks, and the markers and indentation after them."""
    end = max(gap.rfind("\n"), gap.rfind("\r")) + 1
    return gap[:end], gap[end:]


def _strength(gap: str) -> tuple[int, int, bool]:
    """More line breaks win, then leaving a quote, then a hard break."""
    breaks = _cut(gap)[0]
    return len(LINE_BREAK.findall(breaks)), -breaks.count(QUOTE), breaks.startswith(("  ", "\\"))


def _restore_markers(prefix: str, unwritten: list[Container]) -> str:
    """Give the bullet of an item that lost its first paragraph to what remains of the item."""
    for _, column, marker in unwritten:
        padded = prefix.expandtabs(TAB).ljust(column)
        rest = padded[column:]
        if marker != QUOTE and not rest[:1].strip():
            indent = len(rest) - len(rest.lstrip())
            prefix = padded[:column] + marker + rest[min(indent, len(marker)) :]
    return prefix


def _needs_blank_line(
    last: tuple[Container, ...], following: tuple[Container, ...], unwritten: list[Container]
) -> bool:
    """Whether, on the very next line, a block would be read as more of the one before."""
    if not unwritten or unwritten[0].is_symbol:
        return True
    depth = len(following) - len(unwritten)
    has_sibling = len(_in_markdown(last)) > depth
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
