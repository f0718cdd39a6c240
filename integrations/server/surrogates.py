"""JSON may hold half of a surrogate pair, as when a client cuts a string inside an emoji.

Each lone half becomes U+FFFD. Both are one code point, so spans still fit the client's text.
"""

import json
from typing import Any

from veraguard.errors import InputError


def mend(value: Any) -> Any:
    """A copy of a parsed JSON value, with U+FFFD in place of each lone surrogate."""
    try:
        units = json.dumps(value, ensure_ascii=False).encode("utf-16-le", "surrogatepass")
        return json.loads(units.decode("utf-16-le", "replace"))
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def split_open_pair(text: str) -> tuple[str, str]:
    """A chunk of a stream, and its last character if the next chunk may hold the other half."""
    return (text[:-1], text[-1]) if "\ud800" <= text[-1:] <= "\udbff" else (text, "")
