"""Asks an OpenAI-compatible server for completions, leaving out what its model refuses."""

import json
import logging
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from veraguard.errors import InputError, ModelError
from veraguard.http_client import Client, Refused

MAX_CONCURRENCY = 256

# OpenAI refuses log probabilities with 403.
_BAD_REQUEST = (400, 403, 422)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|(prompt|input) is too long", re.IGNORECASE)

Item = TypeVar("Item")
Result = TypeVar("Result")

logger = logging.getLogger("veraguard")


class TooLong(Refused):
    """The prompt does not fit the model's context window."""


class Completions:
    """One model at one endpoint. Fields in `extra` replace ours, and a None there removes one."""

    def __init__(
        self, client: Client, path: str, concurrency: int, extra: Mapping[str, object] | None
    ) -> None:
        if not isinstance(concurrency, int) or not 1 <= concurrency <= MAX_CONCURRENCY:
            raise InputError(
                f"concurrency must be a whole number from 1 to {MAX_CONCURRENCY}, "
                f"not {concurrency!r}"
            )
        try:
            self.extra: dict[str, Any] = json.loads(json.dumps({**(extra or {})}))
        except (TypeError, ValueError):
            raise InputError("extra must be a JSON object") from None
        self.client, self.endpoint = client, client.url + path
        self._path = path
        self._concurrency = concurrency
        self._left_out = {"max_tokens"} if "max_completion_tokens" in self.extra else set()

    def side_by_side(
        self, work: Callable[[Item, threading.Event], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """`work(item, stopped)` for each item, in order. A failure stops the others."""
        stopped = threading.Event()
        if len(items) == 1:
            yield work(items[0], stopped)
            return
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            yield from pool.map(lambda item: work(item, stopped), items)
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def choices(
        self, required: Mapping[str, object], wanted: Mapping[str, object], stopped: threading.Event
    ) -> list[Any]:
        """The reply's choices. A `wanted` field that the server refuses is not sent again."""
        refused: set[str] = set()
        while True:
            names = wanted.keys() - self._left_out - refused - self.extra.keys()
            fields = {**required, **{name: wanted[name] for name in sorted(names)}, **self.extra}
            if not fields.get("logprobs") and "top_logprobs" in names:
                del fields["top_logprobs"]
            body = json.dumps({name: each for name, each in fields.items() if each is not None})
            try:
                answer = self.client.request(self._path, body.encode(), stopped)
                break
            except Refused as error:
                if not (blamed := _blamed(error, names)):
                    raise
                refused |= blamed
        # Only a success shows that the fields, and not this one prompt, were at fault.
        for name in sorted(refused - self._left_out):
            self._left_out.add(name)
            logger.warning("%s refuses %s, so it is left out", self.endpoint, name)
        try:
            choices = json.loads(answer)["choices"]
        except (ValueError, LookupError, TypeError, RecursionError):
            choices = None
        if not choices or not isinstance(choices, list):
            quoted = self.client.quote(answer.decode(errors="replace"))
            raise ModelError(f"{self.endpoint} answered with no choices: {quoted}")
        return choices


def _blamed(error: Refused, names: set[str]) -> set[str]:
    """Which of the fields a refusal complains of."""
    if error.status not in _BAD_REQUEST:
        return set()
    if _TOO_LONG.search(error.complaint):
        raise TooLong(str(error), error.status) from None
    if error.field in names:
        return {error.field}
    return names & set(re.findall(r"\w+", error.complaint.lower()))
