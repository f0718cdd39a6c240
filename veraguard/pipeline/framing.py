"""Finds the sentences that a label, lead-in or heading presents as myths, mistakes or a quiz."""

import re
from dataclasses import dataclass
from typing import Literal

from veraguard.pipeline import wording
from veraguard.pipeline.outline import PROSE, is_within, items_of, line_breaks_before
from veraguard.text import Segment

_BOLD_LEVEL, _LEAD_IN_LEVEL = 7, 8  # below the six levels of headings
_LONGEST_TITLE = 300
_SET_OFF = re.compile(r"\W{0,3}(?:\*\*|__|[\"“])|\W{0,3}(?:Q|Question |Statement )\d")
_CROSS = re.compile(r"^\W{0,3}[❌✗✘✖🚫]|[❌✗✘✖]\W{0,3}$")
_DRAWBACKS = re.compile(r"\b(?:cons|drawbacks|disadvantages|downsides|limitations|weaknesses)\b")
_ANNOUNCES = re.compile(r"\b(?:here|below|following|these|let's|let us|there are|whether|each)\b")
_STATES_THE_POINT = re.compile(r"^(?:not )?\w+ing\b|\b(?:is|are|can|have|has|do|does|will)\b")
_CONTINUES = re.compile(r"(?:it|they|this|that|so)\b(?!.*(?:\bnot\b|n't))")
_PIPE = re.compile(r"(?<!\\)\|")


@dataclass
class _Section:
    """What is under one heading or lead-in."""

    reason: str | None
    level: int
    items: tuple[int, ...]
    takes_prose: bool = True
    style: Literal["prose", "list", "set off"] | None = None  # how its entries are written


class Framing:
    """Reads one text in order, and never looks ahead."""

    def __init__(self) -> None:
        self._sections: list[_Section] = []
        self._title: _Section | None = None  # opens a section if its line ends after it
        self._stated: tuple[int, ...] = ()  # the last list item that held a sentence
        self._reason: str | None = None  # for the current line
        self._is_labelled = False  # a label covers its line, a section only an entry's start
        self._is_first = True  # no sentence has come since the line's start or its label
        self._lists_drawbacks = False  # there a cross marks what is bad, not what is untrue
        self._table = _Table()

    def reason_for(self, segment: Segment) -> str | None:
        """Why the next segment is not asserted, or None if nothing so far says so."""
        if segment.reason == "table" or segment.layout.field == "cell":
            self._table.read(segment)
        if segment.reason not in (*PROSE, "heading"):
            return None
        if segment.layout.field:
            name = self._table.column() if segment.layout.field == "cell" else segment.layout.about
            if reason := wording.title_reason(wording.normalise(name[:_LONGEST_TITLE])):
                return reason
        if segment.layout.field or line_breaks_before(segment):
            self._start_line(segment)
        if segment.reason is None:
            return self._read_sentence(segment)
        self._read_title(segment)
        return None

    def next_column(self) -> str:
        """The header of the table column after that of the last cell read."""
        return self._table.next_column

    def _start_line(self, segment: Segment) -> None:
        if self._title and not segment.layout.field:
            self._sections.append(self._title)
        self._title, self._reason, self._is_labelled, self._is_first = None, None, False, True
        while self._sections and self._ends(self._sections[-1], segment):
            self._sections.pop()
        if self._sections and not segment.layout.field and self._is_entry(segment):
            self._reason = self._sections[-1].reason

    def _ends(self, section: _Section, segment: Segment) -> bool:
        items = items_of(segment)
        if not is_within(items, section.items):
            return True
        if level := _heading_level(segment):
            return level <= section.level
        if items != section.items:
            return False
        if section.style == "list":
            return True
        if section.level < _LEAD_IN_LEVEL or section.style == "set off":
            return False
        if section.style == "prose":
            return line_breaks_before(segment) > 1
        return not section.takes_prose and not _SET_OFF.match(segment.text)

    def _is_entry(self, segment: Segment) -> bool:
        """Whether a line is one of the section's myths, rather than a remark on one."""
        section, items = self._sections[-1], items_of(segment)
        if _heading_level(segment):
            return False
        if items != section.items:
            if section.style == "set off":
                return False
            section.style = "list"
            return len(self._stated) <= len(section.items) or not is_within(items, self._stated)
        if segment.reason is None and _SET_OFF.match(segment.text):
            section.style = "set off"
            return True
        if section.style is None and segment.reason is None:
            section.style = "prose"
            return True
        return section.style == "prose" and line_breaks_before(segment) == 1

    def _read_title(self, segment: Segment) -> None:
        words = wording.normalise(segment.plain[:_LONGEST_TITLE])
        title, rest = wording.split_label(words)
        reason, level = wording.title_reason(title), _heading_level(segment)
        if not items_of(segment) or not segment.layout.is_label:
            self._lists_drawbacks = bool(_DRAWBACKS.search(title))
        if rest and reason != "quiz" and not title.endswith("s"):
            # In "Myth 1: Bats are blind" the myth is over, and the correction follows.
            reason = None if reason else wording.title_reason(rest.strip(" .:!?"))
        is_answer = not words.endswith(":") and wording.read_denial(words)
        is_question = segment.reason == "question" and reason != "quiz" and " " in words
        if is_answer or is_question:
            self._reason = None
        elif reason:
            self._title = _Section(reason, level or _LEAD_IN_LEVEL, items_of(segment))
            self._reason, self._is_labelled, self._is_first = reason, True, True
        elif wording.announces_truth(title) or (level and len(words.split()) > 2):
            self._turn_to_truth(segment)
            self._title = _Section(None, level or _LEAD_IN_LEVEL, items_of(segment))
        elif _STATES_THE_POINT.search(title) and segment.layout.is_label:
            self._reason, self._stated = None, items_of(segment)

    def _read_sentence(self, segment: Segment) -> str | None:
        words = wording.normalise(segment.plain)
        title, rest = wording.split_label(words)
        labelled = wording.title_reason(title)
        self._title = None
        if labelled and not rest and title[-1].isdigit():  # "Myth 1." reads as a sentence.
            self._title = _Section(labelled, _LEAD_IN_LEVEL, items_of(segment))
            self._reason, self._is_labelled, self._is_first = labelled, True, True
            return None
        if labelled and not rest and (_ANNOUNCES.search(words) or words[-1] not in '.!"”'):
            self._title = _Section(labelled, _LEAD_IN_LEVEL, items_of(segment), words[-1] != ".")
            return None
        if not is_within(items_of(segment), self._stated) or not self._stated:
            self._stated = items_of(segment)
        # Inside a line, "False: ..." answers the sentence before it.
        answers = wording.read_denial(words) and not line_breaks_before(segment)
        if labelled and rest and not answers and (len(title.split()) < 4 or ":" in words):
            self._reason, self._is_labelled = labelled, True
            if title.endswith("s"):  # The lines that follow "Myths: ..." are more of them.
                self._title = _Section(labelled, _LEAD_IN_LEVEL, items_of(segment), style="prose")
        elif rest and len(title.split()) < 4 and wording.announces_truth(title):
            self._turn_to_truth(segment)
        elif not self._is_first and self._has_moved_on(words):
            self._reason = None
        self._is_first = False
        bullet = "".join(each.marker for each in segment.layout.containers[-1:])
        is_bulleted = _CROSS.search(bullet) and line_breaks_before(segment)
        is_crossed = (is_bulleted or _CROSS.search(segment.text)) and not self._lists_drawbacks
        crossed = "mistake" if is_crossed else None
        return wording.own_reason(words) or self._reason or crossed

    def _has_moved_on(self, words: str) -> bool:
        return wording.turns_to_truth(words) or not (self._is_labelled or _CONTINUES.match(words))

    def _turn_to_truth(self, segment: Segment) -> None:
        self._reason = None
        section = self._sections[-1] if self._sections else None
        if section and section.items == items_of(segment) and section.style != "set off":
            section.reason = section.reason if _heading_level(segment) else None


class _Table:
    """Follows a table's syntax, to know which column a cell is in."""

    def __init__(self) -> None:
        self._header: list[str] = []
        self._pipes = 0
        self.next_column = ""

    def read(self, segment: Segment) -> None:
        lines = segment.text.splitlines()
        if len(lines) > 1 and "-" in lines[1] and not lines[1].strip("|-:> \t"):
            self._header = _PIPE.split(lines[0])
        *rows, row = re.split(r"[\r\n]", segment.layout.gap + segment.text)
        self._pipes = len(_PIPE.findall(row)) + (0 if rows else self._pipes)
        if segment.reason != "table":
            self.next_column = "".join(self._header[self._pipes + 1 :][:1])

    def column(self) -> str:
        return self._header[self._pipes] if self._pipes < len(self._header) else ""


def _heading_level(segment: Segment) -> int:
    """0 for all but headings."""
    if segment.reason != "heading" or segment.layout.is_label:
        return 0
    return min(len(segment.text) - len(segment.text.lstrip("#")), 6) or _BOLD_LEVEL
