"""Decide whether a line break or a symbol stands between two statements with no full stop."""

import re

from veraguard.text.classify import EMOJI, ends_unfinished, has_finite_verb, is_function_word
from veraguard.text.source import Reading, Source

# A line as long as this may have been broken only to fit a width.
_WRAPPED = 55

_CLAUSE_END = re.compile(rf"[\r\n{EMOJI}]|(?<=[.!?])\s")
_MARKUP = str.maketrans("", "", '*_~"“”[`')
_LABEL = re.compile(r"[A-Z][\w.'’-]*(?: [A-Z\d][\w.'’-]*){0,2}: ")
_CALLOUT = re.compile(r"\[!\w+\]")
_WHOLE_WORD = re.compile(r" [a-z]{3,}$")
_GREETING = re.compile(r"(?:Dear|Hi|Hello|Hey)\b[^,]{0,30},")
_OPENING_WORD = re.compile(
    r"(?:The|An?|It|Its|This|These|Those|That|There|They|Their|He|She|We|You|Your|Our|My|If|When"
    r"|In|On|For|But|Some|Most|Many|All|Every|Each|Never|Always|Do|Don|Here)(?:['’]\w+)?,? [a-z]"
)


def runs_together(source: Source, before: str, following: int) -> Reading[bool]:
    """Whether a stop with no space after it is as in "is cold.Fire is", and not "fmt.Println"."""
    if not _WHOLE_WORD.search(before):
        return False
    after, _ = yield from source.until(_CLAUSE_END, following, 25)
    if _OPENING_WORD.match(after) or after.startswith(("I ", "I'", "I’")):
        return True
    return has_finite_verb(before) and has_finite_verb("".join(after.split()[1:2]))


def separates(source: Source, before: str, following: int, in_series: bool) -> Reading[bool]:
    """Whether the words `before` are a statement, and another starts at `following`.

    `in_series` says that there is a sign of it already: a symbol, or such a break just before.
    """
    first = yield from source.char(following)
    if not before or (first.islower() and not before[0].islower()):
        return False
    if _CALLOUT.fullmatch(before):
        return True
    if before.endswith(":") or _GREETING.fullmatch(before):
        return not first.islower()
    if ends_unfinished(before):
        return False
    clause, stop = yield from source.until(_CLAUSE_END, following, 120)
    after = clause.translate(_MARKUP).strip()
    words, last = after.split(), before.rpartition(" ")[2]
    if len(words) < 2 or not after[0].isalnum():
        return False
    if _LABEL.match(after) or _OPENING_WORD.match(after):
        return True
    is_clause = has_finite_verb(before)
    starts_clause = has_finite_verb(" ".join(words[1:5]))
    if words[0] == "I":  # a capital that says nothing
        return in_series or (len(before) < _WRAPPED and not after.endswith((".", "!", "?")))
    if not after[0].isupper():
        is_short = len(before) < _WRAPPED and after[0].islower() == before[0].islower()
        return is_short and is_clause and starts_clause and not is_function_word(words[0])
    if is_clause and starts_clause:
        return True
    is_bare_line = stop != "" and not after.endswith((".", "!", "?", ",", ";"))
    if len(before) >= _WRAPPED:
        return in_series
    if in_series or is_bare_line:
        return starts_clause or any(word.isalpha() for word in before.split()[1:])
    if last.endswith(("ed", "ing")) and not is_clause:
        return False
    if starts_clause:
        return last.islower() or before.istitle()
    return is_clause and words[1].islower() and not is_function_word(words[1].strip(".,"))
