"""Keeps a sentence from being flagged when its writer does not assert it."""

import re
from dataclasses import dataclass

from veraguard.pipeline import wording
from veraguard.pipeline.framing import Framing
from veraguard.pipeline.leaning import leans_back
from veraguard.pipeline.outline import PROSE, is_within, items_of, line_breaks_before
from veraguard.text import Segment
from veraguard.verifiers.claims import Assessment

_MOST_HELD = 8
_FALSE_LABEL = re.compile(r"(?:false|wrong|incorrect|untrue|not true|fiction|lies?) ?:")
_FALSE_FIELD = re.compile(
    r" *\|[^\w|]*(?:false|myth)[^\w|]*\|"
    r'|"\s*,\s*"(?:answer|verdict|(?:is_?)?(?:true|correct))"\s*:\s*"?false',
    re.IGNORECASE,
)
_VERDICT_COLUMN = re.compile(
    r"\b(?:answer|verdict|true|truth|false|t ?/ ?f|fact|myth|correct|accura\w+|rating|status"
    r"|result)",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Judged:
    """A segment with its assessment. `index` counts the segments of its text."""

    index: int
    segment: Segment
    assessment: Assessment


class Denials:
    """Holds a flagged sentence until the next one shows whether the writer takes it back.

    A sentence that is not flagged never waits. If it is then denied, `add` returns it a second
    time, with its new assessment.
    """

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._framing = Framing()
        self._count = 0
        self._held: list[Judged] = []
        self._last: Judged | None = None  # the sentence that a denial would be about

    def add(self, segment: Segment, assessment: Assessment) -> list[Judged]:
        """Take the next segment, and return those that are now settled, in order."""
        new = Judged(self._count, segment, assessment)
        self._count += 1
        reason = self._framing.reason_for(segment)
        words = wording.normalise(segment.plain) if segment.reason in (*PROSE, "heading") else ""
        denied = self._take_back(new, words, is_labelled=reason is not None)
        if denied:
            revised = [each for each in denied if each not in self._held]
            if self._is_flagged(new):  # Without its denial, the myth would stand as true.
                new.assessment = Assessment(reason="denial")
            if denied[-1].assessment.reason != "quiz":
                self._last = None
            return [*revised, *self.release(), new]
        if reason:
            new.assessment = Assessment(reason=reason)
        is_aside = _is_aside(segment, words)
        if not is_aside:
            self._last = new if segment.reason is None else None
        if self._is_flagged(new) or (is_aside and self._held):
            earlier = self.release() if len(self._held) >= _MOST_HELD else []
            self._held.append(new)
            return earlier
        return [*self.release(), new]

    def release(self) -> list[Judged]:
        """Stop waiting, as at the end of the text."""
        held, self._held = self._held, []
        return held

    def _take_back(self, new: Judged, words: str, *, is_labelled: bool) -> list[Judged]:
        """Give a reason to each earlier sentence that `new` denies, and return those."""
        last = self._last
        denial = last and self._read_denial(new, last, words, is_labelled=is_labelled)
        if not last or not denial:
            return []
        denied = [last]
        for earlier in reversed(self._held):
            if earlier is not last and self._is_flagged(earlier):
                first = denied[0].segment.plain
                if not denial.is_plural and not leans_back(first, earlier.segment.plain):
                    break
                denied.insert(0, earlier)
        for each in denied:
            if each.assessment.reason not in ("myth", "mistake"):
                each.assessment = Assessment(reason=denial.reason)
        return denied

    def _read_denial(
        self, new: Judged, last: Judged, words: str, *, is_labelled: bool
    ) -> wording.Denial | None:
        segment, items = new.segment, items_of(new.segment)
        starts_row = segment.layout.field == "cell" and line_breaks_before(segment)
        if segment.text.startswith("#") or starts_row:
            return None
        if segment.reason == "table" and not _VERDICT_COLUMN.search(self._framing.next_column()):
            return None  # "False" under "Waterproof" is not about the cell beside it.
        if segment.reason in ("table", "code") and last.segment.layout.field:
            is_false = _FALSE_FIELD.match(segment.layout.gap + segment.text)
            return wording.Denial("myth") if is_false else None
        is_option = words == "true" and len(items) > len(items_of(last.segment))
        if is_option or (segment.reason in PROSE and wording.asks_true_or_false(words)):
            # At the start of a line, "True or false?" is about the sentence that follows.
            return wording.Denial("quiz") if is_option or not line_breaks_before(segment) else None
        denial = wording.read_denial(words) if segment.reason != "question" else None
        if line_breaks_before(segment) and _FALSE_LABEL.match(words):
            return None  # At the start of a line, "False:" is about the sentence that follows.
        if not denial or (denial.adds_claim and (is_labelled or self._is_flagged(new))):
            return None
        opens_item = items and line_breaks_before(segment) and items != items_of(last.segment)
        if denial.is_verdict and opens_item:
            # "2. False." in an answer key is not about item 1, nor is option "B) False".
            is_nested = is_within(items, items_of(last.segment)) and items_of(last.segment)
            is_option = last.assessment.reason == "quiz" and new.index > last.index + 1
            return denial if is_nested and not is_option else None
        return denial

    def _is_flagged(self, judged: Judged) -> bool:
        score = judged.assessment.score
        return score is not None and score < self._threshold


def _is_aside(segment: Segment, words: str) -> bool:
    """Whether a segment can stand between a sentence and its denial: "**Answer:**", "Right?"."""
    if segment.reason == "question":
        return wording.is_tag_question(words)
    return segment.layout.is_label or words in ("answer:", "verdict:")
