"""Relays take a stream's items one at a time, and give back items of the same type."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from veraguard.decorator.passages import Seams, join_reports
from veraguard.decorator.values import is_message, with_report
from veraguard.errors import NotTextError
from veraguard.formats.chat import is_text, text_of
from veraguard.formats.guard import Guard
from veraguard.pipeline.report import Report, Statement
from veraguard.pipeline.session import Session


class Relay(Protocol):
    @property
    def reports(self) -> list[Report]: ...
    def feed(self, item: Any, /) -> Iterator[Any]: ...
    def afeed(self, item: Any, /) -> AsyncIterator[Any]: ...
    def finish(self) -> Iterator[Any]: ...
    def afinish(self) -> AsyncIterator[Any]: ...


class Check(NamedTuple):
    """Text for a session. `wrap` makes an item of each piece released; None sends nothing."""

    session: Session
    text: str
    last: bool
    wrap: Callable[[str], Any] | None


class PlannedRelay:
    """A relay that plans each item once, as checks and items to send, for sync and async alike.

    Plans are generators, so a step can rely on the checks before it having run.
    """

    def feed(self, item: Any) -> Iterator[Any]:
        return _run(self._plan(item))

    def afeed(self, item: Any) -> AsyncIterator[Any]:
        return _arun(self._plan(item))

    def finish(self) -> Iterator[Any]:
        return _run(self._plan_end())

    def afinish(self) -> AsyncIterator[Any]:
        return _arun(self._plan_end())

    def _plan(self, item: Any) -> Iterator[Any]:
        raise NotImplementedError

    def _plan_end(self) -> Iterator[Any]:
        raise NotImplementedError


def _run(plan: Iterable[Any]) -> Iterator[Any]:
    for step in plan:
        if not isinstance(step, Check):
            yield step
            continue
        for piece in step.session.feed(step.text, last=step.last):
            if step.wrap:
                yield step.wrap(piece)


async def _arun(plan: Iterable[Any]) -> AsyncIterator[Any]:
    for step in plan:
        if not isinstance(step, Check):
            yield step
            continue
        async for piece in step.session.afeed(step.text, last=step.last):
            if step.wrap:
                yield step.wrap(piece)


class TextRelay(PlannedRelay):
    """Strings or LangChain messages in, strings out."""

    def __init__(self, guard: Guard, context: str | None) -> None:
        self._guard, self._context = guard, context
        self._seams = Seams()
        self._sessions = [Session(guard, context)]
        self._wrap: Callable[[str], Any] | None = str
        self._seen = (0, 0, 0)  # by `new_flags`: sessions, their length, statements of the next

    @property
    def reports(self) -> list[Report]:
        return [join_reports([session.report for session in self._sessions])]

    def new_flags(self) -> list[Statement]:
        """The statements flagged since the last call, with their spans in the whole text."""
        (done, offset, seen), found = self._seen, []
        for session in self._sessions[done:]:
            found += [
                each.model_copy(update={"start": each.start + offset, "end": each.end + offset})
                for each in session.statements[seen:]
                if each.verdict == "implausible"
            ]
            seen = len(session.statements)
            if session is not self._sessions[-1]:
                done, offset, seen = done + 1, offset + len(session.report.source), 0
        self._seen = (done, offset, seen)
        return found

    def _plan(self, item: Any) -> Iterator[Any]:
        if not (isinstance(item, str) or is_message(item)):
            raise NotTextError(f"expected a string or a message, not {type(item).__name__}")
        for block, ends in self._seams.walk(item if isinstance(item, str) else item.content):
            if ends:
                yield from self._plan_end()
            yield from self._plan_text(text_of([block]))

    def _plan_text(self, text: str) -> Iterator[Check]:
        if text:
            yield Check(self._sessions[-1], text, False, self._wrap)

    def _plan_end(self) -> Iterator[Any]:
        yield Check(self._sessions[-1], "", True, self._wrap)
        self._sessions.append(Session(self._guard, self._context))


class MessageRelay(TextRelay):
    """LangChain messages in and out. All but the text is passed on as it arrives."""

    def __init__(self, guard: Guard, context: str | None) -> None:
        super().__init__(guard, context)
        self._logprobs: list[Any] = []

    def _plan(self, item: Any) -> Iterator[Any]:
        if not is_message(item):
            raise NotTextError(f"a stream of messages cannot go on with a {type(item).__name__}")
        if item.type.endswith("Chunk"):
            return self._plan_chunk(item)
        return self._plan_whole(item)

    def _plan_whole(self, message: Any) -> Iterator[Any]:
        yield from self._plan_end()
        first, self._wrap, self._seams = len(self._sessions) - 1, None, Seams()
        yield from super()._plan(message)
        yield from self._plan_end()
        yield with_report(message, join_reports([s.report for s in self._sessions[first:]]))

    def _plan_chunk(self, chunk: Any) -> Iterator[Any]:
        others: list[Any] = []
        for block, ends in self._seams.walk(chunk.content):
            if ends:
                yield from self._plan_end()
            if text := text_of([block]):
                if others:
                    yield _bare(chunk, others)
                    others = []
                self._wrap = _wrapper(chunk, block)
                yield from self._plan_text(text)
            if not is_text(block):
                others.append(block)
            elif isinstance(block, dict) and block.keys() - {"type", "text", "index"}:
                others.append({**block, "text": ""})
        metadata = dict(chunk.response_metadata)
        self._logprobs += (metadata.pop("logprobs", None) or {}).get("content") or []
        if getattr(chunk, "chunk_position", None) == "last":
            yield from self._plan_end()
            if self._logprobs and self.reports[0].text == self.reports[0].source:
                metadata["logprobs"] = {"content": self._logprobs}
            self._logprobs = []
        content = others if isinstance(chunk.content, list) else ""
        rest = chunk.model_copy(update={"content": content, "response_metadata": metadata})
        if rest != _bare(chunk, content[:0]) or not chunk.content:
            yield rest


def _bare(chunk: Any, content: str | list[Any]) -> Any:
    """A chunk of the same message, without the fields that add up when chunks are merged."""
    required = {name for name, field in type(chunk).model_fields.items() if field.is_required()}
    fields = {name: getattr(chunk, name) for name in required | {"id", "name"}}
    return type(chunk)(**{**fields, "content": content})


def _wrapper(chunk: Any, block: Any) -> Callable[[str], Any]:
    if isinstance(chunk.content, str):
        return lambda piece: _bare(chunk, piece)
    if isinstance(block, str):
        return lambda piece: _bare(chunk, [piece])
    place = {"index": block["index"]} if "index" in block else {}
    return lambda piece: _bare(chunk, [{"type": "text", "text": piece, **place}])
