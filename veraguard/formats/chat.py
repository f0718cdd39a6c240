"""Guards OpenAI-style chat completions and chunk streams, given as plain dicts.

Only the answer's text is checked. Tool calls, refusals, reasoning, usage and unknown fields pass
through, and no argument is changed in place.
"""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from veraguard.errors import InputError
from veraguard.pipeline.session import Session

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable, Iterator

    from veraguard.formats.guard import Guard
    from veraguard.pipeline.report import Report

Json = dict[str, Any]

# Room for what a drop can add before a kept statement: a bullet, or reopened emphasis.
_ADDED_MARKUP = 16


def guard_completion(
    guard: Guard, completion: Json, context: str | None = None
) -> tuple[Json, list[Report]]:
    """The completion after the guard's action, and a report for each choice."""
    reports = guard.check_many(answers_of(completion), context)
    return with_answers(completion, reports), reports


async def aguard_completion(
    guard: Guard, completion: Json, context: str | None = None
) -> tuple[Json, list[Report]]:
    """`guard_completion`, without blocking the event loop."""
    return await asyncio.to_thread(guard_completion, guard, completion, context)


def question_of(messages: object) -> str | None:
    """The text of a request's last user message, to use as the context."""
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, dict) and message.get("role") == "user":
            return text_of(message.get("content")) or None
    return None


def answers_of(completion: Json) -> list[str]:
    """The text of each choice."""
    return [text_of(each["message"].get("content")) for each in _choices(completion, "message")]


def with_answers(completion: Json, reports: list[Report]) -> Json:
    """The completion with each choice's text replaced by its report's."""
    pairs = zip(_choices(completion, "message"), reports, strict=True)
    choices = [_rewritten(each, report) for each, report in pairs]
    return {**completion, "choices": choices} if choices else completion


def _rewritten(choice: Json, report: Report) -> Json:
    if report.text == report.source:
        return choice
    message = {**choice["message"], "content": rewrite(choice["message"]["content"], report)}
    if message.get("annotations"):
        message["annotations"] = move_annotations(message["annotations"], report)
    return {**_without_tokens(choice), "message": message}


class ChunkGuard:
    """Guards one stream. Give `feed` each chunk, and call `finish` if the source ends normally.

    Each chunk comes back once, holding the text that has been checked by then. If a check raises,
    what it had already passed is yielded first.
    """

    def __init__(self, guard: Guard, context: str | None = None) -> None:
        self._guard = guard
        self._context = context
        self._answers: dict[int, _Answer] = {}
        self._envelope: Json = {}

    @property
    def reports(self) -> list[Report]:
        """A report for each choice, by index, on what has been checked so far."""
        return [self._answers[index].session.report for index in sorted(self._answers)]

    def feed(self, chunk: Json) -> Iterator[Json]:
        """Take a chunk, and yield what may be sent on."""
        return self._feed(chunk, closing=False)

    def afeed(self, chunk: Json) -> AsyncIterator[Json]:
        """`feed`, with the model kept off the event loop."""
        return self._afeed(chunk, closing=False)

    def finish(self) -> Iterator[Json]:
        """Release the rest of any choice that never got a `finish_reason`."""
        for chunk in self._closing_chunks():
            yield from self._feed(chunk, closing=True)

    async def afinish(self) -> AsyncIterator[Json]:
        """`finish`, with the model kept off the event loop."""
        for chunk in self._closing_chunks():
            async for guarded in self._afeed(chunk, closing=True):
                yield guarded

    def _feed(self, chunk: Json, *, closing: bool) -> Iterator[Json]:
        choices = []
        try:
            for choice, answer, text, last in self._read(chunk, closing):
                if text or last:
                    for piece in answer.session.feed(text, last=last):
                        answer.released.append(piece)
                choices.append(answer.emit(choice, last))
        except Exception:
            yield from self._salvage(choices)
            raise
        yield {**chunk, "choices": choices} if choices else chunk

    async def _afeed(self, chunk: Json, *, closing: bool) -> AsyncIterator[Json]:
        choices = []
        try:
            for choice, answer, text, last in self._read(chunk, closing):
                if text or last:
                    async for piece in answer.session.afeed(text, last=last):
                        answer.released.append(piece)
                choices.append(answer.emit(choice, last))
        except Exception:
            for passed in self._salvage(choices):
                yield passed
            raise
        yield {**chunk, "choices": choices} if choices else chunk

    def _read(self, chunk: Json, closing: bool) -> Iterator[tuple[Json, _Answer, str, bool]]:
        for choice in _choices(chunk, "delta"):
            self._envelope = {key: value for key, value in chunk.items() if key != "usage"}
            index = choice.get("index") or 0
            text = text_of((choice.get("delta") or {}).get("content"))
            if index not in self._answers:
                self._answers[index] = _Answer(Session(self._guard, self._context))
            answer = self._answers[index]
            if answer.finished and text:
                raise InputError(f"choice {index} sent more text after its finish_reason")
            yield choice, answer, text, not answer.finished and (closing or _ends(choice))

    def _salvage(self, choices: list[Json]) -> list[Json]:
        passed = [
            answer.emit(_empty_choice(index), last=False)
            for index, answer in self._answers.items()
            if answer.released
        ]
        return [{**self._envelope, "choices": choices + passed}] if choices or passed else []

    def _closing_chunks(self) -> list[Json]:
        return [
            {**self._envelope, "choices": [_empty_choice(index)]}
            for index, answer in self._answers.items()
            if not answer.finished
        ]


class _Answer:
    """One choice of a stream. Its tokens spell out its text, so they wait for the last verdict."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.released: list[str] = []
        self.finished = False
        self._logprobs: list[Json] = []
        self._token_ids: list[int] = []

    def emit(self, choice: Json, last: bool) -> Json:
        """The choice to send in place of the one received."""
        self._logprobs += (choice.get("logprobs") or {}).get("content") or []
        self._token_ids += choice.get("token_ids") or []
        choice, text = _without_tokens(choice), "".join(self.released)
        self.released.clear()
        delta = choice.get("delta") or {}
        content = delta.get("content")
        if isinstance(content, list):
            others = [part for part in content if not is_text(part)]
            content = [*others, {"type": "text", "text": text}] if text else others
            choice["delta"] = {**delta, "content": content}
        elif content or text:
            choice["delta"] = {**delta, "content": text}
        if last:
            self.finished = True
            self._restore_tokens(choice)
        return choice

    def _restore_tokens(self, choice: Json) -> None:
        report = self.session.report
        if report.text == report.source and self._logprobs:
            choice["logprobs"] = {**(choice.get("logprobs") or {}), "content": self._logprobs}
        if report.text == report.source and self._token_ids:
            choice["token_ids"] = self._token_ids


def _choices(body: Json, part: str) -> list[Json]:
    """A body's choices. One in another shape is refused, since its text would pass unchecked."""
    choices = body.get("choices") or []
    if isinstance(choices, list) and all(_has_shape(choice, part) for choice in choices):
        return choices
    raise InputError(f"not a chat completion: each of its choices must have a {part!r} object")


def _has_shape(choice: object, part: str) -> bool:
    if not isinstance(choice, dict):
        return False
    if part == "message":
        return isinstance(choice.get("message"), dict)
    # Some servers send chunks with no delta, for a finish_reason or a content filter's result.
    has_other_text = choice.get("text") or choice.get("message")
    return isinstance(choice.get("delta") or {}, dict) and not has_other_text


def _ends(choice: Json) -> bool:
    return bool(choice.get("finish_reason"))


def _empty_choice(index: int) -> Json:
    return {"index": index, "delta": {}, "finish_reason": None}


def _without_tokens(choice: Json) -> Json:
    choice = dict(choice)
    if logprobs := choice.get("logprobs"):
        choice["logprobs"] = {**logprobs, "content": None} if logprobs.get("refusal") else None
    if choice.get("token_ids"):
        choice["token_ids"] = None
    return choice


def is_text(block: object) -> bool:
    """Whether an item of a content list is part of the answer."""
    return isinstance(block, str) or (
        isinstance(block, dict)
        and block.get("type") == "text"
        and isinstance(block.get("text"), str)
    )


def text_of(content: object) -> str:
    """The answer in a message's content, which is a string, a list of blocks or None."""
    if isinstance(content, list):
        return "".join(b if isinstance(b, str) else b["text"] for b in content if is_text(b))
    if content is None or isinstance(content, str):
        return content or ""
    raise InputError(f"content must be a string or a list of blocks, not {type(content).__name__}")


def rewrite(content: str | list[Any], report: Report) -> str | list[Any]:
    """The content after the action. What is kept stays in its block, and an emptied block goes."""
    if isinstance(content, str):
        return report.text
    move = _mover(report)
    bounds = accumulate((len(text_of([block])) for block in content), initial=0)
    blocks = []
    for block, (start, end) in zip(content, pairwise(bounds), strict=True):
        text = report.text[move(start) : move(end)]
        if start == end:
            blocks.append(block)
        elif text and isinstance(block, str):
            blocks.append(text)
        elif text:
            blocks.append({**block, "text": text})
            if block.get("annotations"):
                blocks[-1]["annotations"] = move_annotations(block["annotations"], report, start)
    return blocks


def move_annotations(annotations: list[Json], report: Report, origin: int = 0) -> list[Json]:
    """Point citations at where their text is now. Those of dropped text go with it."""
    move = _mover(report)
    kept = []
    for annotation in annotations:
        span = annotation.get("url_citation") or annotation
        if span.get("start_index") is None or span.get("end_index") is None:
            kept.append(annotation)
            continue
        start, end = (move(origin + span[k]) - move(origin) for k in ("start_index", "end_index"))
        if start < end or span["start_index"] == span["end_index"]:
            moved = {**span, "start_index": start, "end_index": end}
            kept.append(moved if span is annotation else {**annotation, "url_citation": moved})
    return kept


def _mover(report: Report) -> Callable[[int], int]:
    """Maps an index in `report.source` to one in `report.text`, keeping their order."""
    starts, targets, ends, read_to = [0], [0], [0], 0
    for statement in report.statements:
        if statement.verdict == "implausible":
            continue
        # A label can go with the text under it, and must not then be found further on.
        limit = ends[-1] + statement.end - read_to + _ADDED_MARKUP
        if (found := report.text.find(statement.text, ends[-1], limit)) >= 0:
            starts.append(statement.start)
            targets.append(found)
            ends.append(found + len(statement.text))
            read_to = statement.end

    def move(index: int) -> int:
        if not 0 < index < len(report.source):
            return len(report.text) if index > 0 else 0
        nearest = bisect_right(starts, index) - 1
        return min(targets[nearest] + index - starts[nearest], ends[nearest])

    return move
