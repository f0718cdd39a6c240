"""One spelling of capitals, spacing and final punctuation for true and false statements."""

import re
from functools import lru_cache

from veraguard.trainer.data.english.words import (
    bare,
    indefinite_article,
    is_closed,
    is_known,
    is_surely_verb,
)

_STRAY_SPACE = re.compile(r" (?=[,;:?!%)]|\.(?!\d)|n't\b|'(?:s|re|ve|ll|d|m)\b)")
_TIGHT_COMMA = re.compile(r",(?<=[a-z],),*(?=[A-Za-z])")
_TOKEN = re.compile(r"\w+|[+<>=]|-(?<!\w-)(?=\d)")
_SENTENCE_END = re.compile(
    r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\b[A-Z])([.?!][\"”]?) +(?=[\"“]?\w)"
)
# Swapping one word to make a sentence false often leaves the wrong article before it.
_ARTICLE_AT_FAULT = re.compile(
    r"([aA])(?<!\wa)(?<!.A)(?: (?=[aeio])|n (?=[b-df-gj-np-tv-z]))([a-z]{3,})\b"
)


def _mended_article(match: re.Match[str]) -> str:
    letter, word = match.groups()
    if is_closed(word) or word == "are":
        return match[0]
    return f"{letter}{indefinite_article(word)[1:]} {word}"


def tidy(text: str) -> str:
    """Single spaces, and none before punctuation or inside a contraction."""
    text = " ".join(text.replace("’", "'").split())
    text = _STRAY_SPACE.sub("", text).replace("( ", "(")
    return _TIGHT_COMMA.sub(", ", text)


@lru_cache(maxsize=1024)
def normalise(statement: str) -> str:
    """Tidy, with a capital first and one full stop last. Empty if there are no words."""
    text = tidy(statement)
    if text.isupper() and " " in text:
        text = text.lower()
    text = re.sub(r"i(?<!\wi)\b(?![.-]\w)", "I", text).lstrip(" .,;:").rstrip(" .,;:?!")
    text = _ARTICLE_AT_FAULT.sub(_mended_article, text)
    if not re.search(r"\w", text):
        return ""
    return upper_first(text) + ("" if text.endswith(('."', ".”")) else ".")


@lru_cache(maxsize=1024)
def fingerprint(statement: str) -> str:
    """What two statements share when they differ only in case, spacing and punctuation."""
    return " ".join(_TOKEN.findall(statement.casefold()))


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def lower_first(text: str, names_from: str = "") -> str:
    """Lower the first letter, unless the word is a name, here or within `names_from`."""
    first, *rest = text.split() or [""]
    word = first.removesuffix("'s").strip(",.")
    if word == "A":
        return "a" + text[1:]
    if word == "I" or word.startswith("I'") or not word[1:].islower() or not is_known(first):
        return text
    if bare(first) != "the":
        if rest and rest[0].istitle() and rest[0] != "I" and not _is_grammar_word(first):
            return text
        if re.search(rf"[\w,] {re.escape(word)}\b", names_from):
            return text
    return text[0].lower() + text[1:]


def _is_grammar_word(word: str) -> bool:
    return is_closed(word) or is_surely_verb(word)


def split_last_sentence(text: str) -> tuple[str, str]:
    ends = list(_SENTENCE_END.finditer(text))
    return (text[: ends[-1].end(1)], text[ends[-1].end() :]) if ends else ("", text)
