"""The escapes inside a JSON string. One that JSON does not have is read as it is written."""

import json
import re

ESCAPE = re.compile(
    r'\\(?:u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|u[\da-fA-F]{4}|["\\/bfnrt])',
    re.ASCII,
)


def unescape(raw: str) -> str:
    """Each escape becomes one character, and half of a surrogate pair becomes "?"."""
    return ESCAPE.sub(lambda e: json.loads(f'"{e[0]}"').encode(errors="replace").decode(), raw)


def escape(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
