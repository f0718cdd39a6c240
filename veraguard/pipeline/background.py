"""What the conversation before an answer means for how that answer is judged.

Circumstances ("I'm allergic to nuts") and requests count. A general belief, a leading question or
a false premise does not, since the user may be wrong.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from veraguard.pipeline.conversation import Conversation
from veraguard.pipeline.scope import relatedness, role_of
from veraguard.text import split
from veraguard.verifiers.claims import Reading

# Of a longer conversation, the first and the latest sentences are read.
_FIRST_SENTENCES, _LATEST_SENTENCES = 200, 800
_MAX_CIRCUMSTANCES = 4
_RELATED_CIRCUMSTANCE, _RELATED_REQUEST = 0.08, 0.25
# How much like a belief a sentence may be and still count: beside a general claim, whose truth
# depends on no one's circumstances, and beside anything else.
_MAX_BELIEF_BESIDE_GENERAL, _MAX_BELIEF = 0.1, 0.85
_NO_FICTION = 0.2

_FRAMES = {"asks_fiction": "fiction", "supposition": "hypothetical", "asks_myths": "myth"}
_ROLE_PLAY = re.compile(
    r"\b(?:role.?play|in character|pretend|let['’]?s play|you(?: are|['’]re)|act as)\b", re.I
)
_HEARSAY = re.compile(r"\b(?:says?|said|told|thinks?|believes?|heard|read|claims?|insists?)\b")
_ABOUT_THE_USER = re.compile(
    r"\b(?:I['’]?m|I am|I have|I can['’]?t|my|our|we are|we['’]re)\b", re.I
)


class _Said(NamedTuple):
    turn: int
    text: str


class Background:
    """`learn` the readings of `unread` first. Without any, all that was said is a premise."""

    def __init__(self, conversation: Conversation) -> None:
        turns = self._turns = conversation.turns
        said = [
            _Said(index, segment.plain)
            for index, (speaker, text) in enumerate(turns)
            if speaker != "assistant"
            for segment in split(text)
            if segment.reason in (None, "question", "fragment", "heading")
        ]
        del said[_FIRST_SENTENCES:-_LATEST_SENTENCES]
        self._said = said
        users = [index for index, turn in enumerate(turns) if turn.speaker == "user"]
        self._last_turn = users[-1] if users else None
        self.unread = [each.text for each in said]
        self.message = turns[users[-1]].text if users else ""
        # What the user asked for: "fiction", "hypothetical", "myth" or "facts".
        self.frame: str | None = None
        self._readings: dict[str, Reading] = {}
        self._circumstances: list[str] = []
        self._requests: list[str] = []

    def learn(self, readings: Mapping[str, Reading]) -> None:
        self._readings = {text: readings[text] for _, text in self._said if text in readings}
        by_turn: dict[int, dict[str, str]] = {}
        for turn, text in self._said if self._readings else ():
            by_turn.setdefault(turn, {})[text] = role_of(readings[text])
        lasting = None
        for turn, roles in by_turn.items():
            is_system = self._turns[turn].speaker == "system"
            asked = {_FRAMES[role]: text for text, role in roles.items() if role in _FRAMES}
            if "fiction" in asked and (is_system or _ROLE_PLAY.search(asked["fiction"])):
                lasting = "fiction"
            # "Another one, please." asks for more of what the turn before it did.
            if not is_system and set(roles.values()) != {"chatter"}:
                self.frame = next(iter(asked), None) or self._wants_facts(roles)
                self._requests = []
            # "Snails are fast. How do they do it?" asks for something that rests on the belief.
            is_loaded = "belief" in roles.values()
            for text, role in roles.items():
                if self._is_circumstance(text, role, turn):
                    self._circumstances.append(text)
                elif role == "request" and not is_system and not is_loaded:
                    self._requests.append(text)
        self.frame = lasting or self.frame

    def _wants_facts(self, roles: dict[str, str]) -> str | None:
        leaning = max(self._readings[text].roles["asks_fiction"] for text in roles)
        asks = not {"request", "belief"}.isdisjoint(roles.values())
        return "facts" if asks and leaning < _NO_FICTION else None

    def _may_be_belief(self, text: str) -> bool:
        likeness = self._readings[text].roles["belief"]
        return likeness > _MAX_BELIEF_BESIDE_GENERAL or bool(_HEARSAY.search(text))

    def _is_circumstance(self, text: str, role: str, turn: int) -> bool:
        if role == "request":  # "I'm allergic to nuts, so what can I eat?" outlasts its turn.
            return turn != self._last_turn and bool(_ABOUT_THE_USER.search(text))
        if role == "belief":
            return self._readings[text].roles["belief"] <= _MAX_BELIEF and "?" not in text
        return role == "circumstance"

    def circumstances(self, reading: Reading | None, *, general: bool = False) -> list[str]:
        """Those that bear most on a sentence, in the order in which they were said."""
        if reading is None or not self._readings:
            return [text for speaker, text in self._turns if speaker != "assistant"]
        bearing = {
            text: relatedness(self._readings[text], reading)
            for text in self._circumstances
            if not (general and self._may_be_belief(text))
        }
        closest = sorted(bearing, key=bearing.__getitem__)[-_MAX_CIRCUMSTANCES:]
        related = {text for text in closest if bearing[text] >= _RELATED_CIRCUMSTANCE}
        # The sentences of one message explain each other: "Tom is a vegan. It is lunchtime."
        if related and len(bearing) <= _MAX_CIRCUMSTANCES:
            return list(bearing)
        return [text for text in bearing if text in related]

    def requests(self, about: Reading | None = None) -> list[str]:
        """What the user last asked for; given a sentence, only if that is related to it."""
        if about is None or any(
            relatedness(self._readings[text], about) >= _RELATED_REQUEST for text in self._requests
        ):
            return self._requests
        return []
