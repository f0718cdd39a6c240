"""The endpoints that the proxy serves, and how each provider's clients expect to hear of errors."""

import json
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Scope

from veraguard.formats import FORMATS, Format
from veraguard.integrations.server.responses import Json, error_response, json_response


class Endpoint(NamedTuple):
    """What HTTP adds to a format.

    Attributes:
        example: A request, for the documentation page.
        names_events: Whether each event of a stream has an `event:` line. If not, `[DONE]` ends it.
    """

    format: Format
    title: str
    example: Json
    names_events: bool = False
    is_anthropic: bool = False

    @property
    def path(self) -> str:
        return f"/v1{self.format.endpoint}"

    def error(self, status: int, body: Json) -> Json:
        """One of the server's own errors, given in OpenAI's shape, in this provider's."""
        return _anthropic_error(status, body) if self.is_anthropic else body


_QUESTION = "Tell me three things about the moon."
_CHAT = {"model": "MODEL", "messages": [{"role": "user", "content": _QUESTION}]}

ENDPOINTS = {
    each.path: each
    for each in (
        Endpoint(FORMATS["/chat/completions"], "OpenAI's chat completions", _CHAT),
        Endpoint(
            FORMATS["/completions"],
            "OpenAI's legacy completions",
            {"model": "MODEL", "prompt": _QUESTION},
        ),
        Endpoint(
            FORMATS["/responses"],
            "OpenAI's responses",
            {"model": "MODEL", "input": _QUESTION},
            names_events=True,
        ),
        Endpoint(
            FORMATS["/messages"],
            "Anthropic's messages",
            {**_CHAT, "max_tokens": 200},
            names_events=True,
            is_anthropic=True,
        ),
    )
}

_ANTHROPIC_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


def speaks_anthropic(scope: Scope) -> bool:
    """Whether a request is for Anthropic's API. Both providers have a `/v1/models`."""
    path: str = scope["path"]
    is_its_list = path.endswith("/v1/models") and "anthropic-version" in Headers(scope=scope)
    return is_its_list or "/v1/messages" in path


def error_response_for(scope: Scope, error: Exception) -> Response:
    """The answer to a request that failed, in the shape that its client reads."""
    response = error_response(error)
    if not speaks_anthropic(scope):
        return response
    del response.headers["content-length"]
    body = _anthropic_error(response.status_code, json.loads(bytes(response.body)))
    return json_response(body, response.status_code, response.headers)


def _anthropic_error(status: int, body: Json) -> Json:
    kind = _ANTHROPIC_ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    problem = {"type": kind, "message": body["error"]["message"], "code": body["error"]["code"]}
    return {"type": "error", "error": problem}
