"""Recognise a citation. It belongs to the sentence before it, and the model never sees it."""

import re

from veraguard.text.source import NOT_SPACE, Reading, Source
from veraguard.text.spellings import CITATIONS, Citation

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹†‡"
# What is left of OpenAI's citations once their private-use characters have been stripped.
BARE = re.compile(r" ?(?:file)?cite(?:turn\d+[a-z]+\d+)+")

_BY_OPENER: dict[str, list[Citation]] = {}
for _citation in CITATIONS:
    _BY_OPENER.setdefault(_citation.opener.lower(), []).append(_citation)
_OPENERS = frozenset(_BY_OPENER)
_BARE_OPENERS = frozenset({"citeturn", "fileciteturn"})
STARTERS = "".join(sorted({opener[0] for opener in _OPENERS})) + SUPERSCRIPTS

_NOT_SUPERSCRIPT = re.compile(f"[^{SUPERSCRIPTS}˒⁻]")
_NOT_ALPHANUMERIC = re.compile(r"[^a-z\d]")
_NOT_NUMBERS = re.compile(r"[^\d,–-]")
_PARENTHESIS = re.compile(r"[()\r\n]")
_NEXT_SENTENCE = r"(?<=[a-z]{3}[.!?] )[A-Z]"
_BRACKET_END = {
    "]": re.compile(rf"[\[\]\r\n]|{_NEXT_SENTENCE}"),
    ")": re.compile(rf"[()\r\n]|{_NEXT_SENTENCE}"),
}
_LONG_WORD = re.compile(r"[a-z]{4}")


def citation_end(source: Source, start: int, after_stop: bool) -> Reading[int | None]:
    """Where the citation that starts here ends, or None if none does."""
    end, anywhere = yield from _read(source, start)
    for _link in range(20):  # as in "[1], [2]"
        if end is None or (yield from source.char(end)) not in (",", ";"):
            break
        more, _ = yield from _read(source, (yield from source.find(NOT_SPACE, end + 1, 2))[0])
        if more is None:
            break
        end = more
    if end is None or anywhere:
        return end
    _, following = yield from source.find(NOT_SPACE, end, 2)
    if after_stop:  # but not the subject of the next sentence
        return None if following.islower() and source.slice(start - 1, start) == " " else end
    is_raised = source.slice(start, start + 1) not in "[("
    if is_raised:  # but not a power, as in m²
        return end if _LONG_WORD.fullmatch(source.slice(start - 4, start)) else None
    is_link = source.slice(start, start + 1) == "[" and source.slice(end - 1, end) == ")"
    is_last = following in ".!\r\n" and not is_link
    return end if is_last and _LONG_WORD.search(source.slice(start - 6, start)) else None


def _read(source: Source, start: int) -> Reading[tuple[int | None, bool]]:
    """The end of what is spelled like a citation, and whether it is one wherever it stands."""
    first = yield from source.char(start)
    if first and first in SUPERSCRIPTS:
        return (yield from source.find(_NOT_SUPERSCRIPT, start, 20))[0], False
    if first.islower() and (yield from source.match(start, _BARE_OPENERS)):
        return (yield from source.find(_NOT_ALPHANUMERIC, start, 300))[0], True
    if first == "(" and source.slice(start - 1, start) == ".":  # after a space, it numbers an item
        number, stop = yield from source.until(_NOT_NUMBERS, start + 1, 12)
        if number and stop == ")":
            return start + len(number) + 2, False
    opener = yield from source.match(start, _OPENERS)
    if not opener:
        return None, False
    closer = _BY_OPENER[opener][0].closer
    end = yield from _closer_end(source, start + len(opener), closer)
    if end is None:
        return None, False
    inside = source.slice(start + len(opener), end - len(closer))
    for citation in _BY_OPENER[opener]:
        if re.fullmatch(citation.inside, inside, re.IGNORECASE | re.DOTALL):
            if first == "[" and (yield from source.char(end)) == "(":
                end = (yield from parenthesis_end(source, end + 1)) or end
            return end, citation.anywhere
    return None, False


def _closer_end(source: Source, start: int, closer: str) -> Reading[int | None]:
    if closer == ")" and (yield from source.char(start)) == "[":
        return (yield from parenthesis_end(source, start))
    stop = _BRACKET_END.get(closer[0])
    if stop:
        end, _ = yield from source.find(stop, start, 200)
    else:
        last = re.compile(rf"(?<={re.escape(closer[:-1])}){re.escape(closer[-1])}|(?<=\n)[\r\n]")
        end = max((yield from source.find(last, start, 500))[0] + 1 - len(closer), start)
    return end + len(closer) if (yield from source.match(end, frozenset({closer}))) else None


def parenthesis_end(source: Source, start: int) -> Reading[int | None]:
    """The position after the ")" that closes the "(" before `start`, if it is on this line."""
    position, depth = start, 1
    while 0 < depth < 4:
        position, stop = yield from source.find(_PARENTHESIS, position, start + 2000 - position)
        if stop in "\r\n":
            return None
        depth += 1 if stop == "(" else -1
        position += 1
    return None if depth else position
