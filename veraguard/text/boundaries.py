"""Decide whether punctuation ends a sentence, reading as little as possible of what follows."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import sentencex

from veraguard.text.segment import Mark
from veraguard.text.source import Reading, Source

FULL_WIDTH_STOPS = "。！？।؟"
STOPS = ".!?…" + FULL_WIDTH_STOPS
CONTEXT = 120

_WORD_START = re.compile(r"""[^*_~"'“‘(\[ ]""")
_WORD_END = re.compile(r"\s")
_TITLE_END = re.compile(r"""[.!?\r\n"”*_)\]]""")
_MARKUP = str.maketrans("", "", '*_~"“”()[]`')
_NUMBERING = re.compile(r"(?:(?:step|day|tip) )?\d{1,3}", re.IGNORECASE)
# Abbreviations that lead into a name or a number, and so end no sentence.
_LEADING = frozenset("approx ca cf dr e.g esp feat i.e incl mr mrs ms prof v viz vs".split())


class Stop(NamedTuple):
    """Punctuation that may end a sentence."""

    before: str  # the sentence up to it, at most CONTEXT characters
    punctuation: str
    enclosed: bool  # a closing quote, bracket or emphasis follows it


def ends_sentence(
    source: Source, stop: Stop, following: int, marks: Sequence[Mark]
) -> Reading[bool]:
    """`following` is where the text goes on, and `marks` are those this sentence left open."""
    if stop.punctuation[-1] in FULL_WIDTH_STOPS:
        return True
    start, first = yield from source.find(_WORD_START, following, 8)
    if first and first in ",;:.!?)":
        return False
    if stop.punctuation != ".":
        if first.islower() or first in ("-", "–", "—"):
            return False
        if "." in stop.punctuation or "…" in stop.punctuation:
            word, _ = yield from source.until(_WORD_END, start, 2 if first == "I" else 0)
            return first.isupper() and (word not in ("I", "I'", "I’") or "...." in stop.punctuation)
        return not (marks and (yield from _is_inside_title(source, start)))

    before = stop.before.translate(_MARKUP)
    if _NUMBERING.fullmatch(before):
        return False
    word = (before.rsplit(None, 1) or [""])[-1]
    if word.lower() in _LEADING and word not in ("V", "MS", "CA"):
        return False
    if not _is_abbreviation(word[-20:]):
        return not (
            (stop.enclosed and first.islower())
            or (marks and first.isalnum() and not first.isupper())
        )
    if first.isupper() and (stop.enclosed or (word.isalpha() and word.islower() and len(word) > 1)):
        return True  # "sun", "no" and "in" are words far more often than abbreviations
    after, _ = yield from source.until(_WORD_END, start, 20)
    return _splits(before + ". ", after.translate(_MARKUP))


def _is_inside_title(source: Source, position: int) -> Reading[bool]:
    """Whether a quotation closes before its next stop, as in "Panic! At the Disco"."""
    _, char = yield from source.find(_TITLE_END, position, 30)
    return char not in ".!?\r\n"


@lru_cache(maxsize=4096)
def _is_abbreviation(word: str) -> bool:
    return not (_splits(f"It is 2 {word}. ", "and") and _splits(f"It is John {word}. ", "Smith"))


def _splits(before: str, after: str) -> bool:
    # sentencex takes only valid Unicode, and a stream may hold half of a surrogate pair.
    before, after = (text.encode(errors="replace").decode() for text in (before, after))
    last = sentencex.segment("en", f"{before}{after} x")[-1]
    return len(last.strip()) <= len(after) + 2
