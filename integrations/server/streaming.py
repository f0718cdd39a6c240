"""The work of `/v1/stream`: JSON lines in, JSON lines out."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

from fastapi import Request

from veraguard.errors import ImplausibleError, InputError
from veraguard.integrations.server import schemas
from veraguard.integrations.server.gate import JSON, JSON_LINES, media_type
from veraguard.integrations.server.responses import EventStream, Json, describe, encode, summary
from veraguard.integrations.server.service import Service
from veraguard.integrations.server.surrogates import split_open_pair
from veraguard.pipeline.report import Report, Statement
from veraguard.pipeline.session import Session


async def answer_stream(service: Service, request: Request) -> EventStream:
    """Reads the first line, so that bad settings get their own status, and starts to answer."""
    is_whole = media_type(request.headers.get("content-type")) == JSON
    if is_whole:
        first, rest = _parse(await request.body()), None
    else:
        rest = _objects(split_lines(request.stream()))
        first = await anext(rest, {})
    stream = await service.run(lambda: _Stream(service, schemas.StreamStart.model_validate(first)))
    return EventStream(stream.lines(rest), JSON_LINES)


async def split_lines(source: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Cuts at line feeds alone. Text helpers also cut at U+2028, which JSON strings may hold."""
    pending = bytearray()
    async for data in source:
        *ends, rest = data.split(b"\n")
        for end in ends:
            yield bytes(pending + end).removesuffix(b"\r")
            pending.clear()
        pending += rest
    if pending:
        yield bytes(pending)


def _parse(line: bytes) -> Json:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise InputError('each line must be a JSON object, such as {"text": "Ice is cold."}')
    return value


async def _objects(lines: AsyncIterator[bytes]) -> AsyncIterator[Json]:
    """Each line's object. A surrogate pair that two lines share goes whole into the second."""
    half = ""
    async for line in lines:
        if line.strip():
            fields = _parse(line)
            if isinstance(fields.get("text"), str):
                fields["text"], half = split_open_pair(half + fields["text"])
            yield fields
    if half:
        yield {"text": half}


class _Stream:
    """One text on its way through the server's guard."""

    def __init__(self, service: Service, start: schemas.StreamStart) -> None:
        self._service = service
        self._start = start
        self._unsent: list[Json] = []
        guard = service.guard(start.action, start.threshold, start.scope)
        self._session = Session(guard, start.context, self._note if start.statements else None)

    async def lines(self, rest: AsyncIterator[Json] | None) -> AsyncGenerator[bytes, None]:
        """The answer. `rest` is the request's later lines, or None if the text came whole."""
        service = self._service
        try:
            async for text, last in self._chunks(rest):
                async for line in service.iterate(self._feed(text, last, whole=rest is None)):
                    yield line
            yield await service.run(self._ending)
        except Exception as error:
            service.metrics.broken_streams.inc()
            yield self._failure(error)
        finally:
            service.metrics.count(each.verdict for each in self._session.statements)

    async def _chunks(self, rest: AsyncIterator[Json] | None) -> AsyncIterator[tuple[str, bool]]:
        yield self._start.text, rest is None
        if rest is not None:
            async for fields in rest:
                yield schemas.StreamChunk.model_validate(fields).text, False
            yield "", True

    def _feed(self, text: str, last: bool, *, whole: bool) -> Iterator[bytes]:
        for released in self._session.feed(text, last=last, whole=whole):
            yield self._flush({"text": released})
        if self._unsent:
            yield self._flush()

    def _note(self, _gap: str, statement: Statement) -> None:
        self._unsent.append({"statement": statement.model_dump()})

    def _ending(self) -> bytes:
        return self._flush({"done": True, **self._tell(self._session.report)})

    def _failure(self, error: Exception) -> bytes:
        if isinstance(error, ImplausibleError):
            found = self._tell(error.report)
        else:  # There is no `ok`, since the rest of the text was never checked.
            scored = [each.score is not None for each in self._session.statements]
            found = {"checked": scored.count(True), "unchecked": scored.count(False)}
        return self._flush({**describe(error)[1], **found})

    def _tell(self, report: Report) -> Json:
        return summary(report) | ({"report": report.model_dump()} if self._start.report else {})

    def _flush(self, *more: Json) -> bytes:
        lines = b"".join(encode(each) + b"\n" for each in (*self._unsent, *more))
        self._unsent.clear()
        return lines
