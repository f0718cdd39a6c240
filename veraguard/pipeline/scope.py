"""Decides from the scope model's reading whether a sentence is judged, and what role it has."""

import re
from operator import mul

from veraguard.text import Segment
from veraguard.verifiers.claims import Reading

# These kinds shade into each other, so their probabilities count together.
_UNASSERTED, _UNASSERTED_FROM = ("fiction", "quotation", "hypothetical", "myth"), 0.5
# Any other must be likely enough by itself to be stated as the reason.
_SKIPPED_FROM = {"conversation": 0.6, "opinion": 0.6, "specialist": 0.6, "fragment": 0.9}
# These roles leave a whole answer unchecked, so they must be clear.
_FRAMES_FROM = {"asks_fiction": 0.7, "supposition": 0.8, "asks_myths": 0.8}
# Inside a story, this much likeness to one is enough.
_STILL_FICTION = 0.2

# Nonsense reads like a story, so where none was asked for, one must be unmistakable.
_STRAY_TALE = 0.97
_GENERAL, _INFORMS = 0.7, 0.97
# A short entry can be out of place however technical it sounds.
_NAME_WORDS = 6

_OPENS_A_TALE = re.compile(r"\W*once upon a time\b", re.IGNORECASE)
_CONDITIONAL = re.compile(r"\b(?:would|could|might)(?:n['’]t)?\b|['’]d\b")
_QUOTATION_MARKS = ('"', "“")


class Genre:
    """Follows one answer in and out of stories and suppositions."""

    def __init__(self, asked_for: str | None) -> None:
        """`asked_for` is "fiction", "hypothetical", "myth" or "facts", if the user said which."""
        self._frame = asked_for
        self._previous: str | None = None

    def reason_to_skip(
        self, segment: Segment, reading: Reading, *, leans: bool, in_place: bool
    ) -> str | None:
        """Why the next sentence should stay unchecked, or None if it should be scored.

        `in_place` marks a short answer or an entry, which claims to belong where it stands.
        """
        if _OPENS_A_TALE.match(segment.plain):
            self._frame = "fiction"
        reason = reason_to_skip(reading)
        if (self._frame, reason) == ("facts", "fiction") and reading.kinds["fiction"] < _STRAY_TALE:
            reason = None
        is_name = reason == "specialist" and segment.plain.count(" ") < _NAME_WORDS
        if in_place and (is_name or reason in ("fragment", "conversation")):
            reason = None
        if self._frame in ("fiction", "hypothetical") and reason != "conversation":
            reason = self._frame
        elif self._frame == "myth" and in_place:
            reason = "myth"
        elif any(mark.opener in _QUOTATION_MARKS for mark in segment.layout.inherits):
            reason = "quotation"
        elif reason is None and self._continues(segment.plain, reading, leans):
            reason = self._previous
        self._previous = (
            "fiction" if (self._previous, reason) == ("fiction", "quotation") else reason
        )
        return reason

    def _continues(self, text: str, reading: Reading, leans: bool) -> bool:
        if self._previous == "fiction":
            return reading.kinds["fiction"] + reading.kinds["quotation"] >= _STILL_FICTION
        return self._previous == "hypothetical" and (leans or bool(_CONDITIONAL.search(text)))


def reason_to_skip(reading: Reading) -> str | None:
    """Why a sentence, read alone, should stay unchecked; None if it should be scored."""
    unasserted = {kind: reading.kinds.get(kind, 0) for kind in _UNASSERTED}
    if sum(unasserted.values()) >= _UNASSERTED_FROM:
        return max(unasserted, key=unasserted.__getitem__)
    if reading.kinds.get("conversation", 0) >= 0.5 and reading.roles["circumstance"] >= _INFORMS:
        return None  # "Our shop closes at five." is said to the reader, and states a fact.
    likely = (kind for kind, least in _SKIPPED_FROM.items() if reading.kinds.get(kind, 0) >= least)
    return next(likely, None)


def role_of(reading: Reading) -> str:
    """What a sentence of a message does: "circumstance", "belief", "request" and so on."""
    roles = reading.roles
    clear = (role for role in roles if roles[role] >= _FRAMES_FROM.get(role, 0))
    return max(clear, key=roles.__getitem__)


def is_general(reading: Reading) -> bool:
    """Whether a sentence is about the world at large, and so is true or false by itself."""
    return reading.roles["belief"] >= _GENERAL


def relatedness(first: Reading, second: Reading) -> float:
    """The cosine of two sentences' topics: near 0 if unrelated, and 1 if the same."""
    return float(sum(map(mul, first.topic, second.topic)))
