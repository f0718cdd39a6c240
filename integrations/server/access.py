"""Who may use the server."""

import hmac
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from veraguard.verifiers.served import KEY_VARIABLE

KEY_HEADER = "x-veraguard-key"


def check_key(headers: Headers, key: str) -> None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    # OpenAI's clients send their key as a bearer token, and Anthropic's as `x-api-key`.
    usual = [token if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")]
    offered = [headers[KEY_HEADER]] if headers.get(KEY_HEADER) else usual
    if not any(hmac.compare_digest(each.strip().encode(), key.encode()) for each in offered):
        raise HTTPException(401, "send this server's API key as 'Authorization: Bearer KEY'")


def check_not_another_site(scope: Scope, headers: Headers) -> None:
    """With no key, nothing else keeps out the pages that are open in a browser."""
    host = headers.get("host", "")
    # A site can point its own name at 127.0.0.1, and so count as the same origin.
    if is_loopback((scope.get("server") or ("",))[0]) and not _is_local_name(host):
        raise HTTPException(
            403, f"use localhost or an IP address, or start the server with {KEY_VARIABLE} set"
        )
    origin = headers.get("origin")
    foreign = origin is not None and origin not in (f"http://{host}", f"https://{host}")
    from_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if foreign or from_site:
        raise HTTPException(403, "requests from other web pages are refused")


def is_loopback(host: str) -> bool:
    address = _as_address(host)
    if address is None:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _is_local_name(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or "localhost"
    except ValueError:
        return False
    return name == "localhost" or _as_address(name) is not None


def _as_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
