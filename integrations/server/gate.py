"""What a request passes first: access, a bounded queue, a size limit and a watch on its client."""

import time
from collections.abc import Callable

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veraguard.integrations.server.access import check_key, check_not_another_site
from veraguard.integrations.server.endpoints import ENDPOINTS, error_response_for
from veraguard.integrations.server.limits import Limits
from veraguard.integrations.server.metrics import Metrics

JSON, JSON_LINES = "application/json", "application/x-ndjson"

_CLIENT_LEFT = 499


class Gate:
    """ASGI middleware. All but `open_paths` is guarded; `routes` are the labels of the metrics."""

    def __init__(
        self,
        app: ASGIApp,
        api_key: str | None,
        limits: Limits,
        metrics: Metrics,
        routes: set[str],
        open_paths: set[str],
    ) -> None:
        self._app = app
        self._api_key = api_key
        self._limits = limits
        self._metrics = metrics
        self._routes = routes
        self._open_paths = open_paths
        self._in_flight = 0
        metrics.in_flight.set_function(lambda: self._in_flight)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", "").rstrip("/"))
        if scope["type"] != "http" or path in self._open_paths:
            await self._app(scope, receive, send)
            return
        limit = self._limits.max_chat_bytes if path in ENDPOINTS else self._limits.max_body_bytes
        exchange = _Exchange(receive, send, limit, self._limits.timeout)
        queued = path not in ("/metrics", "/v1/info")
        start = time.perf_counter()
        try:
            self._admit(scope, path, limit, queued)
        except HTTPException as refusal:
            await error_response_for(scope, refusal)(scope, receive, exchange.send)
        else:
            self._in_flight += queued
            try:
                await exchange.run(self._app, scope)
            finally:
                self._in_flight -= queued
        route = path if path in self._routes else "other"
        self._metrics.requests.labels(route, exchange.status).inc()
        self._metrics.seconds.labels(route).observe(time.perf_counter() - start)

    def _admit(self, scope: Scope, path: str, limit: int, queued: bool) -> None:
        headers = Headers(scope=scope)
        if self._api_key:
            check_key(headers, self._api_key)
        else:
            check_not_another_site(scope, headers)
        if int(headers.get("content-length", 0)) > limit:
            raise _too_large(limit)
        accepted = (JSON, JSON_LINES) if path == "/v1/stream" else (JSON,)
        if scope["method"] == "POST" and media_type(headers.get("content-type")) not in accepted:
            raise HTTPException(415, f"send the header 'Content-Type: {accepted[-1]}'")
        if queued and self._in_flight >= self._limits.max_requests:
            raise HTTPException(429, f"{self._in_flight} requests are in progress; try again soon")


def media_type(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].strip().lower()


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is over the limit of {limit:,} bytes")


class _Exchange:
    """One request and its response. It is cancelled when its client leaves or stops reading."""

    def __init__(self, receive: Receive, send: Send, limit: int, timeout: float) -> None:
        self.status = _CLIENT_LEFT
        self._receive = receive
        self._send = send
        self._limit = limit
        self._timeout = timeout
        self._body = bytearray()
        self._size = 0
        self._body_ended = False
        self._arrived = anyio.Event()
        self._started = self._answered = False
        self._cancel: Callable[[], None] = lambda: None

    async def run(self, app: ASGIApp, scope: Scope) -> None:
        async with anyio.create_task_group() as tasks:
            self._cancel = tasks.cancel_scope.cancel
            tasks.start_soon(self._listen)
            try:
                await app(scope, self.receive, self.send)
            except Exception as error:
                response = error_response_for(scope, error)
                if not self._started:
                    await response(scope, self.receive, self.send)
            self._cancel()

    async def _listen(self) -> None:
        """Reads ahead, so a client that sends everything before it reads cannot deadlock."""
        while (message := await self._receive())["type"] == "http.request":
            self._size += len(message.get("body", b""))
            if self._size <= self._limit:
                self._body += message.get("body", b"")
            self._body_ended = not message.get("more_body")
            self._arrived.set()
        if not self._answered:
            self._cancel()

    async def receive(self) -> Message:
        with anyio.move_on_after(self._timeout) as waiting:
            while not (self._body or self._body_ended or self._size > self._limit):
                self._arrived = anyio.Event()
                await self._arrived.wait()
        if self._size > self._limit:
            raise _too_large(self._limit)
        if waiting.cancelled_caught:
            raise HTTPException(408, f"the body stopped arriving for {self._timeout:g} seconds")
        body, self._body = bytes(self._body), bytearray()
        return {"type": "http.request", "body": body, "more_body": not self._body_ended}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, self._started = message["status"], True
        else:
            self._answered = not message.get("more_body")
        with anyio.move_on_after(self._timeout) as waiting:
            await self._send(message)
        if waiting.cancelled_caught:
            self._cancel()
