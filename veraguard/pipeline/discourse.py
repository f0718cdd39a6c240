"""Decides, sentence by sentence, whether to judge and with which context."""

import re
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from veraguard.pipeline.background import Background
from veraguard.pipeline.conversation import Conversation
from veraguard.pipeline.scope import Genre, is_general, relatedness
from veraguard.text import Segment
from veraguard.text.segment import QUOTE
from veraguard.verifiers.claims import Assessment, Claim, Reading

_EARLIER_SENTENCES = 2
_PARTICULARS_KEPT = 16
_SHORT_WORDS = 6
# An earlier sentence can be contradicted only if it is about something particular, and the same.
_PARTICULAR, _SAME_SUBJECT = 0.7, 0.42

_LEANS_BACK = re.compile(
    r"""
    ^\W*(?:[\w'’-]+,\s+|(?:and|but|so|yet|then)\s+)?     # an opener, as in "However, it ..."
      (?:it|its|they|their|this|these|those|that|both|such|he|she|his|her)\b
    | ^\W*(?:so|then|there,|here,|otherwise|instead)(?!\w)
    | \b(?:therefore|thus|hence|consequently|as\ a\ result|in\ (?:that|this)\ case)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
# "The game lasts an hour." sounds general, but may be about whatever was asked.
_DEFINITE = re.compile(r"\W*(?:[\w ]{1,20}, )?(?:the|each|another|other|one|you|your)\b", re.I)
_YES_OR_NO = re.compile(
    r"\W*(?:yes|yeah|yep|no|nope|not at all|never|true|false|(?:in)?correct|absolutely|of course"
    r"|definitely|certainly)(?: not)?\W*",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"\?|^\W*(?:wh(?:at|ich|o|ere|en)|how|is|are|can|do|does|name|true or false)\b", re.IGNORECASE
)
_ASKS_A_FAVOUR = re.compile(r"(?:^|[.,!?]\s+)(?:can|could|would|will) you\b", re.IGNORECASE)


class Question(NamedTuple):
    """What to ask the verifier, and the same with more of its surroundings for a larger judge."""

    claim: Claim
    in_full: Claim


class Discourse:
    """Remembers what came before in one text. It never looks ahead, so streams agree."""

    def __init__(self, conversation: Conversation, *, scope: bool) -> None:
        self._conversation, self._scope = conversation, scope
        self._genre: Genre | None = None
        self._earlier: deque[str] = deque(maxlen=_EARLIER_SENTENCES)
        self._particulars: deque[tuple[str, Reading]] = deque(maxlen=_PARTICULARS_KEPT)
        self._lead_ins: dict[int, str] = {}  # by the depth of the list that they stand in
        self._item: int | None = None  # where the latest list item starts

    @cached_property
    def _background(self) -> Background:
        return Background(self._conversation)

    def to_read(self, segment: Segment) -> list[str]:
        """The sentences whose readings `frame` needs for this segment."""
        if not _may_claim(segment) or not (self._scope or self._conversation):
            return []
        unread, self._background.unread = self._background.unread, []
        return [segment.plain, *unread]

    def frame(self, segment: Segment, readings: Mapping[str, Reading]) -> Question | Assessment:
        """What to ask about the next segment, or why there is nothing to ask."""
        items = [each for each in segment.layout.containers if each.marker != QUOTE]
        opens_item = bool(items) and items[-1].position != self._item
        found: Question | Assessment = Assessment(reason=segment.reason)
        if _may_claim(segment):
            if self._genre is None:
                self._background.learn(readings)
                self._genre = Genre(self._background.frame)
            lead_in = self._lead_ins.get(len(items) - 1, "") if opens_item else None
            found = self._ask(segment, readings.get(segment.plain), lead_in, self._genre)
        self._remember(segment, len(items), opens_item)
        if items and not segment.layout.is_label:
            self._item = items[-1].position
        return found

    def _ask(
        self, segment: Segment, reading: Reading | None, lead_in: str | None, genre: Genre
    ) -> Question | Assessment:
        """`lead_in` is None unless the segment opens a list item."""
        text, background = segment.plain, self._background
        leans = bool(_LEANS_BACK.search(text))
        is_reply = not self._earlier and lead_in is None and self._is_reply(text, reading, leans)
        is_entry = lead_in is not None and bool(lead_in or background.message)
        if segment.reason and (text.endswith((":", ",")) or not (is_reply or is_entry)):
            return Assessment(reason=segment.reason)
        if self._scope and reading is not None:
            in_place = is_reply or is_entry or bool(segment.layout.about)
            if reason := genre.reason_to_skip(segment, reading, leans=leans, in_place=in_place):
                return Assessment(reason=reason)
        general = not leans and lead_in is None and reading is not None and is_general(reading)
        before = background.circumstances(reading, general=general)
        if is_reply:
            before = [*(each for each in before if each not in background.message)]
            before.append(background.message)
        else:
            if not general or _DEFINITE.match(text):
                before += background.requests(None if lead_in is not None else reading)
                before += self._contradictable(reading) if reading else []
            before += [lead_in or "", *self._surroundings(segment, leans, lead_in)]
        if reading and reading.roles["circumstance"] >= _PARTICULAR and not leans:
            self._particulars.append((text, reading))
        in_full = [*background.circumstances(reading), background.message, lead_in or ""]
        in_full += [*self._earlier, segment.layout.about]
        return Question(Claim(text, _joined(before)), Claim(text, _joined(in_full)))

    def _is_reply(self, text: str, reading: Reading | None, leans: bool) -> bool:
        """Whether an answer's first sentence means nothing without the user's own words."""
        message = self._background.message
        if _YES_OR_NO.fullmatch(text):
            return bool(message) and not _ASKS_A_FAVOUR.search(message)
        if not _ASKS.search(message) or (reading and reading.kinds["conversation"] >= 0.5):
            return False
        is_phrase = reading.kinds["fragment"] >= 0.5 if reading else False
        return leans or " " not in text or (is_phrase and len(text.split()) <= _SHORT_WORDS)

    def _surroundings(self, segment: Segment, leans: bool, lead_in: str | None) -> list[str]:
        if about := segment.layout.about:
            return [f"{about}:"]
        follows_label = lead_in is not None and self._earlier and self._earlier[-1].endswith(":")
        if lead_in is not None and not leans:
            return [self._earlier[-1]] if follows_label else []
        return list(self._earlier) if leans else []

    def _contradictable(self, reading: Reading) -> list[str]:
        """The earlier sentence, if any, that says the most about the same particular thing."""
        scored = [(relatedness(reading, earlier), text) for text, earlier in self._particulars]
        closeness, text = max(scored, default=(0.0, ""))
        return [text] if closeness >= _SAME_SUBJECT else []

    def _remember(self, segment: Segment, depth: int, opens_item: bool) -> None:
        if segment.reason not in (None, "question", "fragment", "heading"):
            return
        text = segment.plain
        if segment.reason == "heading":
            self._earlier.clear()
            text = text.strip("#*_=-: ") + ":"
        self._earlier.append(text)
        self._lead_ins = {level: each for level, each in self._lead_ins.items() if level < depth}
        if text.endswith((":", "?")) or (opens_item and segment.reason):
            self._lead_ins[depth] = text if text.endswith((":", "?")) else f"{text}:"


def _may_claim(segment: Segment) -> bool:
    """A sentence, or words that may be an answer or an entry, such as the item "**Cows**"."""
    if segment.reason == "heading":
        layout = segment.layout
        return bool(layout.containers) and not layout.is_label and segment.plain.count(" ") < 2
    return segment.reason in (None, "fragment")


def _joined(parts: list[str]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, parts))) or None
