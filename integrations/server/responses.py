"""What answers share: errors in OpenAI's shape, the summary of a report, and streaming."""

import json
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any

import anyio
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from veraguard.errors import ImplausibleError, InputError, ModelError
from veraguard.pipeline.report import Report

Json = dict[str, Any]

log = logging.getLogger("veraguard.server")

_CODES = {
    401: "invalid_api_key",
    403: "forbidden",
    404: "not_found",
    408: "timeout",
    413: "too_large",
    429: "overloaded",
    502: "upstream_error",
    503: "not_ready",
    504: "upstream_timeout",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
}
_PROBLEMS_SHOWN = 5


def encode(value: object) -> bytes:
    """As ASCII, since some clients end a line at U+2028."""
    return json.dumps(value, separators=(",", ":")).encode()


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode(value), status, headers, "application/json")


def error_response(error: Exception) -> Response:
    status, body = describe(error)
    return json_response(body, status, _HEADERS.get(status) or getattr(error, "headers", None))


def describe(error: Exception) -> tuple[int, Json]:
    """The status and the body that tell a client about an error."""
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
        code = _CODES.get(status, "invalid_request")
    elif isinstance(error, RequestValidationError | ValidationError):
        status, code, message = 422, "invalid_request", _problems(error)
    elif isinstance(error, ImplausibleError):
        status, code = 422, "implausible"
        message = f"implausible statement (score {error.report.flagged[0].score:.2f})"
    elif isinstance(error, InputError):
        status, code, message = 422, "invalid_request", str(error)
    elif isinstance(error, ModelError):
        log.error("%s", error)
        status, code, message = 500, "model_error", str(error)
    else:
        log.error("a request failed", exc_info=error)
        status, code = 500, "internal_error"
        message = f"the check failed with {type(error).__name__}; see the server's log"
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _problems(error: RequestValidationError | ValidationError) -> str:
    problems = []
    for problem in error.errors()[:_PROBLEMS_SHOWN]:
        place = ".".join(map(str, problem["loc"])).removeprefix("body.")
        if problem["type"] == "json_invalid":
            problems.append(f"not valid JSON: {problem['ctx']['error']}")
        else:
            problems.append(f"{place or 'body'}: {problem['msg']}")
    return "; ".join(problems)


def summary(reports: Report | Mapping[int, Report]) -> Json:
    """`ok`, `flagged`, and the counts `checked` and `unchecked`. It holds no withheld text.

    Given a report for each choice of a completion, each entry of `flagged` names its `choice`.
    """
    if isinstance(reports, Report):
        every, flagged = [reports], flags(reports)
    else:
        every = list(reports.values())
        flagged = [{"choice": index, **flag} for index in reports for flag in flags(reports[index])]
    return {
        "ok": not flagged,
        "flagged": flagged,
        "checked": sum(report.checked for report in every),
        "unchecked": sum(report.unchecked for report in every),
    }


def summary_headers(found: Json) -> dict[str, str]:
    """A `summary` as headers, for clients and logs that do not read the body."""
    names = ("ok", "checked", "unchecked")
    return {f"x-veraguard-{name}": json.dumps(found[name]) for name in names}


def flags(report: Report) -> list[Json]:
    """The flagged statements. Of one that the action withheld, only the score is told."""
    shown = {"text", "start", "end", "explanation"} if report.action == "flag" else set()
    return [
        each.model_dump(include={"score", *shown}, exclude_none=True) for each in report.flagged
    ]


class EventStream(StreamingResponse):
    """Leaves the request unread, so that it can still be arriving, and always closes its source."""

    def __init__(
        self,
        events: AsyncGenerator[bytes, None],
        media_type: str,
        headers: Mapping[str, str] | None = None,
        close: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
        super().__init__(events, headers={**(headers or {}), **unbuffered}, media_type=media_type)
        self._events = events
        self._close = close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.stream_response(send)
        finally:
            with anyio.CancelScope(shield=True):
                await self._events.aclose()
                if self._close:
                    await self._close()
