"""Find reasoning blocks, tool calls and a chat template's own tokens in a text."""

import re
from collections.abc import Iterable
from functools import lru_cache

from veraguard.errors import InputError
from veraguard.text.spellings import ENCLOSURES, GENERAL_CLOSERS, Enclosure

Pairs = tuple[tuple[str, str], ...]

MAX_TAG = 200


def check_reasoning_tags(tags: Iterable[tuple[str, str]]) -> Pairs:
    """The (opening, closing) pairs as tuples, less the whitespace around each tag."""
    if isinstance(tags, str) or not isinstance(tags, Iterable):
        raise InputError(f"reasoning_tags must be a list of (opening, closing) pairs, not {tags!r}")
    pairs = list(tags)
    for pair in pairs:
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2
        if not is_pair or not all(
            isinstance(t, str) and 0 < len(t.strip()) <= MAX_TAG for t in pair
        ):
            raise InputError(
                "each of reasoning_tags must be an (opening, closing) pair of strings of 1 to "
                f"{MAX_TAG} characters, not {pair!r}"
            )
    return tuple((opener.strip(), closer.strip()) for opener, closer in pairs)


def is_mention(before: str, after: str) -> bool:
    """Whether a tag is talked about, given the two characters before it and the one after."""
    if before and after and before[-1] in "`\"'“‘*(" and after in "`\"'”’*)":
        return True
    return bool(re.fullmatch(r"[^\s.!?>] ", before)) and after in (" ", ",", ".")


class Tags:
    """The built-in spellings together with a user's reasoning pairs, ready for matching."""

    def __init__(self, pairs: Pairs) -> None:
        table = [*ENCLOSURES, *(Enclosure("reasoning", a, (b,)) for a, b in pairs)]
        reasoning = [each for each in table if each.reason == "reasoning"]
        closers = (closer for each in reasoning for closer in each.closers)
        self.reasoning_closers = tuple(c for c in closers if c not in GENERAL_CLOSERS)
        strays = [Enclosure("markup", c) for c in self.reasoning_closers if not c[0].isalnum()]
        self.by_opener = {each.opener.lower(): each for each in strays + table}
        self.openers = frozenset(self.by_opener)
        self.starters = frozenset(opener[0] for opener in self.openers)
        # A tag that is made of words counts only at the start of a line.
        self.inline_starters = "".join(sorted(c for c in self.starters if not c.isalnum()))
        self._opener = _any_of(each.opener for each in reasoning)
        self._closer = _any_of(self.reasoning_closers)

    def lone_closers(self, text: str) -> list[int]:
        """Where reasoning is closed before any has been opened."""
        if not self._closer.search(text):
            return []
        opened = self._opener.search(text)
        return [
            tag.start()
            for tag in self._closer.finditer(text, 0, opened.start() if opened else len(text))
            if not is_mention(
                text[max(tag.start() - 2, 0) : tag.start()], text[tag.end() : tag.end() + 1]
            )
        ]


@lru_cache(maxsize=32)
def tags_with(pairs: Pairs) -> Tags:
    return Tags(pairs)


def _any_of(literals: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, literals)), re.IGNORECASE)
