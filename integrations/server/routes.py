"""The routes that check and score."""

from collections.abc import Sequence

import anyio
from fastapi import APIRouter, Request, Response

from veraguard.arguments import as_context, as_text
from veraguard.errors import ImplausibleError
from veraguard.integrations.server import schemas
from veraguard.integrations.server.gate import JSON, JSON_LINES
from veraguard.integrations.server.limits import Limits
from veraguard.integrations.server.responses import (
    describe,
    json_response,
    summary,
    summary_headers,
)
from veraguard.integrations.server.service import Service
from veraguard.integrations.server.streaming import answer_stream
from veraguard.pipeline.drops import drop_statements
from veraguard.pipeline.report import Report
from veraguard.pipeline.scope import reason_to_skip
from veraguard.verifiers.claims import Assessment, Claim
from veraguard.verifiers.served import FORMAT_VERSION, Assessments, Readings, ServerInfo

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
        _count(service, scores)
        return schemas.Scores(scores=scores)

    @router.post("/v1/stream", response_class=Response, openapi_extra={"requestBody": _STREAM_BODY})
    async def stream(request: Request) -> Response:
        """Guard a text while it is still being written, as JSON lines in both directions.

        The first line holds the settings, and any line may hold more `text`. The answer has a
        line with `text` for each checked piece. Its last line has `done` or `error`, and the counts
        `checked` and `unchecked`. A body of type `application/json` is one whole text.
        """
        return await answer_stream(service, request)

    @router.post("/v1/drop", response_model_exclude_none=True)
    async def drop(body: schemas.DropRequest) -> schemas.Dropped:
        """The text without the chosen statements, as the `drop` action leaves it. No model runs."""
        return await service.run(lambda: _drop(service, body))

    @router.post("/v1/assess", response_model=Assessments)
    async def assess(body: schemas.AssessRequest) -> Response:
        """A score or a reason for each statement. `Verifier.load(url)` calls this."""
        return await service.run(lambda: _assess(service, body))

    @router.post("/v1/read", response_model=Readings)
    async def read(body: schemas.ReadRequest) -> Response:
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
            # This may ask the hub or another server, and must not queue behind the checks.
            calibrated=await anyio.to_thread.run_sync(lambda: guard.verifier.calibrated),
        )


def _check(service: Service, body: schemas.CheckRequest) -> Response:
    guard = service.guard(body.action, body.threshold, body.scope)
    refusal = None
    try:
        report = guard.check(body.text, body.context)
    except ImplausibleError as error:
        report, refusal = error.report, error
    service.metrics.count(each.verdict for each in report.statements)
    headers = summary_headers(summary(report))
    if refusal:
        status, failure = describe(refusal)
        return json_response({**failure, "report": report.model_dump()}, status, headers)
    return Response(report.model_dump_json(), headers=headers, media_type=JSON)


def _assess(service: Service, body: schemas.AssessRequest) -> Response:
    claims = [Claim(as_text(each.text, "text"), as_context(each.context)) for each in body.claims]
    readings = service.verifier.read([claim.text for claim in claims] if body.scope else [])
    reasons = {text: reason_to_skip(reading) for text, reading in readings.items()}
    scored = iter(service.verifier.assess([each for each in claims if not reasons.get(each.text)]))
    found = [
        Assessment(reason=reason) if (reason := reasons.get(claim.text)) else next(scored)
        for claim in claims
    ]
    _count(service, [each.score for each in found])
    return json_response({"assessments": [each._asdict() for each in found]})


def _count(service: Service, scores: Sequence[float | None]) -> None:
    """Count statements that have no report, by their verdict at the server's threshold."""
    threshold = service.guard().threshold
    service.metrics.count(
        "unchecked" if score is None else "implausible" if score < threshold else "plausible"
        for score in scores
    )


def _read(service: Service, body: schemas.ReadRequest) -> Response:
    texts = [as_text(each.text, "text") for each in body.claims]
    found = service.verifier.read(texts)
    return json_response({"readings": [found[text]._asdict() for text in texts if found]})


def _drop(service: Service, body: schemas.DropRequest) -> schemas.Dropped:
    text, causes = drop_statements(service.guard(), as_text(body.text, "text"), set(body.starts))
    return schemas.Dropped(text=text, dropped_because=causes if body.explain else None)
