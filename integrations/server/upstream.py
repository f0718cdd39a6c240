"""The OpenAI-compatible server behind the proxy, and the headers that may cross."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import anyio
import httpx
from starlette.exceptions import HTTPException
from starlette.requests import Request

from veraguard.errors import summarise
from veraguard.http_client import clean_key, parse_url
from veraguard.integrations.server.access import KEY_HEADER, is_loopback

_MAX_ANSWER_BYTES = 256 * 2**20
_CONNECT_SECONDS = 10
_NOT_FORWARDED = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"),
    *("proxy-authorization", "proxy-authenticate", "host", "origin", "referer", "alt-svc"),
    *("content-length", "content-encoding", "accept-encoding", "etag", "date", "server"),
    *("cookie", "set-cookie", "strict-transport-security", KEY_HEADER),
}


class Upstream:
    def __init__(self, url: str, key: str | None, own_key: str | None, timeout: float) -> None:
        address = parse_url(url, "the upstream's URL")
        base = address.geturl().removesuffix("/chat/completions")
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
            headers["authorization"] = f"Bearer {self._key}"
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
    pairs = ((k.decode().lower(), v.decode("latin-1")) for k, v in response.headers.raw)
    return {
        name: value
        for name, value in pairs
        if name not in _NOT_FORWARDED and not name.startswith("access-control-")
    }


async def chunks_of(response: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    with _blaming_upstream("the upstream broke off its answer"):
        async for data in response.aiter_bytes():
            if (size := size + len(data)) > _MAX_ANSWER_BYTES:
                raise HTTPException(502, f"the upstream sent over {_MAX_ANSWER_BYTES:,} bytes")
            yield data


async def read(response: httpx.Response) -> bytes:
    try:
        return b"".join([data async for data in chunks_of(response)])
    finally:
        with anyio.CancelScope(shield=True):
            await response.aclose()


@contextmanager
def _blaming_upstream(message: str) -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        status = 504 if isinstance(error, httpx.TimeoutException) else 502
        raise HTTPException(status, f"{message}: {summarise(error)}") from error
