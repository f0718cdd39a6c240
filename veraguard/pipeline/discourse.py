"""Decides which earlier text a sentence is judged with."""

import re
from collections import deque
from collections.abc import Mapping

from veraguard.pipeline.conversation import Conversation
from veraguard.text import Segment
from veraguard.verifiers.claims import Assessment, Claim, Reading

_EARLIER_SENTENCES = 2
_LEANS_BACK = re.compile(
    r"""
    ^\W*(?:[\w'’-]+,\s+|(?:and|but|so|yet|then)\s+)?     # an opener, as in "However, it ..."
      (?:it|its|they|their|this|these|those|that|both|such|he|she|his|her)\b
    | ^\W*(?:so|then|there,|here,|otherwise|instead)(?!\w)
    | \b(?:therefore|thus|hence|consequently|as\ a\ result|in\ (?:that|this)\ case)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Discourse:
    """Remembers the last sentences of one text. It never looks ahead, so streams agree."""

    def __init__(self, conversation: Conversation, *, scope: bool) -> None:
        self._context = [text for speaker, text in conversation.turns if speaker == "user"][-1:]
        self._scope = scope
        self._earlier: deque[str] = deque(maxlen=_EARLIER_SENTENCES)

    def to_read(self, segment: Segment) -> list[str]:
        """The sentences whose readings `frame` needs for this segment."""
        return [segment.plain] if self._scope and segment.reason is None else []

    def frame(self, segment: Segment, readings: Mapping[str, Reading]) -> Claim | Assessment:
        """What to ask the verifier about the next segment, or why there is nothing to ask."""
        claim: Claim | Assessment = Assessment(reason=segment.reason)
        kinds = readings[segment.plain].kinds if segment.plain in readings else None
        if segment.reason is None and kinds and kinds["claim"] < 0.4:
            claim = Assessment(reason=max(kinds.keys() - {"claim"}, key=kinds.__getitem__))
        elif segment.reason is None:
            earlier = list(self._earlier) if _LEANS_BACK.search(segment.plain) else []
            claim = Claim(segment.plain, " ".join(self._context + earlier) or None)
        if segment.reason == "heading":
            self._earlier.clear()
            self._earlier.append(segment.plain.strip("#*_=- "))
        elif segment.reason in (None, "question", "fragment"):
            self._earlier.append(segment.plain)
        return claim
