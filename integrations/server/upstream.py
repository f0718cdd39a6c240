"""The server behind the proxy: sending to it, reading from it, and the headers that may cross."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import anyio
import httpx
from starlette.exceptions import HTTPException
from starlette.requests import Request

from veraguard.errors import summarise
from veraguard.formats import FORMATS
from veraguard.http_client import clean_key, parse_url
from veraguard.integrations.server.access import KEY_HEADER, is_loopback
from veraguard.integrations.server.endpoints import speaks_anthropic
from veraguard.integrations.server.streaming import split_lines

_MAX_ANSWER_BYTES = 256 * 2**20
_CONNECT_SECONDS = 10
_NOT_FORWARDED = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"),
    *("proxy-authorization", "proxy-authenticate", "host", "origin", "referer", "alt-svc"),
    *("content-length", "content-encoding", "accept-encoding", "etag", "date", "server"),
    *("cookie", "set-cookie", "strict-transport-security", KEY_HEADER),
}


class Event(NamedTuple):
    """A server-sent event. Its name is empty if it has none."""

    name: bytes
    data: bytes


class Upstream:
    """`key` replaces the clients' keys. `own_key` is this server's, which is never sent on."""

    def __init__(self, url: str, key: str | None, own_key: str | None, timeout: float) -> None:
        address = parse_url(url, "the upstream's URL")
        endpoint = next((each for each in FORMATS if address.path.endswith(each)), "")
        base = address.geturl().removesuffix(endpoint)
        self._base = base if address.path else f"{base}/v1"
        self._key = clean_key(key)
        self._own_key = own_key
        self._client = httpx.AsyncClient(
            timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
            # A proxy named in the environment cannot reach this machine's loopback.
            trust_env=not is_loopback(address.hostname or ""),
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def send(self, request: Request, path: str, body: bytes = b"") -> httpx.Response:
        """Repeat a request upstream. The caller closes the response."""
        query = [each for each in request.query_params.multi_items() if self._is_safe(each[1])]
        headers = httpx.Headers(
            [
                (name, value)
                for name, value in request.headers.raw
                if name.decode() not in _NOT_FORWARDED and self._is_safe(value.decode("latin-1"))
            ]
        )
        if self._key:
            # Anthropic reads `x-api-key`; some servers that copy its API read only the other.
            headers["authorization"] = f"Bearer {self._key}"
            headers.pop("x-api-key", None)
            if speaks_anthropic(request.scope):
                headers["x-api-key"] = self._key
        # Not `build_request`, which would add the cookies that another client was sent.
        forwarded = httpx.Request(
            request.method,
            self._base + path,
            params=tuple(query),
            headers=headers,
            content=body,
            extensions={"timeout": self._client.timeout.as_dict()},
        )
        with _blaming_upstream("cannot reach the upstream"):
            response = await self._client.send(forwarded, stream=True)
        if 300 <= response.status_code < 400:
            # A client that followed it would get an unguarded answer.
            await response.aclose()
            raise HTTPException(502, "the upstream redirects; give --upstream its final URL")
        return response

    def _is_safe(self, value: str) -> bool:
        return self._own_key is None or self._own_key not in (
            value,
            value.partition(" ")[2].strip(),
        )


def headers_of(response: httpx.Response) -> dict[str, str]:
    """The headers of an upstream's answer that go on to the client."""
    pairs = ((k.decode().lower(), v.decode("latin-1")) for k, v in response.headers.raw)
    return {
        name: value
        for name, value in pairs
        if name not in _NOT_FORWARDED and not name.startswith(("access-control-", "x-veraguard-"))
    }


async def _chunks_of(response: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    with _blaming_upstream("the upstream broke off its answer"):
        async for data in response.aiter_bytes():
            if (size := size + len(data)) > _MAX_ANSWER_BYTES:
                raise HTTPException(502, f"the upstream sent over {_MAX_ANSWER_BYTES:,} bytes")
            yield data


async def events_of(response: httpx.Response) -> AsyncIterator[Event | None]:
    """Each server-sent event, and None for a comment."""
    name, data = b"", list[bytes]()
    async for line in split_lines(_chunks_of(response)):
        field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        if not line:
            if data:
                yield Event(name, b"\n".join(data))
            name, data = b"", []
        elif not field:
            yield None
        elif field == b"event":
            name = value.strip()
        elif field == b"error":  # as llama.cpp has sent them
            yield Event(field, value)
        elif field == b"data" and value.strip():
            data.append(value.strip())
    if data:
        yield Event(name, b"\n".join(data))


async def read(response: httpx.Response) -> bytes:
    """The whole body. The response is closed."""
    try:
        return b"".join([data async for data in _chunks_of(response)])
    finally:
        with anyio.CancelScope(shield=True):
            await response.aclose()


@contextmanager
def _blaming_upstream(message: str) -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        status = 504 if isinstance(error, httpx.TimeoutException) else 502
        # A protocol error quotes the bytes that it stopped at, which are unchecked text.
        cause = type(error).__name__ if isinstance(error, httpx.ProtocolError) else summarise(error)
        raise HTTPException(status, f"{message}: {cause}") from error
