"""Runs the app under uvicorn until a signal stops it."""

import asyncio
import socket
from contextlib import suppress
from copy import deepcopy
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.config import LOGGING_CONFIG
from uvicorn.protocols.http.h11_impl import H11Protocol

from veraguard.errors import InputError
from veraguard.integrations.server.access import is_loopback
from veraguard.integrations.server.responses import log
from veraguard.verifiers.served import KEY_VARIABLE

_HEADER_SECONDS = 30


class _Connection(H11Protocol):
    """Closes if no request's headers are complete soon after it opens, or after its last answer.

    uvicorn alone would wait for ever, and the app hears of a request only after its headers.
    """

    _closing: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_headers()

    def on_response_complete(self) -> None:
        self._await_headers()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._closing:
            self._closing.cancel()
        super().connection_lost(exc)

    def _await_headers(self) -> None:
        if self._closing:
            self._closing.cancel()
        timeout = self.config.app.state.limits.timeout  # type: ignore[union-attr]
        self._closing = self.loop.call_later(min(timeout, _HEADER_SECONDS), self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class _Server(uvicorn.Server):
    async def on_tick(self, counter: int) -> bool:
        """A model that cannot load stops the server, so that whoever started it finds out."""
        failed = self.config.app.state.service.failure  # type: ignore[union-attr]
        return failed is not None or await super().on_tick(counter)


def configure(app: FastAPI, **options: Any) -> uvicorn.Config:
    """uvicorn's settings for an app from `create_app`."""
    return uvicorn.Config(app, http=_Connection, ws="none", access_log=False, **options)


def run(app: FastAPI, host: str, port: int, *, grace: int, has_key: bool) -> None:
    logging = deepcopy(LOGGING_CONFIG)
    logging["loggers"][log.name] = {"handlers": ["default"], "level": "INFO", "propagate": False}
    config = configure(app, log_config=logging, timeout_graceful_shutdown=grace)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        address, port = listener.getsockname()[:2]
        log.info("Serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        if not has_key and not is_loopback(address):
            log.warning("Anyone who can reach this port can use it; set %s", KEY_VARIABLE)
        _Server(config).run([listener])
    if failure := app.state.service.failure:
        raise failure


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    # Without this, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
