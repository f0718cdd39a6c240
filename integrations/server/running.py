"""Runs the app under uvicorn until a signal stops it."""

import socket
from contextlib import suppress
from copy import deepcopy

import uvicorn
from fastapi import FastAPI
from uvicorn.config import LOGGING_CONFIG

from veraguard.errors import InputError
from veraguard.integrations.server.access import is_loopback
from veraguard.integrations.server.responses import log
from veraguard.verifiers.served import KEY_VARIABLE


class _Server(uvicorn.Server):
    async def on_tick(self, counter: int) -> bool:
        """A model that cannot load stops the server, so that whoever started it finds out."""
        failed = self.config.app.state.service.failure  # type: ignore[union-attr]
        return failed is not None or await super().on_tick(counter)


def run(app: FastAPI, host: str, port: int, *, grace: int, has_key: bool) -> None:
    logging = deepcopy(LOGGING_CONFIG)
    logging["loggers"][log.name] = {"handlers": ["default"], "level": "INFO", "propagate": False}
    config = uvicorn.Config(
        app, ws="none", access_log=False, log_config=logging, timeout_graceful_shutdown=grace
    )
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
