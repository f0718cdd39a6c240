"""A verifier that runs in another process, behind `veraguard serve`."""

import json
import os
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import TypeVar
from urllib.parse import SplitResult, urlsplit

from pydantic import BaseModel, Field, ValidationError
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random_exponential

from veraguard.errors import InputError, ModelError, summarise
from veraguard.verifiers.claims import Assessment, Claim, Reading

FORMAT_VERSION = 1
KEY_VARIABLE = "VERAGUARD_API_KEY"

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 600
_PATIENCE_SECONDS = 60.0
_CLAIMS_A_REQUEST = 256

Answer = TypeVar("Answer", bound=BaseModel)


class ServerInfo(BaseModel):
    format_version: int = Field(description="The version of the requests and answers.")
    model: str
    action: str
    threshold: float
    scope: bool
    max_body_bytes: int


class RemoteAssessment(BaseModel):
    score: float | None = Field(description="From 0 to 1, or null if there is a reason.")
    reason: str | None


class Assessments(BaseModel):
    assessments: list[RemoteAssessment]


class RemoteReading(BaseModel):
    kinds: dict[str, float] = Field(description="How likely it is a claim, advice, fiction, ...")
    roles: dict[str, float] = Field(description="In a message: a circumstance, a belief, ...")
    topic: list[float] = Field(description="A unit vector, near those of related sentences.")


class Readings(BaseModel):
    readings: list[RemoteReading] = Field(description="Empty if the server has no scope model.")


class _Busy(Exception):
    """The server answered 429 or 503."""


class RemoteBackend:
    """Sends claims to a server. The first one opens the connection."""

    def __init__(self, url: str, api_key: str | None = None) -> None:
        self._address = parse_url(url, "the server's URL")
        self._name = f"the server at {self._address.geturl()}"
        self._headers = {"Content-Type": "application/json"}
        if key := clean_key(api_key or os.getenv(KEY_VARIABLE)):
            self._headers["Authorization"] = f"Bearer {key}"
        self._max_body_bytes: int | None = None
        # By process id: a forked child that shared a socket would read its parent's answers.
        self._idle: dict[int, deque[HTTPConnection]] = {}
        weakref.finalize(self, _close_all, self._idle)

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        found: list[Assessment] = []
        for count, body in _bodies(claims, self._body_limit()):
            answer = self._call("/v1/assess", body, Assessments).assessments
            if len(answer) != count:
                raise ModelError(f"{self._name} gave {len(answer)} answers to {count} statements")
            found += [Assessment(each.score, each.reason) for each in answer]
        return found

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        return [
            Reading(each.kinds, each.roles, each.topic)
            for _, body in _bodies(list(map(Claim, sentences)), self._body_limit())
            for each in self._call("/v1/read", body, Readings).readings
        ]

    def _body_limit(self) -> int:
        if self._max_body_bytes is None:
            info = self._call("/v1/info", None, ServerInfo)
            if info.format_version > FORMAT_VERSION:
                raise ModelError(
                    f"{self._name} speaks format {info.format_version}; upgrade veraguard to use it"
                )
            self._max_body_bytes = info.max_body_bytes
        return self._max_body_bytes

    def _call(self, path: str, body: bytes | None, shape: type[Answer]) -> Answer:
        retrying = Retrying(
            retry=retry_if_exception_type(_Busy),
            wait=wait_random_exponential(multiplier=0.1, max=5),
            stop=stop_after_delay(_PATIENCE_SECONDS),
            reraise=True,
        )
        try:
            return shape.model_validate_json(retrying(self._ask, path, body))
        except _Busy as error:
            raise ModelError(
                f"{self._name} was still busy after {_PATIENCE_SECONDS:g} seconds: {error}"
            ) from None
        except ValidationError:
            raise ModelError(f"{self._name} does not answer as `veraguard serve` does") from None
        except (OSError, HTTPException) as error:
            raise ModelError(
                f"no answer from {self._name} ({summarise(error)}); is `veraguard serve` running?"
            ) from error

    def _ask(self, path: str, body: bytes | None) -> bytes:
        status, answer = self._send(path, body)
        if status == 200:
            return answer
        if status in (429, 503):
            raise _Busy(_complaint(status, answer))
        if status == 401:
            problem = "refused the" if "Authorization" in self._headers else "needs an"
            raise ModelError(f"{self._name} {problem} API key; set {KEY_VARIABLE} to its key")
        if status == 413:
            self._max_body_bytes = None  # It may have restarted with a lower limit.
        raise ModelError(f"{self._name} answered {path} with {_complaint(status, answer)}")

    def _send(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        idle = self._idle.setdefault(os.getpid(), deque())
        try:
            return self._exchange(idle.pop(), path, body)
        except TimeoutError:
            raise
        except (IndexError, OSError):
            # There was no idle connection, or the server had closed it.
            return self._exchange(self._connect(), path, body)

    def _connect(self) -> HTTPConnection:
        kind = HTTPSConnection if self._address.scheme == "https" else HTTPConnection
        connection = kind(self._address.netloc, timeout=_CONNECT_SECONDS)
        connection.connect()
        connection.sock.settimeout(_ANSWER_SECONDS)
        return connection

    def _exchange(
        self, connection: HTTPConnection, path: str, body: bytes | None
    ) -> tuple[int, bytes]:
        try:
            method = "GET" if body is None else "POST"
            connection.request(method, self._address.path + path, body, self._headers)
            response = connection.getresponse()
            answer = response.read()
        except BaseException:
            connection.close()
            raise
        if not response.will_close:
            self._idle[os.getpid()].append(connection)
        return response.status, answer


def parse_url(url: str, name: str) -> SplitResult:
    """A base URL, without its last slash. Errors never quote it, since it may hold a password."""
    try:
        address = urlsplit(url.strip().rstrip("/"))
        usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not usable or any(character.isspace() for character in url.strip()):
        raise InputError(f"{name} must look like http://HOST:PORT or https://HOST/PATH")
    if "@" in address.netloc or address.query or address.fragment:
        raise InputError(f"{name} cannot hold a user name, a password, a query or a fragment")
    return address


def clean_key(key: str | None) -> str | None:
    """A key without the line end that it may have been pasted with."""
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("an API key must be one line of ASCII characters")
    return key or None


def _bodies(claims: Sequence[Claim], limit: int) -> Iterator[tuple[int, bytes]]:
    """Request bodies of at most `limit` bytes, each with the number of claims in it."""
    frame = b'{"claims":[%s]}'
    items: list[bytes] = []
    size = len(frame)
    for text, context in claims:
        fields = {"text": text, "context": context}
        item = json.dumps(fields, ensure_ascii=False).encode()
        if len(frame) + len(item) > limit:
            raise ModelError(
                f"a statement and its context take {len(item):,} bytes, and the server takes "
                f"{limit:,} a request; shorten them, or raise its --max-body-bytes"
            )
        if size + len(item) > limit or len(items) == _CLAIMS_A_REQUEST:
            yield len(items), frame % b",".join(items)
            items, size = [], len(frame)
        items.append(item)
        size += len(item) + 1
    if items:
        yield len(items), frame % b",".join(items)


def _complaint(status: int, answer: bytes) -> str:
    try:
        return f"HTTP {status}: {json.loads(answer)['error']['message']}"
    except (ValueError, LookupError, TypeError):
        return f"HTTP {status}"


def _close_all(idle: dict[int, deque[HTTPConnection]]) -> None:
    for connection in idle.get(os.getpid(), ()):
        connection.close()
