"""What the proxy's whole and streamed answers share: the call, and reading the upstream's JSON."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from veraguard.errors import InputError
from veraguard.formats import Guard, redact_error
from veraguard.integrations.server.endpoints import Endpoint
from veraguard.integrations.server.responses import Json
from veraguard.pipeline.conversation import Context
from veraguard.pipeline.report import Report


class Call(NamedTuple):
    """One request to the proxy. Its methods run the model, so they belong in `Service.run`."""

    endpoint: Endpoint
    guard: Guard
    context: Context

    def clean_error(self, body: Any, reports: Iterable[Report] = ()) -> Any:
        """An upstream's error without what the guard would withhold from an answer."""
        if isinstance(body, dict):  # Some gateways send an unfinished answer beside an error.
            body = {key: value for key, value in body.items() if key != "choices"}
        with upstream_shape():
            return redact_error(self.guard, body, self.context, reports)

    def with_clean_error(self, answer: Json, reports: Iterable[Report]) -> Json:
        """A checked answer, with the same done to its `error` field, if it has one."""
        if not answer.get("error"):
            return answer
        return {**answer, "error": self.clean_error(answer["error"], reports)}


def parse_object(data: bytes, status: int, name: str) -> Json:
    """A JSON object. Anything else is refused with `status`, and is not quoted."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise HTTPException(status, f"{name} is not a JSON object")
    return value


def is_error(body: Json) -> bool:
    return bool(body.get("error")) or "error" in (body.get("object"), body.get("type"))


@contextmanager
def upstream_shape() -> Iterator[None]:
    """Inside it, input that cannot be checked is the upstream's fault and not the client's."""
    try:
        yield
    except InputError as error:
        raise HTTPException(502, f"cannot check the upstream's answer: {error}") from error
