"""The routes that check and score."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator

import anyio
from fastapi import APIRouter, Request, Response

from veraguard.arguments import as_context, as_text
from veraguard.errors import ImplausibleError
from veraguard.integrations.server import schemas
from veraguard.integrations.server.gate import JSON, JSON_LINES, media_type
from veraguard.integrations.server.limits import Limits
from veraguard.integrations.server.responses import (
    EventStream,
    describe,
    encode,
    flags,
    json_response,
)
from veraguard.integrations.server.service import Service
from veraguard.pipeline.drops import drop_statements
from veraguard.pipeline.report import Report
from veraguard.pipeline.session import Session
from veraguard.verifiers.claims import Claim
from veraguard.verifiers.served import FORMAT_VERSION, Assessments, Readings, ServerInfo

# A long text is taken in pieces, so that work on it stops soon after its client leaves.
_PIECE = 16_384

_STREAM_BODY = {"content": {JSON_LINES: {"schema": schemas.StreamStart.model_json_schema()}}}


def add_routes(router: APIRouter, service: Service, limits: Limits) -> None:
    @router.post("/v1/check", response_model=Report)
    async def check(body: schemas.CheckRequest) -> Response:
        """Split a text into statements, score them and apply the action.

        Under `raise`, a flagged text gets 422, with the report beside the error.
        """
        return await service.run(lambda: _check(service, body))

    @router.post("/v1/score")
    async def score(body: schemas.ScoreRequest) -> schemas.Scores:
        """Score statements as they are, with no splitting and no scope check."""
        scores = await service.run(lambda: service.verifier.score(body.statements, body.context))
        return schemas.Scores(scores=scores)

    @router.post("/v1/stream", response_class=Response, openapi_extra={"requestBody": _STREAM_BODY})
    async def stream(request: Request) -> Response:
        """Guard a text while it is still being written, as JSON lines in both directions.

        The first line holds the settings, and any line may hold more `text`. The answer has a
        line with `text` for each checked piece, and ends with a line with `done` or `error`.
        """
        lines = _request_lines(request)
        start = schemas.StreamStart.model_validate_json(await anext(lines, b"{}"))
        return EventStream(_events(service, start, lines), JSON_LINES)

    @router.post("/v1/drop")
    async def drop(body: schemas.DropRequest) -> schemas.Dropped:
        """The text without the chosen statements, as the `drop` action leaves it. No model runs."""
        return schemas.Dropped(text=await service.run(lambda: _drop(service, body)))

    @router.post("/v1/assess", response_model=Assessments)
    async def assess(body: schemas.AssessRequest) -> Response:
        """A score or a reason for each statement. `Verifier.load(url)` calls this."""
        return await service.run(lambda: _assess(service, body))

    @router.post("/v1/read", response_model=Readings)
    async def read(body: schemas.AssessRequest) -> Response:
        """What the scope model makes of each sentence. `Verifier.load(url)` calls this."""
        return await service.run(lambda: _read(service, body))

    @router.get("/v1/info")
    async def info() -> ServerInfo:
        """The model, the default settings and the size limit."""
        guard = service.guard()
        return ServerInfo(
            format_version=FORMAT_VERSION,
            model=guard.verifier.name,
            action=guard.action,
            threshold=guard.threshold,
            scope=guard.scope,
            max_body_bytes=limits.max_body_bytes,
        )


def _pieces(text: str) -> Iterator[str]:
    for start in range(0, len(as_text(text, "text")), _PIECE):
        anyio.from_thread.check_cancelled()
        yield text[start : start + _PIECE]


def _check(service: Service, body: schemas.CheckRequest) -> Response:
    guard = service.guard(body.action, body.threshold, body.scope)
    session = Session(guard, body.context)
    read = 0
    for piece in _pieces(body.text) if body.text else [""]:
        read += len(piece)
        session.take(piece, last=read == len(body.text))
    report = session.report
    if guard.action == "raise" and not report.ok:
        status, failure = describe(ImplausibleError(report))
        return json_response({**failure, "report": report.model_dump()}, status)
    return Response(report.model_dump_json(), media_type=JSON)


def _assess(service: Service, body: schemas.AssessRequest) -> Response:
    claims = [Claim(as_text(each.text, "text"), as_context(each.context)) for each in body.claims]
    found = service.verifier.assess(claims)
    return json_response({"assessments": [each._asdict() for each in found]})


def _read(service: Service, body: schemas.AssessRequest) -> Response:
    texts = [as_text(each.text, "text") for each in body.claims]
    found = service.verifier.read(texts)
    return json_response({"readings": [found[text]._asdict() for text in texts if found]})


def _drop(service: Service, body: schemas.DropRequest) -> str:
    return drop_statements(service.guard(), as_text(body.text, "text"), set(body.starts))


async def _request_lines(request: Request) -> AsyncIterator[bytes]:
    if media_type(request.headers.get("content-type")) == JSON:
        yield await request.body()
        return
    async for line in split_lines(request.stream()):
        if line.strip():
            yield line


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


async def _events(
    service: Service, start: schemas.StreamStart, lines: AsyncIterator[bytes]
) -> AsyncGenerator[bytes, None]:
    def release(text: str | None) -> Iterator[bytes]:
        for piece in [""] if text is None else _pieces(text):
            for released in session.feed(piece, last=text is None):
                yield encode({"text": released}) + b"\n"

    async def texts() -> AsyncIterator[str | None]:
        yield start.text
        async for line in lines:
            yield schemas.StreamChunk.model_validate_json(line).text
        yield None

    def ending() -> bytes:
        report = session.report
        full = {"report": report.model_dump()} if start.report else {}
        return encode({"done": True, "ok": report.ok, "flagged": flags(report), **full}) + b"\n"

    try:
        guard = service.guard(start.action, start.threshold, start.scope)
        session = Session(guard, start.context)
        async for text in texts():
            async for event in service.iterate(release(text)):
                yield event
        yield await service.run(ending)
    except Exception as error:
        service.metrics.broken_streams.inc()
        yield encode(describe(error)[1]) + b"\n"
