"""Where one text ends and another starts in a list of content blocks.

Providers cut a sentence into several blocks to cite part of it, so blocks are read as one text.
But they also put no space between two sentences in different blocks, which would then be judged,
and dropped, as one.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from veraguard.formats.chat import text_of
from veraguard.pipeline.report import Report

_FINISHED = re.compile(r"""[.!?。]["'”’)*_]*\Z""")
_TAIL = 8


class Seams:
    """Follows the blocks of one message, whole or streamed."""

    def __init__(self) -> None:
        self._tail = ""
        self._index: object = None
        self._in_new_block = False

    def walk(self, content: str | list[Any] | None) -> Iterator[tuple[Any, bool]]:
        """Each block, and whether the text so far ends before it."""
        for position, block in enumerate(content if isinstance(content, list) else [content or ""]):
            index = block.get("index") if isinstance(block, dict) else None
            self._in_new_block |= index != self._index or (position > 0 and index is None)
            self._index = index
            text = text_of([block])
            is_other = isinstance(block, dict) and block.get("type") != "text"
            starts_sentence = self._in_new_block and text[:1].isupper()
            ends = (is_other or starts_sentence) and bool(_FINISHED.search(self._tail))
            self._tail = (("" if ends else self._tail) + text)[-_TAIL:]
            self._in_new_block &= not text
            yield block, ends


def passages_of(content: str | list[Any] | None) -> list[str]:
    """The separate texts in a message's content: at least one."""
    passages: list[list[str]] = [[]]
    for block, ends in Seams().walk(content):
        if ends:
            passages.append([])
        passages[-1].append(text_of([block]))
    return ["".join(parts) for parts in passages]


def join_reports(reports: Sequence[Report]) -> Report:
    """One report on texts that follow one another."""
    if len(reports) == 1:
        return reports[0]
    statements, offset = [], 0
    for report in reports:
        statements += [
            each.model_copy(update={"start": each.start + offset, "end": each.end + offset})
            for each in report.statements
        ]
        offset += len(report.source)
    source, text = "".join(r.source for r in reports), "".join(r.text for r in reports)
    return reports[0].model_copy(update={"source": source, "text": text, "statements": statements})
