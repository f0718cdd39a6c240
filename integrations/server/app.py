"""Puts the server together."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import APIKeyHeader, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from veraguard.errors import InputError
from veraguard.formats.guard import Guard
from veraguard.http_client import clean_key
from veraguard.integrations.server.access import KEY_HEADER
from veraguard.integrations.server.endpoints import error_response_for
from veraguard.integrations.server.gate import Gate
from veraguard.integrations.server.limits import Limits
from veraguard.integrations.server.metrics import Metrics
from veraguard.integrations.server.proxy import add_proxy
from veraguard.integrations.server.routes import add_routes
from veraguard.integrations.server.schemas import Failure
from veraguard.integrations.server.service import Service
from veraguard.integrations.server.upstream import Upstream

_STATIC = Path(__file__).parent / "static"
_FILES = {
    "/": ("page.html", "text/html"),
    "/docs": ("docs.html", "text/html"),
    **{f"/{script.name}": (script.name, "text/javascript") for script in _STATIC.glob("*.js")},
    "/style.css": ("style.css", "text/css"),
}
_FILE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(
    guard: Guard | None = None,
    *,
    api_key: str | None = None,
    upstream: str | None = None,
    upstream_key: str | None = None,
    use_question: bool = True,
    max_requests: int = Limits.max_requests,
    max_body_bytes: int = Limits.max_body_bytes,
    max_chat_bytes: int = Limits.max_chat_bytes,
    timeout: float = Limits.timeout,
) -> FastAPI:
    """An ASGI app for one guard, whose model loads in the background when the app starts.

    Args:
        guard: Its verifier does the work, and its settings are the defaults of every request.
        api_key: What clients must send. The environment is not read here.
        upstream: The base URL of a server with OpenAI's or Anthropic's API, to guard.
        upstream_key: Sent upstream in place of the client's own.
        use_question: Judge an upstream's answer with the request's conversation as its context.
        max_requests: How many may be running or waiting. One more gets 429.
        max_body_bytes: A larger body gets 413.
        max_chat_bytes: The same, for requests that go upstream.
        timeout: Seconds to wait for a client or an upstream that has gone silent.
    """
    if guard is not None and not isinstance(guard, Guard):
        raise InputError(f"guard must be a Guard, not {type(guard).__name__}")
    key = clean_key(api_key)
    if api_key is not None and key is None:
        raise InputError("the API key is empty; leave it unset to serve without one")
    limits = Limits(max_requests, max_body_bytes, max_chat_bytes, timeout)
    metrics = Metrics()
    service = Service(guard or Guard(), max_requests, metrics)
    target = None if upstream is None else Upstream(upstream, upstream_key, key, timeout)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start_loading()
        yield
        if target:
            await target.close()

    # FastAPI's own documentation pages load their scripts from another site.
    app = FastAPI(
        title="veraguard",
        version=version("veraguard"),
        summary="Catches commonsense errors in what language models write.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.state.service, app.state.limits = service, limits
    # The gate checks the key. These only put its two headers into the OpenAPI document.
    bearer, header = HTTPBearer(auto_error=False), APIKeyHeader(name=KEY_HEADER, auto_error=False)
    router = APIRouter(
        responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
        dependencies=[Depends(bearer), Depends(header)] if key else [],
    )
    add_routes(router, service, limits)
    add_proxy(router, service, target, use_question=use_question)
    app.include_router(router)
    _add_probes(app, service)
    for path, (name, kind) in _FILES.items():
        app.get(path, include_in_schema=False)(_file_route(name, kind))
    for kind_of_error in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind_of_error, _answer_error)
    routes = {"/metrics", *(getattr(route, "path", "") for route in router.routes)}
    open_paths = {"/health", "/ready", "/openapi.json", *_FILES}
    app.add_middleware(Gate, key, limits, metrics, routes, open_paths)
    return app


def _add_probes(app: FastAPI, service: Service) -> None:
    @app.get("/health")
    async def health() -> dict[str, str]:
        """200 while the process is alive, however busy it is."""
        return {"status": "ok"}

    @app.get("/ready")
    async def ready() -> dict[str, str]:
        """200 once the model has loaded and scored a statement, and 503 until then."""
        service.check_ready()
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Counts and timings, for Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _file_route(name: str, kind: str) -> Callable[[], Awaitable[Response]]:
    content = (_STATIC / name).read_bytes()

    async def file() -> Response:
        return Response(content, headers=_FILE_HEADERS, media_type=kind)

    return file


async def _answer_error(request: Request, error: Exception) -> Response:
    return error_response_for(request.scope, error)
