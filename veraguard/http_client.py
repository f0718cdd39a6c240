"""The HTTP client behind every request to a model's server, with its one retry policy."""

from __future__ import annotations

import json
import os
import ssl
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

import tenacity

from veraguard.arguments import as_text
from veraguard.errors import InputError, ModelError, summarise

if TYPE_CHECKING:
    import httpx

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 600
_MAX_ANSWER_BYTES = 64_000_000

# A fault that may pass gets a few attempts, and a busy server as many as fit in the patience.
_ATTEMPTS = 3
_PATIENCE_SECONDS = 120.0
_BUSY = (429, 503, 529)
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.2, max=10)
_LONGEST_WAIT_SECONDS = 60.0


class Unanswered(ModelError):
    """The server could not be reached, or its answer did not arrive."""


class Refused(ModelError):
    """The server answered with a status other than 200. `field` is the one it blames, if any."""

    def __init__(
        self, message: str, status: int = 0, complaint: str = "", field: str = "", wait: float = 0
    ) -> None:
        super().__init__(message)
        self.status, self.complaint, self.field, self.wait = status, complaint, field, wait


class Client:
    """Sends requests to one base URL, from any thread or process. Follows no redirect or proxy.

    The key is `api_key`, or else the environment variable `key_variable`. Pickling keeps the
    arguments, so a key from the environment is read again wherever the client arrives.
    """

    def __init__(self, url: str, api_key: str | None, key_variable: str) -> None:
        self.url = parse_url(as_text(url, "the server's URL"), "the server's URL").geturl()
        self._given_key, self._key_variable = api_key, key_variable
        self._key = clean_key(api_key or os.getenv(key_variable))
        # By process id: a forked child that shared a socket would read its parent's answers.
        self._pools: dict[int, httpx.Client] = {}
        weakref.finalize(self, _close_own_pool, self._pools)

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self.url, self._given_key, self._key_variable)

    def request(
        self, path: str, body: bytes | None = None, stopped: threading.Event | None = None
    ) -> bytes:
        """POST a JSON body, or GET without one. Setting `stopped` ends the wait for a retry."""

        def sleep(seconds: float) -> None:
            if (stopped or threading.Event()).wait(seconds):
                raise ModelError("the request was stopped")

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            wait=_wait,
            stop=_is_hopeless,
            sleep=sleep,
            reraise=True,
        )
        return retrying(self._send, path, body)

    def quote(self, answer: str) -> str:
        """Part of an answer as one short line, without the key, for an error message."""
        text = answer.replace(self._key, "[the key]") if self._key else answer
        return " ".join(text[:4096].split())[:400]

    def _send(self, path: str, body: bytes | None) -> bytes:
        import httpx

        method, answer = "GET" if body is None else "POST", bytearray()
        try:
            with self._pool().stream(method, self.url + path, content=body) as response:
                for chunk in response.iter_bytes():
                    answer += chunk
                    if len(answer) > _MAX_ANSWER_BYTES:
                        raise ModelError(f"{self.url} sent over {_MAX_ANSWER_BYTES:,} bytes")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unanswered(f"no answer from {self.url} ({summarise(error)})") from error
        if response.status_code != 200:
            raise self._refusal(path, response, answer.decode(errors="replace"))
        return bytes(answer)

    def _refusal(self, path: str, response: httpx.Response, answer: str) -> Refused:
        field = ""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            error = json.loads(answer)["error"]
            answer, field = str(error["message"]), str(error.get("param") or "")
        status, complaint = response.status_code, self.quote(answer)
        message = f"{self.url}{path} answered HTTP {status}: {complaint}"
        if status in _BUSY:
            message = f"the server was still busy after {_PATIENCE_SECONDS:g} seconds: {message}"
        elif status == 401:
            problem = "refused the" if self._key else "needs an"
            message += f". It {problem} API key; set {self._key_variable} to its key"
        return Refused(message, status, complaint, field, asked_wait(response.headers))

    def _pool(self) -> httpx.Client:
        import httpx

        if os.getpid() not in self._pools:
            key = {"Authorization": f"Bearer {self._key}"} if self._key else {}
            pool = httpx.Client(
                headers={"Content-Type": "application/json", **key},
                timeout=httpx.Timeout(_ANSWER_SECONDS, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(max_connections=None),
                verify=self.url.startswith("https:") and ssl.create_default_context(),
                trust_env=False,
            )
            self._pools.setdefault(os.getpid(), pool)
        return self._pools[os.getpid()]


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
    key = as_text(key or "", "an API key").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("an API key must be one line of ASCII characters")
    return key or None


def asked_wait(headers: Mapping[str, str]) -> float:
    """The seconds that a server asks for: in milliseconds, in seconds, or as a date."""
    asked = []
    with suppress(KeyError, ValueError):
        asked.append(float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        asked.append(float(headers["retry-after"]))
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after")):
            asked.append(mktime_tz(date) - time.time())
    return min(next((each for each in asked if each >= 0), 0), _LONGEST_WAIT_SECONDS)


def _may_pass(error: BaseException) -> bool:
    """Overload, a server's own fault or a dropped connection. An absent server fails at once."""
    import httpx

    if isinstance(error, Refused):
        return error.status in (408, 429) or error.status >= 500
    dropped = httpx.ReadError | httpx.WriteError | httpx.RemoteProtocolError
    return isinstance(error.__cause__, dropped)


def _refusal_in(state: tenacity.RetryCallState) -> Refused:
    error = state.outcome.exception() if state.outcome else None
    return error if isinstance(error, Refused) else Refused("")


def _is_hopeless(state: tenacity.RetryCallState) -> bool:
    is_patient = (state.seconds_since_start or 0) < _PATIENCE_SECONDS
    is_busy = _refusal_in(state).status in _BUSY
    return state.attempt_number >= _ATTEMPTS and not (is_busy and is_patient)


def _wait(state: tenacity.RetryCallState) -> float:
    return max(_BACK_OFF(state), _refusal_in(state).wait)


def _close_own_pool(pools: dict[int, httpx.Client]) -> None:
    if pool := pools.get(os.getpid()):
        pool.close()
