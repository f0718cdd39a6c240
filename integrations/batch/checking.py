"""From the rows' texts to their results, a chunk at a time."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

from veraguard.arguments import as_text
from veraguard.errors import InputError
from veraguard.formats.guard import Guard
from veraguard.integrations.batch.settings import Settings
from veraguard.pipeline.conversation import as_conversation
from veraguard.pipeline.report import Report

# A chunk is large enough to fill a GPU's batches, and it is all that a kill can cost.
CHUNK_ROWS = 128
CHUNK_CHARACTERS = 30_000


class Item(NamedTuple):
    """One row's text and the (role, content) messages before it, or why it cannot be checked."""

    text: str = ""
    context: Sequence[Sequence[str]] = ()
    problem: str | None = None


class Flag(TypedDict):
    text: str
    score: float | None


class Result(TypedDict, total=False):
    """The cells added to one row. A bad row has only `error`."""

    ok: bool
    checked: int
    unchecked: int
    min_score: float | None
    flagged: list[Flag]
    text: str
    error: str


# Opens the chunks that are left. It can be sent to another process, which an iterator cannot.
Chunks = Callable[[], Iterator[list[Item]]]
Engine = Callable[[Chunks, Settings], Generator[list[Result], None, None]]


def as_item(place: str, settings: Settings, text: object, context: object = None) -> Item:
    """A null text counts as an empty one, since CSV cannot tell them apart."""
    context = settings.context if settings.context_column is None else _as_messages(context)
    try:
        return Item(
            as_text("" if text is None else text, repr(settings.column)),
            as_conversation(context).turns,
        )
    except InputError as error:
        return Item(problem=f"{place}: {error}")


def _as_messages(cell: object) -> object:
    """A CSV cell can only hold a list of messages as JSON text. Any other cell stays as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            items = json.loads(cell)
            if all(isinstance(each, dict) and "role" in each for each in items):
                return items
    return cell


def in_chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Cut where the rows alone decide, so that a resumed or spread job has the same batches."""
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += len(item.text) + sum(len(content) for _, content in item.context)
        if len(chunk) == CHUNK_ROWS or size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def check_here(chunks: Chunks, settings: Settings) -> Generator[list[Result], None, None]:
    guard = settings.guard()
    for chunk in chunks():
        yield check_chunk(guard, chunk)


def check_chunk(guard: Guard, chunk: list[Item]) -> list[Result]:
    contexts = [as_conversation(item.context) for item in chunk]
    try:
        reports = guard.check_many([item.text for item in chunk], contexts)
    except InputError as error:
        if len(chunk) == 1:
            return [Result(error=str(error))]
        # One text is past a limit of the guard's, which must not cost its neighbours their check.
        return [check_chunk(guard, [item])[0] for item in chunk]
    return [
        Result(error=item.problem) if item.problem else _result(report)
        for item, report in zip(chunk, reports, strict=True)
    ]


def _result(report: Report) -> Result:
    scores = [each.score for each in report.statements if each.score is not None]
    result = Result(
        ok=report.ok,
        checked=report.checked,
        unchecked=report.unchecked,
        min_score=min(scores, default=None),
        flagged=[Flag(text=each.text, score=each.score) for each in report.flagged],
    )
    if report.action == "drop":
        result["text"] = report.text
    return result
