"""OpenAI's chat route, with the upstream's answer guarded on its way back."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager

import httpx
from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from veraguard.errors import ImplausibleError, InputError
from veraguard.formats import FORMATS, Guard, check_value
from veraguard.integrations.server.gate import JSON, media_type
from veraguard.integrations.server.responses import (
    EventStream,
    Json,
    describe,
    encode,
    flags,
    json_response,
)
from veraguard.integrations.server.service import Service
from veraguard.integrations.server.streaming import split_lines
from veraguard.integrations.server.upstream import Upstream, chunks_of, headers_of, read
from veraguard.pipeline.conversation import Context
from veraguard.pipeline.report import Report

_EVENTS = "text/event-stream"
_DONE = b"[DONE]"
_CHAT = FORMATS["/chat/completions"]


def add_proxy(router: APIRouter, service: Service, upstream: Upstream | None) -> None:
    def named_upstream() -> Upstream:
        if upstream is None:
            raise HTTPException(404, "there is no upstream; start the server with --upstream URL")
        return upstream

    @router.post("/v1/chat/completions")
    async def chat_completions(request: Request) -> Response:
        """OpenAI's request, sent on unchanged. The answer is guarded, streamed or not.

        The conversation is the context. The answer's `veraguard` field lists the flags.
        """
        target, body = named_upstream(), await request.body()
        context, streamed = await service.run(lambda: _read_request(body))
        response = await target.send(request, "/chat/completions", body)
        kind = media_type(response.headers.get("content-type"))
        if not response.is_success:
            return await _passed_on(response)
        headers = headers_of(response)
        headers.pop("content-type", None)
        if kind == _EVENTS or (streamed and kind != JSON):
            events = _events(service, _Relay(service.guard(), context), response)
            return EventStream(events, _EVENTS, headers, close=response.aclose)
        answer = await read(response)
        return await service.run(lambda: _completion(service.guard(), answer, context, headers))

    @router.get("/v1/models")
    async def models(request: Request) -> Response:
        """The upstream's list of models."""
        return await _passed_on(await named_upstream().send(request, "/models"))


async def _passed_on(response: httpx.Response) -> Response:
    return Response(await read(response), response.status_code, headers_of(response))


def _parse(data: bytes, status: int, name: str) -> Json:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise HTTPException(status, f"{name} is not a JSON object")
    return value


def _read_request(body: bytes) -> tuple[Context, bool]:
    request = _parse(body, 400, "the body")
    return _CHAT.conversation(request), bool(request.get("stream"))


def _is_error(body: Json) -> bool:
    return bool(body.get("error")) or body.get("object") == "error"


def _error_of(body: Json) -> Json:
    """Some gateways send choices beside an error. Their text is unchecked, so it stays here."""
    return {key: value for key, value in body.items() if key != "choices"}


def _summary(reports: dict[int, Report]) -> Json:
    found = [{"choice": index, **flag} for index in reports for flag in flags(reports[index])]
    return {"ok": not found, "flagged": found}


@contextmanager
def _upstream_shape() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(502, f"cannot check the upstream's answer: {error}") from error


def _completion(guard: Guard, answer: bytes, context: Context, headers: dict[str, str]) -> Response:
    completion = _parse(answer, 502, "the upstream's answer")
    if _is_error(completion):
        return json_response(_error_of(completion), headers=headers)
    if "choices" not in completion:
        raise HTTPException(502, "the upstream's answer is not a chat completion")
    with _upstream_shape():
        checked = check_value(guard, completion, context, _CHAT)
    if checked.refusal:
        raise ImplausibleError(checked.refusal)
    summary = _summary(dict(enumerate(checked.reports)))
    return json_response({**checked.value, "veraguard": summary}, headers=headers)


class _Relay:
    """Guards one stream. The chunk that ends a choice carries the flags found so far."""

    def __init__(self, guard: Guard, context: Context) -> None:
        self._chunks = _CHAT.relay(guard, context)

    @property
    def complete(self) -> bool:
        return self._chunks.complete

    def feed(self, chunk: Json) -> Iterator[bytes]:
        with _upstream_shape():
            for guarded in self._chunks.feed(chunk):
                choices = guarded.get("choices") or []
                ending = any(choice.get("finish_reason") for choice in choices)
                yield _event(self._with_flags(guarded) if ending else guarded)

    def finish(self) -> Iterator[bytes]:
        for guarded in self._chunks.finish():
            yield _event(self._with_flags(guarded))
        yield b"data: %s\n\n" % _DONE

    def _with_flags(self, chunk: Json) -> Json:
        return {**chunk, "veraguard": _summary(self._chunks.indexed_reports)}


def _event(value: Json) -> bytes:
    return b"data: %s\n\n" % encode(value)


async def _events(
    service: Service, relay: _Relay, response: httpx.Response
) -> AsyncGenerator[bytes, None]:
    """After any error the held text stays held, and there is no [DONE]."""
    try:
        async for data in _payloads(split_lines(chunks_of(response))):
            if data is None:
                yield b": keep-alive\n\n"
            elif data == _DONE:
                break
            elif _is_error(chunk := _parse(data, 502, "an event from the upstream")):
                service.metrics.broken_streams.inc()
                yield _event(_error_of(chunk))
                return
            else:
                async for event in service.iterate(relay.feed(chunk)):
                    yield event
        else:
            if not relay.complete:
                raise HTTPException(502, "the upstream's stream ended before its answer did")
        async for event in service.iterate(relay.finish()):
            yield event
    except Exception as error:
        service.metrics.broken_streams.inc()
        yield _event(describe(error)[1])


async def _payloads(lines: AsyncIterator[bytes]) -> AsyncIterator[bytes | None]:
    """The data of each server-sent event, and None for a comment."""
    data: list[bytes] = []
    async for line in lines:
        if line.startswith(b":"):
            yield None
        elif line.startswith(b"data:") and (content := line.removeprefix(b"data:").strip()):
            data.append(content)
        elif not line and data:
            yield b"\n".join(data)
            data.clear()
    if data:
        yield b"\n".join(data)
