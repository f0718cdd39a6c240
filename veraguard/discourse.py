"""Decides which earlier text a sentence is judged with."""

import re
from collections import deque

from veraguard.claims import Claim
from veraguard.text import Segment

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

    def __init__(self, context: str | None) -> None:
        self._context = [context] if context else []
        self._earlier: deque[str] = deque(maxlen=_EARLIER_SENTENCES)

    def claim(self, segment: Segment) -> Claim | None:
        """What to ask the verifier about the next segment, if anything."""
        claim = None
        if segment.reason is None:
            earlier = list(self._earlier) if _LEANS_BACK.search(segment.plain) else []
            claim = Claim(segment.plain, " ".join(self._context + earlier) or None)
        if segment.reason == "heading":
            self._earlier.clear()
            self._earlier.append(segment.plain.strip("#*_=- "))
        elif segment.reason in (None, "question", "fragment"):
            self._earlier.append(segment.plain)
        return claim
