"""A streamed answer on its way through the proxy, as server-sent events."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Any

import anyio
from starlette.exceptions import HTTPException

from veraguard.errors import ImplausibleError, ModelError
from veraguard.integrations.server.proxy_call import Call, is_error, parse_object, upstream_shape
from veraguard.integrations.server.responses import Json, describe, encode, summary
from veraguard.integrations.server.service import Service
from veraguard.integrations.server.surrogates import mend, split_open_pair
from veraguard.integrations.server.upstream import Event
from veraguard.pipeline.report import Report

_DONE = b"[DONE]"


class GuardedStream:
    """The events that end a choice or the answer, and any after them, carry the summary.

    After an error the held text stays held, and the stream gets no normal ending.
    """

    def __init__(self, service: Service, call: Call) -> None:
        self._service = service
        self._call = call
        self._endpoint = call.endpoint
        self._relay = call.endpoint.format.relay(call.guard, call.context)
        self._has_begun = False
        self._unfed: list[Json] = []
        self._halves: dict[tuple[str, ...], str] = {}
        self._next_number = 0

    async def events(self, source: AsyncIterator[Event | None]) -> AsyncGenerator[bytes, None]:
        """The bytes for the client, given the upstream's events."""
        service, is_done = self._service, False
        try:
            async for event in source:
                if event is None:
                    yield b": keep-alive\n\n"
                    continue
                if is_done := event.data == _DONE:
                    break
                async for data in service.iterate(self._feed(event)):
                    yield data
            async for data in service.iterate(self._finish(is_done=is_done)):
                yield data
        except Exception as error:
            service.metrics.broken_streams.inc()
            failure = error
            yield await service.run(lambda: self._failure(failure))
        finally:
            with anyio.CancelScope(shield=True):
                reports = await service.run(self._reports)
            service.metrics.count(s.verdict for each in reports.values() for s in each.statements)

    def _feed(self, event: Event) -> Iterator[bytes]:
        item = parse_object(event.data, 502, "an event from the upstream")
        with upstream_shape():
            item = mend(self._join_pairs(item, ()))
            if event.name == b"error" or is_error(item):
                raise _UpstreamError(self._call.clean_error(item, self._relay.reports))
            # A relay passes on unknown events, so a stream must show its format first.
            self._has_begun |= "choices" in item or self._endpoint.format.is_event(item)
            self._unfed.append(item)
            if not self._has_begun:
                return
            unfed, self._unfed = self._unfed, []
            for guarded in (out for each in unfed for out in self._relay.feed(each)):
                is_last = self._relay.complete or _ends_text(guarded)
                yield self._write(self._concluded(guarded) if is_last else guarded)

    def _finish(self, *, is_done: bool) -> Iterator[bytes]:
        ends_at_done = not self._endpoint.names_events
        if not self._has_begun:
            raise HTTPException(502, f"the upstream's stream is not {self._endpoint.title}")
        if not (self._relay.complete or (is_done and ends_at_done)):
            raise HTTPException(502, "the upstream's stream ended before its answer did")
        with upstream_shape():
            for guarded in self._relay.finish():
                yield self._write(self._concluded(guarded))
        if ends_at_done:
            yield b"data: %s\n\n" % _DONE

    def _concluded(self, item: Json) -> Json:
        reports = self._relay.indexed_reports
        added: Json = {"veraguard": summary(reports)}
        # The client's `.stream()` helper keeps the last event's response, and nothing else of it.
        if isinstance(response := item.get("response"), dict):
            added["response"] = self._call.with_clean_error(response, reports.values()) | added
        return item | added

    def _failure(self, error: Exception) -> bytes:
        body = error.body if isinstance(error, _UpstreamError) else self._own_error(error)
        if not body.get("error"):  # The OpenAI client raises only for an event that has one.
            body |= self._own_error(
                HTTPException(502, body.get("message") or "the upstream failed")
            )
        if self._endpoint.names_events:
            body["type"] = "error"
            if not self._endpoint.is_anthropic and isinstance(problem := body["error"], dict):
                fields = {key: problem.get(key) for key in ("code", "message", "param")}
                body = {**fields, **body, "sequence_number": self._next_number}
        found = summary(self._reports())
        if not isinstance(error, ImplausibleError) and found["ok"]:
            del found["ok"]  # The rest of the answer was never checked.
        return self._write({**body, "veraguard": found})

    def _own_error(self, error: Exception) -> Json:
        return self._endpoint.error(*describe(error))

    def _reports(self) -> dict[int, Report]:
        try:
            return self._relay.indexed_reports
        except ModelError:  # A report says whether its verifier is calibrated, which may not load.
            return {}

    def _write(self, item: Json) -> bytes:
        data = b"data: %s\n\n" % encode(item)
        if not self._endpoint.names_events:
            return data
        if isinstance(number := item.get("sequence_number"), int):
            self._next_number = number + 1
        return b"event: %s\n%s" % (encode(item["type"]).strip(b'"'), data)

    def _join_pairs(self, value: Any, path: tuple[str, ...]) -> Any:
        """A copy in which an emoji that two events share is whole in the second."""
        if isinstance(value, dict):
            path = (*path, str(value.get("index")))
            return {key: self._join_pairs(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._join_pairs(item, path) for item in value]
        if not (isinstance(value, str) and value):
            return value
        half = self._halves.pop(path, "")
        text, half = split_open_pair(half + value if "\udc00" <= value[0] <= "\udfff" else value)
        if half:
            self._halves[path] = half
        return text


class _UpstreamError(Exception):
    """An error event from the upstream, whose `body` is fit to send on."""

    def __init__(self, body: Json) -> None:
        super().__init__()
        self.body = body


def _ends_text(item: Json) -> bool:
    choices = item.get("choices") or []
    return item.get("type") == "message_delta" or any(c.get("finish_reason") for c in choices)
