"""Decides what goes along with a dropped sentence, so that the rest keeps its meaning."""

import re
from collections import deque

from veraguard.errors import InputError
from veraguard.pipeline import wording
from veraguard.pipeline.leaning import has_plural, leans_back, names_nothing, subject_pronouns
from veraguard.pipeline.outline import PROSE, is_within, items_of
from veraguard.pipeline.report import DropCause
from veraguard.pipeline.settings import Settings
from veraguard.text import Assembler, Segment, Splitter

_SENTENCES_REMEMBERED = 4
_NAMES_NO_TOPIC = re.compile(
    r"(?:\w+ )?(?:tip|note|step|why|how|warning|caution|important|example|fact|answer|result"
    r"|reason|advice|benefit|use|usage|summary|conclusion|explanation|detail|matters|works"
    r"|user|assistant|patient|nurse|doctor|teacher|student|host|guest|speaker)"
    r"s?(?: #?\d+)?\W*"
)
_LABELLED_SUBJECT = re.compile(r"([^:.]{1,40}): (?:it|its|they|their|he|she)\b", re.IGNORECASE)


class Drops:
    """Follows one text in order. It never looks ahead, so streams and whole texts agree."""

    def __init__(self) -> None:
        self._gone: deque[str] = deque(maxlen=_SENTENCES_REMEMBERED)  # since the last kept topic
        self._settled: frozenset[str] = frozenset()  # pronouns that mean something still there
        self._parent: tuple[int, ...] | None = None  # the place whose nested items go
        self._last_items: tuple[int, ...] = ()
        self._last_kept = ""

    def cause(self, segment: Segment, *, flagged: bool) -> DropCause | None:
        """Why the next segment goes, or None if it stays."""
        items = items_of(segment)
        opens_item = not is_within(self._last_items, items)
        self._last_items = items
        opens_cell = segment.layout.field == "cell" and "|" in segment.layout.gap
        if opens_cell and segment.layout.about not in self._gone:  # A row has its own topic.
            self._gone.clear()
        if opens_item and _has_own_topic(segment):
            self._gone.clear()
        is_child = self._parent is not None and is_within(items, self._parent)
        is_child = is_child and items != self._parent
        can_go = segment.reason in PROSE or (is_child and segment.reason == "heading")
        leans = can_go and (is_child or self._leans(segment))
        if not flagged and not leans:
            self._parent = self._parent if is_child else None
            if not _is_transparent(segment):
                self._gone.clear()
                self._last_kept = segment.plain if segment.reason in (*PROSE, "heading") else ""
            return None
        if not is_child:
            is_emptied = bool(items) and (opens_item or self._parent == items)
            # Items under a name or a lead-in are part of it. Under a sentence they stand alone.
            is_name = is_emptied and not segment.plain.endswith((".", "!"))
            self._parent = items if is_name or segment.plain.endswith(":") else None
        if not leans:
            # In "Ice is cold. It is cheese. It floats.", the last "It" is still the ice.
            self._settled = subject_pronouns(segment.plain)
        elif not subject_pronouns(segment.plain) & self._settled:
            self._settled = frozenset()
        self._gone.append(segment.plain if segment.reason in PROSE else "")
        return "implausible" if flagged else "leans_on_dropped"

    def _leans(self, segment: Segment) -> bool:
        if not self._gone:
            return False
        words = wording.normalise(segment.plain)
        denial = wording.read_denial(words)
        if denial and not denial.adds_claim and len(words.split()) < 8:
            return True
        # "Red ones are sweet." misleads only after something else that "ones" could mean.
        harmless = set() if has_plural(self._last_kept) else {"ones"}
        return leans_back(segment.plain, " ".join(self._gone), self._settled | harmless)


def _has_own_topic(segment: Segment) -> bool:
    """Whether a list item is like "Fire: It is hot.", or is an answer key's "2. False."."""
    if labelled := _LABELLED_SUBJECT.match(segment.plain):
        return not _NAMES_NO_TOPIC.fullmatch(wording.normalise(labelled[1]))
    is_numbered = any(each.marker[0].isdigit() for each in segment.layout.containers[-1:])
    return is_numbered and segment.plain.lower().rstrip(".!") in ("true", "false", "yes", "no")


def _is_transparent(segment: Segment) -> bool:
    """Whether a pronoun after this segment would still mean something before it."""
    if segment.reason == "heading":
        return bool(_NAMES_NO_TOPIC.fullmatch(wording.normalise(segment.plain[:80])))
    return segment.reason == "markup" or (segment.reason in PROSE and names_nothing(segment.plain))


def drop_statements(
    guard: Settings, text: str, starts: set[int]
) -> tuple[str, dict[int, DropCause]]:
    """What the drop action leaves of `text` if it flags the statements at `starts`.

    Returns that text, and the cause for each statement that went, by its start.
    """
    splitter = Splitter(guard.reasoning_tags, guard.starts_in_reasoning)
    segments = splitter.whole(text)
    if unknown := starts - {segment.start for segment in segments}:
        raise InputError(f"no statement starts at index {min(unknown)}")
    drops, assembler, kept = Drops(), Assembler(), []
    causes: dict[int, DropCause] = {}
    for segment in segments:
        if cause := drops.cause(segment, flagged=segment.start in starts):
            causes[segment.start] = cause
        kept.append(assembler.add(segment, cause is None))
    kept.append(assembler.close(splitter.tail))
    for label in assembler.dropped_labels:
        causes.setdefault(label.start, "introduces_dropped")
    return "".join(kept), causes
