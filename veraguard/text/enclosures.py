"""Read text that runs from one tag to another: reasoning, tool calls, comments, scripts."""

import re

from veraguard.text.segment import Layout
from veraguard.text.source import PIECE, Reading, Source
from veraguard.text.spellings import Enclosure

_TAG_END = re.compile(r"[<>\r\n]")
_TOKEN = re.compile(r"[|｜]\S+[|｜]")
_NOT_NAME = re.compile(r"[^\w.]")
_FUNCTION = re.compile(r"[a-z_][\w.]*")


def find_enclosure(source: Source, start: int) -> Reading[Enclosure | None]:
    """What opens at this position. Its `opener` is as long as the tag is in the source."""
    opener = yield from source.match(start, source.tags.openers)
    if opener:
        found = source.tags.by_opener[opener]
        if opener[0] != "<" or opener[-1] != " ":
            return found
        attributes, stop = yield from source.until(_TAG_END, start + len(opener), 300)
        closers = () if attributes.endswith("/") else found.closers
        return Enclosure(found.reason, f"{opener}{attributes}>", closers) if stop == ">" else None
    first = yield from source.char(start)
    if first == "<" and (yield from source.char(start + 1)) in ("|", "｜"):
        inside, stop = yield from source.until(_TAG_END, start + 1, 60)
        if stop == ">" and _TOKEN.fullmatch(inside):
            return Enclosure("markup", f"<{inside}>")
    return None


def starts_python_call(source: Source, start: int) -> Reading[bool]:
    """Whether a bracket opens a tool call as Llama writes it: `[search(query="...")]`."""
    name, stop = yield from source.until(_NOT_NAME, start + 1, 80)
    if stop != "(" or not _FUNCTION.fullmatch(name):
        return False
    keyword, stop = yield from source.until(_NOT_NAME, start + len(name) + 2, 80)
    return stop == "=" and keyword.isidentifier()


def read_enclosure(source: Source, start: int, found: Enclosure, layout: Layout) -> Reading[int]:
    """Emit it up to and with its closer, or to the end of the text. Returns that end."""
    return read_to_closer(
        source, start, start + len(found.opener), found.closers, found.reason, layout
    )


def read_to_closer(
    source: Source, start: int, end: int, closers: tuple[str, ...], reason: str, layout: Layout
) -> Reading[int]:
    """Emit from `start` through the first closer at or after `end`. Returns where that ends."""
    wanted = frozenset(closer.lower() for closer in closers)
    firsts = re.escape("".join(sorted({closer[0] for closer in wanted})))
    stops = re.compile(f"[\n{firsts}]", re.IGNORECASE)
    while wanted:
        end, stop = yield from source.find(stops, end)
        closer = yield from source.match(end, wanted)
        end += len(closer or stop)
        if closer or not stop:
            break
        if end - start >= (PIECE if stop == "\n" else 4 * PIECE):
            source.emit(start, end, reason, layout)
            start = end
    source.emit(start, end, reason, layout)
    return end
