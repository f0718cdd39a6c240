"""The OpenAI client's types. This is imported only once a value has turned out to be one."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import Any

import openai
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage
from openai.types.responses import Response

from veraguard.decorator.relays import Check, PlannedRelay, Relay
from veraguard.decorator.values import Parts, is_from
from veraguard.formats import chat
from veraguard.formats.chat import Json
from veraguard.formats.guard import Guard
from veraguard.pipeline.report import Report
from veraguard.pipeline.session import Session

_Place = tuple[int, int]  # of a text in a response: its output item, and its part in that


def parts_of(value: Any) -> Parts | None:
    if isinstance(value, ChatCompletion):
        return _completion_parts(value)
    if isinstance(value, ChatCompletionMessage):
        return _message_parts(value)
    return _response_parts(value) if isinstance(value, Response) else None


def relay_for(item: Any, guard: Guard, context: str | None) -> Relay | None:
    if isinstance(item, ChatCompletionChunk):
        return _ChunkRelay(guard, context)
    # The events of the client's stream helpers also carry a snapshot of the unchecked text.
    if is_from(item, "openai.types.responses") and not is_from(item, "openai.lib"):
        return _EventRelay(guard, context)
    return None


def _completion_parts(completion: ChatCompletion) -> Parts:
    body = _dump(completion)
    answers = [[text] for text in chat.answers_of(body)]
    return Parts(answers, lambda reports: _updated(completion, chat.with_answers(body, reports)))


def _message_parts(message: ChatCompletionMessage) -> Parts:
    body = {"choices": [{"message": _dump(message)}]}
    return Parts(
        [chat.answers_of(body)],
        lambda reports: _updated(
            message, chat.with_answers(body, reports)["choices"][0]["message"]
        ),
    )


def _response_parts(response: Response) -> Parts:
    body = _dump(response)
    texts = [part for _, part in _text_parts({"response": body})]

    def rebuild(reports: list[Report]) -> Any:
        for part, report in zip(texts, reports, strict=True):
            _apply(part, report)
        return _updated(response, body)

    return Parts([[part["text"]] for part in texts], rebuild)


def _dump(model: openai.BaseModel) -> Json:
    return model.to_dict(warnings=False)


def _updated(model: openai.BaseModel, body: Json) -> Any:
    """A copy with the fields that differ in `body`. It keeps the request id, which no field has."""
    before, rebuilt = _dump(model), type(model).model_construct(**body)
    changed = [name for name, value in body.items() if value != before.get(name)]
    return model.model_copy(update={name: getattr(rebuilt, name) for name in changed})


def _text_parts(event: Json) -> Iterator[tuple[_Place, Json]]:
    """Every whole answer text in an event of the Responses API."""
    place = (event.get("output_index", 0), event.get("content_index", 0))
    if event.get("type") == "response.output_text.done":
        yield place, event
    if _has_text(event.get("part") or {}):
        yield place, event["part"]
    items = list(enumerate((event.get("response") or {}).get("output") or []))
    for output_index, item in items or [(place[0], event.get("item") or {})]:
        for content_index, part in enumerate(item.get("content") or []):
            if _has_text(part):
                yield (output_index, content_index), part


def _has_text(part: Json) -> bool:
    return part.get("type") == "output_text" and bool(part.get("text"))


def _apply(part: Json, report: Report) -> None:
    if part["text"] == report.text:
        return
    part["text"] = report.text
    if part.get("logprobs"):
        part["logprobs"] = []
    if part.get("annotations"):
        part["annotations"] = chat.move_annotations(part["annotations"], report)


class _ChunkRelay:
    """`ChunkGuard`, for the client's chunk objects."""

    def __init__(self, guard: Guard, context: str | None) -> None:
        self._chunks = chat.ChunkGuard(guard, context)

    @property
    def reports(self) -> list[Report]:
        return self._chunks.reports

    def feed(self, item: Any) -> Iterator[Any]:
        return map(_as_chunk, self._chunks.feed(_dump(item)))

    def afeed(self, item: Any) -> AsyncIterator[Any]:
        return (_as_chunk(body) async for body in self._chunks.afeed(_dump(item)))

    def finish(self) -> Iterator[Any]:
        return map(_as_chunk, self._chunks.finish())

    def afinish(self) -> AsyncIterator[Any]:
        return (_as_chunk(body) async for body in self._chunks.afinish())


def _as_chunk(body: Json) -> ChatCompletionChunk:
    return ChatCompletionChunk.model_construct(**body)


class _EventRelay(PlannedRelay):
    """Events of the Responses API, where several closing events repeat each whole text."""

    def __init__(self, guard: Guard, context: str | None) -> None:
        self._guard, self._context = guard, context
        self._sessions: dict[_Place, Session] = {}
        self._last_deltas: dict[_Place, Any] = {}  # of the texts that are still open

    @property
    def reports(self) -> list[Report]:
        return [self._sessions[place].report for place in sorted(self._sessions)]

    def _plan(self, item: Any) -> Iterator[Any]:
        if item.type == "response.output_text.delta":
            place = (item.output_index or 0, item.content_index or 0)
            if place not in self._sessions:
                self._sessions[place] = Session(self._guard, self._context)
            self._last_deltas[place] = item
            yield self._check(place, item.delta, last=False)
            return
        body = _dump(item)
        parts = list(_text_parts(body))
        for place, part in parts:
            if place not in self._sessions:
                self._sessions[place] = Session(self._guard, self._context)
                yield Check(self._sessions[place], part["text"], True, None)
            elif place in self._last_deltas:
                yield self._check(place, "", last=True)
            _apply(part, self._sessions[place].report)
        yield _updated(item, body) if parts else item

    def _plan_end(self) -> Iterator[Any]:
        for place in list(self._last_deltas):
            yield self._check(place, "", last=True)

    def _check(self, place: _Place, text: str, *, last: bool) -> Check:
        event = self._last_deltas.pop(place) if last else self._last_deltas[place]
        return Check(
            self._sessions[place],
            text,
            last,
            lambda piece: event.model_copy(update={"delta": piece, "logprobs": []}),
        )


class GuardedStream(openai.Stream[Any]):
    """The client's stream, with `with`, `close` and `response`, over guarded items."""

    def __init__(self, source: openai.Stream[Any], items: Generator[Any, None, Any]) -> None:
        self.response = source.response
        self._source, self._items = source, items

    def __next__(self) -> Any:
        return next(self._items)

    def __iter__(self) -> Iterator[Any]:
        return self._items

    def close(self) -> None:
        self._source.close()
        # Another thread may be reading: closing the source ends that read.
        if not self._items.gi_running:  # type: ignore[attr-defined]
            self._items.close()


class GuardedAsyncStream(openai.AsyncStream[Any]):
    """The asynchronous form of `GuardedStream`."""

    def __init__(self, source: openai.AsyncStream[Any], items: AsyncGenerator[Any, None]) -> None:
        self.response = source.response
        self._source, self._items = source, items

    async def __anext__(self) -> Any:
        return await anext(self._items)

    def __aiter__(self) -> AsyncIterator[Any]:
        return self._items

    async def close(self) -> None:
        await self._source.close()
        if not self._items.ag_running:  # type: ignore[attr-defined]
            await self._items.aclose()


def like_source(source: Any, items: Any) -> Any:
    if isinstance(source, openai.Stream):
        return GuardedStream(source, items)
    return GuardedAsyncStream(source, items) if isinstance(source, openai.AsyncStream) else items
