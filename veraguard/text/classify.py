"""Tell a declarative English sentence from the rest, erring towards scoring."""

import re

from veraguard.text.language import is_english

MAX_PLAIN = 2000

_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_FINITE_VERB = re.compile(
    r"\b(?:(?:is|are|was|were|has|have|had|does|do|did|could|would|should|must)(?:n['’]t)?"
    r"|am|can|cannot|can['’]t|will|won['’]t|may|might)\b"
)
_QUANTITY = re.compile(
    r"[\d¼-¾⅓-⅞][\d¼-¾⅓-⅞/.,– -]*(?:\([^()]*\) )?(?:cups?|t(?:able|ea)spoons?|tb?sps?|k?g|grams?|ml"
    r"|oz|lit(?:er|re)s?|parts?|ounces?|lbs?|pounds?|cloves?|cans?|slices?|pinch|large|medium|small)\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"[{}]$|\);$|^(?:def|class|import|#include) .*[:;>]$")
_MINOR_WORD = re.compile(r"an?|and|at|by|de|for|from|in|of|on|or|the|to|vs|with")
_CLOSERS = "\"'”’»)]）」 "


def has_finite_verb(text: str) -> bool:
    """Whether there is a lower-case auxiliary verb: the one cheap sign of a clause."""
    return bool(_FINITE_VERB.search(text))


def classify(plain: str, in_list: bool) -> str | None:
    """Why these words cannot be scored, or None if they can."""
    if len(plain) > MAX_PLAIN:
        return "too_long"
    words = _WORD.findall(plain)
    if not any(char.isalnum() for char in plain):
        return "markup"
    ending = plain.rstrip(_CLOSERS)
    if _CODE.search(plain):
        return "code"
    if " = " in plain and sum(len(word) > 2 for word in words) < 3 and not has_finite_verb(plain):
        return "math"
    if not is_english(plain, words):
        return "not_english"
    if ending.rstrip("! ").endswith(("?", "？")):
        return "question"
    if not words or " " not in plain or ending.endswith(":"):
        return "fragment"
    if ending.endswith((".", "!")) or has_finite_verb(plain):
        return None
    is_salutation = ending.endswith(",") and len(words) < 5
    return "fragment" if is_salutation or (in_list and _is_noun_phrase(plain, words)) else None


def _is_noun_phrase(plain: str, words: list[str]) -> bool:
    """An ingredient, or a name in title case."""
    if _QUANTITY.match(plain) or (plain[0].isdigit() and len(words) == 1):
        return True
    if has_finite_verb(plain.lower()) or plain.isupper():
        return False
    return all(word[0].isupper() or _MINOR_WORD.fullmatch(word) for word in words)
