"""A message's content: a string, or a list of blocks of which some are text."""

import operator
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from veraguard.errors import InputError
from veraguard.pipeline.report import Report, Statement

Json = dict[str, Any]

_FINISHED = re.compile(r"""[.!?。]["'”’)*_]*\Z""")
_TAIL = 8


def is_from(value: object, *modules: str) -> bool:
    """Whether a value's class derives from one of a library's, without importing the library."""
    prefixes = tuple(f"{module}." for module in modules)
    return any(f"{cls.__module__}.".startswith(prefixes) for cls in type(value).__mro__)


def is_text(block: object) -> bool:
    """Whether an item of a content list is part of the answer."""
    return isinstance(block, str) or (
        isinstance(block, dict)
        and block.get("type") in ("text", "output_text", None)
        and isinstance(block.get("text"), str)
    )


def text_of(content: object) -> str:
    """The answer in a message's content, which is a string, a list of blocks or None."""
    if isinstance(content, list):
        return "".join(b if isinstance(b, str) else b["text"] for b in content if is_text(b))
    if content is None or isinstance(content, str):
        return content or ""
    raise InputError(f"content must be a string or a list of blocks, not {type(content).__name__}")


def object_at(body: Any, path: Sequence[str | int]) -> Json:
    holder: Json = reduce(operator.getitem, path, body)
    return holder


def objects_in(holder: Json, key: str) -> list[Json]:
    """A list of JSON objects. Another shape is refused, since its text would pass unchecked."""
    items = holder.get(key) or []
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        return items
    raise InputError(f"{key!r} must be a list of objects")


def object_in(holder: Json, key: str) -> Json:
    """A JSON object, or an empty one where it is left out. Another shape is refused."""
    if isinstance(item := holder.get(key) or {}, dict):
        return item
    raise InputError(f"{key!r} must be an object, not {type(item).__name__}")


class Seams:
    """Finds where one passage ends and the next starts, in blocks that are whole or streamed.

    Providers cut a sentence into several blocks to cite part of it, so blocks are read as one text.
    But they also put no space between two sentences in different blocks, which would then be
    judged, and dropped, as one.
    """

    def __init__(self) -> None:
        self._tail = ""
        self._index: object = None
        self._in_new_block = False

    def walk(self, content: object) -> Iterator[tuple[Any, bool]]:
        """Each block, and whether the passage so far ends before it."""
        blocks = content if isinstance(content, list) else [text_of(content)]
        for position, block in enumerate(blocks):
            fields = block if isinstance(block, dict) else {}
            index, text = fields.get("index"), text_of([block])
            self._in_new_block |= index != self._index or (position > 0 and index is None)
            self._index = index
            may_end = not is_text(block) or (self._in_new_block and text[:1].isupper())
            calls_tool = bool(self._tail) and str(fields.get("type")).endswith("tool_use")
            ends = calls_tool or (may_end and bool(_FINISHED.search(self._tail)))
            self._tail = (("" if ends else self._tail) + text)[-_TAIL:]
            self._in_new_block &= not text
            yield block, ends


def passages_of(content: object) -> list[str]:
    """The separate texts in a message's content: at least one."""
    passages: list[list[str]] = [[]]
    for block, ends in Seams().walk(content):
        if ends:
            passages.append([])
        passages[-1].append(text_of([block]))
    return ["".join(parts) for parts in passages]


def shifted(statement: Statement, by: int) -> Statement:
    return statement.model_copy(update={"start": statement.start + by, "end": statement.end + by})


def join_reports(reports: Sequence[Report], separator: str = "") -> Report:
    """One report on texts that follow one another."""
    if len(reports) == 1:
        return reports[0]
    statements, offset = [], 0
    for report in reports:
        statements += [shifted(each, offset) for each in report.statements]
        offset += len(report.source) + len(separator)
    source = separator.join(report.source for report in reports)
    text = separator.join(report.text for report in reports)
    return reports[0].model_copy(update={"source": source, "text": text, "statements": statements})


def with_unread_audio(report: Report) -> Report:
    """The report, with an unchecked statement that stands for speech that has no transcript."""
    end = len(report.source)
    audio = Statement(text="", start=end, end=end, score=None, verdict="unchecked", reason="audio")
    return report.model_copy(update={"statements": [*report.statements, audio]})


def is_changed(report: Report) -> bool:
    return report.text != report.source
