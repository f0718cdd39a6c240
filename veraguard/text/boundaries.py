"""Decide whether punctuation ends a sentence, reading as little as possible of what follows."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import sentencex

from veraguard.text.classify import has_finite_verb
from veraguard.text.segment import Mark
from veraguard.text.source import LINE_END, Reading, Source

FULL_WIDTH_STOPS = "。！？।؟"
STOPS = ".!?…" + FULL_WIDTH_STOPS
CONTEXT = 120

_WORD_START = re.compile(r"""[^*_~"'“‘(\[ ]""")
_WORD_END = re.compile(r"\s")
_TITLE_END = re.compile(r"""[.!?\r\n"”*_)\]]""")
_MARKUP = str.maketrans("", "", '*_~"“”()[]`')
_EMPHASIS = str.maketrans("", "", "*_~`")
_CLOSERS = tuple('`*_)]"”')
_NUMBERING = re.compile(r"(?:(?:step|day|tip) )?\d{1,3}", re.IGNORECASE)
# Abbreviations that lead into a name or a number, and so end no sentence.
_LEADING = re.compile(r"approx|ca|cf|dr|e\.g|esp|i\.e|incl|mrs?|ms|prof|v|viz|vol|vs")
# A letter that names something or is a unit, and so is nobody's initial.
_LETTER_AS_NAME = re.compile(
    r"(?:\b(?i:vitamin|hepatitis|influenza|plan|type|grade|group|class|option|choice|answer|point"
    r"|letter|appendix|section|part|figure|table|exhibit|size|model|series|gate|room|block|zone"
    r"|phase|stage|level|category|column|row|generation|gen|war|factor|note|key of|degree)s? "
    r"(?:is )?(?:[A-Z]\d{0,2},? (?:and |or |to )?){0,6}|(?<!\d{4})(?<=\d) |° ?)[A-Za-z]$"
)
_INITIAL = re.compile(r"[A-Z]\.")
_CLAUSE_END = re.compile(r"[.,!?\r\n]")
_PLURAL_SUBJECT = re.compile(r"[A-Z][a-z]+ (?:are|were|have|do)\b")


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
    if first == "!" and (yield from source.char(start + 1)) == "[":  # an image
        return True
    if first and first in ",.!?)":
        return False
    if stop.punctuation != ".":
        if first in ("-", "–", "—"):
            return False
        if first.islower():  # goes on after "Yahoo!" or a quotation, but not in lower-case text
            is_bare = stop.punctuation in "!?" and not (stop.enclosed or marks)
            return is_bare and stop.before.rpartition(" ")[2].islower()
        if "." in stop.punctuation or "…" in stop.punctuation:
            if stop.before.endswith("["):
                return False
            word, _ = yield from source.until(_WORD_END, start, 2 if first == "I" else 0)
            return first.isupper() and (word not in ("I", "I'", "I’") or "...." in stop.punctuation)
        return not (marks and (yield from _is_inside_title(source, start)))

    before = stop.before.translate(_MARKUP)
    word = (before.rsplit(None, 1) or [""])[-1]
    if _NUMBERING.fullmatch(before) or (_LEADING.fullmatch(word.lower()) and not word.isupper()):
        return False
    if (stop.enclosed and first.islower()) or (marks and (first.islower() or first.isdigit())):
        return False
    if stop.before.endswith(_CLOSERS) or not _is_abbreviation(word[-20:]):
        return first.isupper() or not first.isalnum() or _splits(before, first)
    if first.isupper() and (stop.enclosed or (word.isalpha() and word.islower() and len(word) > 1)):
        return True  # "sun" and "no" are words far more often than abbreviations
    after, _ = yield from source.until(_WORD_END, start, 20)
    if first.isupper() and len(word.lstrip("°0123456789")) == 1 and not _INITIAL.match(after):
        if _LETTER_AS_NAME.search(before[-60:]):
            return True
        if has_finite_verb(before):  # one person takes no plural verb
            clause, _ = yield from source.until(_CLAUSE_END, start, 25)
            if _PLURAL_SUBJECT.match(clause) and not before.endswith(f"and {word}"):
                return True
    return _splits(stop.before.translate(_EMPHASIS), after.translate(_MARKUP))


def quote_closes_sentence(source: Source, start: int, quote_end: int) -> Reading[bool]:
    """Whether a quote with a space on each side belongs to the sentence before it."""
    after, _ = yield from source.until(LINE_END, quote_end, 300)
    return not after.strip() or _has_boundary(
        source.slice(max(start, quote_end - 1000), quote_end), after
    )


def _is_inside_title(source: Source, position: int) -> Reading[bool]:
    """Whether a quotation closes before its next stop, as in "Panic! At the Disco"."""
    _, char = yield from source.find(_TITLE_END, position, 30)
    return char not in ".!?\r\n"


@lru_cache(maxsize=4096)
def _is_abbreviation(word: str) -> bool:
    if len(word) == 1 and word.isalpha():
        return True
    return not (_splits(f"It is 2 {word}", "and") and _splits(f"It is John {word}", "Smith"))


def _splits(before: str, after: str) -> bool:
    """Whether sentencex ends a sentence at a full stop between these."""
    return _has_boundary(f"{before}.", f" {after} x")


def _has_boundary(before: str, after: str) -> bool:
    # sentencex takes only valid Unicode, and a stream may hold half of a surrogate pair.
    sentences = sentencex.segment("en", (before + after).encode(errors="replace").decode())
    return any(0 <= end - len(before) <= 2 for end in accumulate(map(len, sentences[:-1])))
