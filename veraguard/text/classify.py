"""Tell a declarative English sentence from the rest, erring towards scoring."""

import re

from veraguard.text.language import is_english

MAX_PLAIN = 2000
# For a character class. The last two join emoji, and choose how they are drawn.
EMOJI = "\u231a-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\u200d\ufe0f"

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
_FUNCTION_WORD = re.compile(
    "an?|the|and|or|but|nor|of|in|on|at|to|by|for|from|with|into|onto|as|than|that|which|who|whose"
    "|if|when|while|where|because|like|near|about|between|through|my|your|his|its|our|their|very"
    "|called|named|including|be|been"
)
_CLAIM_AS_QUESTION = re.compile(
    r"(?:[\w ]{1,20}[:,] |(?:and|but|so) )?"
    r"(?:(?P<sure>did(?:n['’]t)? you (?:know|reali[sz]e)|(?:were|are) you aware)"
    r"|do you (?:know|reali[sz]e)|have you (?:ever )?(?:heard|noticed)|(?:can|would) you believe"
    r"|isn['’]t it \w+(?= that))(?:[,:…]|\.\.\.)? (?P<that>that )?"
    r"(?P<claim>\S+ .+?)[?!]+",
    re.IGNORECASE,
)
_ASKS = re.compile(r"(?:how|what|why|when|where|who|which|whether|if|about|of|any\w*)\b")
_TAG_QUESTION = re.compile(
    r"(?!(?:you|your|I|we|so)\b)(?P<claim>\S+ [^,]+), "
    r"(?:right|(?:is|are|was|were|do|does|did|ca)n['’]t (?:it|they|he|she))\?",
    re.IGNORECASE,
)


def is_function_word(word: str) -> bool:
    """Whether it is an article, a preposition or the like, which needs more words after it."""
    return bool(_FUNCTION_WORD.fullmatch(word))


def ends_unfinished(plain: str) -> bool:
    """Whether the last word or mark shows that the statement goes on."""
    last = plain.rpartition(" ")[2]
    if plain.endswith((",", ";", "-", "–", "—", "(", "&", "=", "/")) or plain in ("The", "A", "An"):
        return True
    return is_function_word(last) or has_finite_verb(last)


def is_sentence(plain: str) -> bool:
    """Whether there is a clear sign of a sentence, which a short value in a cell lacks."""
    words = _WORD.findall(plain)
    if has_finite_verb(" ".join(words[1:-1])):
        return True
    is_long = sum(len(word) > 2 for word in words) > 1 and not plain.istitle()
    return is_long and plain.rstrip(_CLOSERS).endswith((".", "!"))


def is_short_value(plain: str) -> bool:
    """Whether it is like "dark blue" or "All about ice", and unlike "Cows lay eggs"."""
    words = plain.split()
    if len(words) > 3 or is_sentence(plain):
        return False
    return len(words) < 3 or not plain[0].isupper() or is_function_word(words[1])


def claim_in_question(plain: str) -> str | None:
    """The statement that "Did you know that ...?" or "..., isn't it?" makes, or None."""
    if "?" not in plain[-3:] or len(plain) > MAX_PLAIN:
        return None
    if match := _CLAIM_AS_QUESTION.fullmatch(plain):
        claim, words = match["claim"], match["claim"].split()
        is_clause = has_finite_verb(claim) or (
            match["sure"] and (match["that"] or (len(words) > 2 and not is_function_word(words[0])))
        )
        if not is_clause or (not match["that"] and _ASKS.match(claim)):
            return None
    elif match := _TAG_QUESTION.fullmatch(plain):
        claim = match["claim"]
    else:
        return None
    return f"{claim[0].upper()}{claim[1:]}."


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
    if plain.startswith("Action Input:"):  # a ReAct agent's call
        return "tool_call"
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
