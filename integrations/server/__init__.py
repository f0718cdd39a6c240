"""A guard behind HTTP. `veraguard serve` runs the app that `create_app` makes."""

from typing import TYPE_CHECKING

from veraguard.errors import require

if TYPE_CHECKING:
    from veraguard.integrations.server.app import create_app

__all__ = ["create_app"]

SERVER_MODULES = ("fastapi", "httpx", "prometheus_client", "uvicorn")


def __getattr__(name: str) -> object:
    # The command imports this package for its help text, with or without the extra.
    if name != "create_app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("server", *SERVER_MODULES)
    from veraguard.integrations.server.app import create_app

    return create_app
