"""The providers' routes: each request goes upstream, and its answer is guarded on the way back."""

import json
from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from veraguard.errors import ImplausibleError, InputError, ModelError
from veraguard.formats import Redactor, check_value
from veraguard.integrations.server.endpoints import ENDPOINTS, Endpoint
from veraguard.integrations.server.gate import JSON, media_type
from veraguard.integrations.server.proxy_call import Call, is_error, parse_object, upstream_shape
from veraguard.integrations.server.proxy_stream import GuardedStream
from veraguard.integrations.server.responses import (
    EventStream,
    describe,
    encode,
    json_response,
    summary,
    summary_headers,
)
from veraguard.integrations.server.service import Service
from veraguard.integrations.server.surrogates import mend
from veraguard.integrations.server.upstream import Upstream, events_of, headers_of, read

_EVENTS = "text/event-stream"
_DESCRIPTION = (
    "{}. The request goes upstream unchanged, and the answer is guarded, streamed or not. "
    "Its `veraguard` field has `ok`, `flagged`, `checked` and `unchecked`."
)
_NOT_STORED = "the proxy does not serve stored or background answers, which are unchecked"


def add_proxy(
    router: APIRouter, service: Service, upstream: Upstream | None, *, use_question: bool
) -> None:
    """Add a route for each of `ENDPOINTS`, and `/v1/models`. With no upstream they answer 404."""

    def named_upstream() -> Upstream:
        if upstream is None:
            raise HTTPException(404, "there is no upstream; start the server with --upstream URL")
        return upstream

    def route(endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def proxy(request: Request) -> Response:
            target, body = named_upstream(), await request.body()
            call, streamed = await service.run(
                lambda: _read_request(service, endpoint, body, use_question=use_question)
            )
            response = await target.send(request, endpoint.format.endpoint, body)
            kind, headers = media_type(response.headers.get("content-type")), headers_of(response)
            if not response.is_success:
                failure, status = await read(response), response.status_code
                return await service.run(lambda: _upstream_error(call, failure, status, headers))
            headers.pop("content-type", None)
            if kind == _EVENTS or (streamed and kind != JSON):
                events = GuardedStream(service, call).events(events_of(response))
                return EventStream(events, _EVENTS, headers, close=response.aclose)
            answer = await read(response)
            return await service.run(lambda: _whole_answer(service, call, answer, headers))

        return proxy

    async def stored() -> None:
        raise HTTPException(404, _NOT_STORED)

    for path, endpoint in ENDPOINTS.items():
        content = {JSON: {"schema": {"examples": [endpoint.example]}}}
        router.post(
            path,
            description=_DESCRIPTION.format(endpoint.title),
            openapi_extra={"requestBody": {"content": content}},
        )(route(endpoint))
        router.get(path + "/{_:path}", include_in_schema=False)(stored)

    @router.get("/v1/models")
    async def models(request: Request) -> Response:
        """The upstream's list of models."""
        response = await named_upstream().send(request, "/models")
        return Response(await read(response), response.status_code, headers_of(response))


def _read_request(
    service: Service, endpoint: Endpoint, body: bytes, *, use_question: bool
) -> tuple[Call, bool]:
    """The call, and whether it asks for a stream."""
    request = parse_object(body, 400, "the body")
    if request.get("background"):
        raise HTTPException(400, f"{_NOT_STORED}; leave out 'background'")
    try:
        context = endpoint.format.conversation(mend(request)) if use_question else None
    except InputError as error:
        raise HTTPException(400, f"cannot read the conversation: {error}") from error
    return Call(endpoint, service.guard(), context), bool(request.get("stream"))


def _whole_answer(service: Service, call: Call, data: bytes, headers: dict[str, str]) -> Response:
    answer = parse_object(data, 502, "the upstream's answer")
    with upstream_shape():
        answer = mend(answer)
        # A response that failed is an answer still, with output and an `error`.
        if is_error(answer) and not ("output" in answer and call.endpoint.format.is_answer(answer)):
            return json_response(call.clean_error(answer), headers=headers)
        checked = check_value(call.guard, answer, call.context, call.endpoint.format)
    service.metrics.count(each.verdict for report in checked.reports for each in report.statements)
    found = summary(dict(enumerate(checked.reports)))
    headers = Redactor(checked.reports).apply(headers) | summary_headers(found)
    if checked.refusal:
        status, body = describe(ImplausibleError(checked.refusal))
        body = call.endpoint.error(status, body)
    else:
        status, body = 200, call.with_clean_error(checked.value, checked.reports)
    return json_response({**body, "veraguard": found}, status, headers)


def _upstream_error(call: Call, data: bytes, status: int, headers: dict[str, str]) -> Response:
    """The upstream's own failure. Its status and headers are kept, since clients retry by them."""
    if call.guard.action == "flag":
        return Response(data, status, headers)
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = data.decode(errors="replace")
    try:
        cleaned = call.clean_error(mend(body))
    except (HTTPException, InputError, ModelError):
        withheld = HTTPException(status, "the upstream failed, and its message cannot be checked")
        error = call.endpoint.error(*describe(withheld))
        return json_response(error, status, {**headers, "content-type": JSON})
    if cleaned != body:
        is_text = isinstance(body, str) and not data.lstrip().startswith(b'"')
        data = cleaned.encode() if is_text else encode(cleaned)
    return Response(data, status, headers)
