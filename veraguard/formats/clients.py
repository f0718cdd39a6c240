"""The bridge between plain JSON and the objects of the OpenAI and Anthropic clients."""

import functools
import importlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from veraguard.errors import ImplausibleError, NotTextError
from veraguard.formats.content import Json, is_changed, is_from
from veraguard.formats.rewriting import PARSED
from veraguard.pipeline.report import Report

_CLIENTS = ("openai", "anthropic")


def is_from_client(value: object, module: str = "") -> bool:
    """Whether a value's class is from one of the clients, or from that module of one."""
    return is_from(value, *(f"{client}.{module}".rstrip(".") for client in _CLIENTS))


def to_json(value: Any) -> Any:
    """A client's object as it was on the wire. What the client parsed stays an object."""
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if not isinstance(value, BaseModel):
        return value
    fields, extra = type(value).model_fields, value.model_extra or {}
    return {
        (fields[name].alias if name in fields else None) or name: (
            item if name in (*PARSED, "parsed_arguments") else to_json(item)
        )
        for name, item in value
        if name in value.model_fields_set or name in extra or (name in PARSED and item)
    }


def from_json(kind: type[BaseModel], body: Json) -> Any:
    # The clients' own `model_construct` builds nested objects, and takes what servers really send.
    is_lenient = kind.model_construct.__module__ != BaseModel.__module__
    return kind.model_construct(**body) if is_lenient else kind.model_validate(body)


def with_json(model: BaseModel, body: Json) -> Any:
    """A copy with the fields that differ in `body`. It keeps the request id, which no field has."""
    before, rebuilt = to_json(model), dict(from_json(type(model), body))
    names = {field.alias: name for name, field in type(model).model_fields.items()}
    changed = [names.get(key, key) for key, value in body.items() if value != before.get(key)]
    return model.model_copy(update={name: rebuilt[name] for name in changed})


class EventClasses:
    """Turns a stream's objects into JSON, and JSON back into objects of the same classes."""

    def __init__(self) -> None:
        self._classes: dict[object, type[BaseModel]] = {}

    def dump(self, item: Any) -> Any:
        if is_from_client(item, "lib") or (is_from_client(item) and hasattr(item, "snapshot")):
            raise NotTextError(
                "the events of a .stream() helper carry snapshots of unchecked text: guard the "
                "call of .stream() itself, or use create(stream=True)"
            )
        event = to_json(item)
        if isinstance(item, BaseModel):
            self._classes[event.get("type")] = type(item)
        return event

    def load(self, event: Any) -> Any:
        if not self._classes:
            return event
        kind = event.get("type")
        if kind not in self._classes:  # only Anthropic's streams gain events of another kind
            name = f"Raw{kind.title().replace('_', '')}Event"
            self._classes[kind] = getattr(importlib.import_module("anthropic.types"), name)
        return from_json(self._classes[kind], event)


class _Stream:
    """A client's stream, with its `with`, `close` and `response`, over guarded items."""

    def __init__(self, source: Any, items: Any) -> None:
        self.response = source.response
        self._source, self._items = source, items

    def __next__(self) -> Any:
        return next(self._items)

    def __iter__(self) -> Any:
        return self._items

    def close(self) -> None:
        self._source.close()
        # Another thread may be reading: closing the source ends that read.
        if not self._items.gi_running:
            self._items.close()


class _AsyncStream:
    def __init__(self, source: Any, items: Any) -> None:
        self.response = source.response
        self._source, self._items = source, items

    async def __anext__(self) -> Any:
        return await anext(self._items)

    def __aiter__(self) -> Any:
        return self._items

    async def close(self) -> None:
        await self._source.close()
        if not self._items.ag_running:
            await self._items.aclose()


@functools.cache
def _guarded_class(kind: type) -> type:
    mixin = _AsyncStream if hasattr(kind, "__anext__") else _Stream
    return type(f"Guarded{kind.__name__}", (mixin, kind), {})


def like_source(source: Any, items: Any) -> Any:
    """The guarded items as an instance of the source's class, if that is a client's stream."""
    kind: type = type(source)
    names = {base.__name__ for base in kind.__mro__}
    if not (is_from_client(source) and names & {"Stream", "AsyncStream"}):
        return items
    # A stream that is guarded twice is built on the client's class again.
    is_guarded = isinstance(source, _Stream | _AsyncStream)
    return _guarded_class(kind.__bases__[1] if is_guarded else kind)(source, items)


class GuardedHelper:
    """Stands in for what a client's `.stream()` returns, which is used in a `with` statement.

    The guard goes between the connection and the helper. So the helper's events, snapshots, parsed
    objects and final message are all built from checked text.
    """

    def __init__(self, manager: Any, guard: Callable[[Any, list[Report]], Any]) -> None:
        """`guard` wraps a raw stream, and fills the list with its reports when it is closed."""
        self._manager, self._guard = manager, guard
        self._reports: list[Report] = []

    def __enter__(self) -> Any:
        helper = self._install(self._manager.__enter__())
        helper._iterator = self._events(helper._iterator)
        return helper

    def __exit__(self, *error: Any) -> None:
        try:
            self._stream.close()
        finally:
            self._manager.__exit__(*error)

    async def __aenter__(self) -> Any:
        helper = self._install(await self._manager.__aenter__())
        helper._iterator = self._aevents(helper._iterator)
        return helper

    async def __aexit__(self, *error: Any) -> None:
        try:
            await self._stream.close()
        finally:
            await self._manager.__aexit__(*error)

    def _install(self, helper: Any) -> Any:
        # The clients have no public hook. If this name goes, reading it fails before any text.
        self._stream = helper._raw_stream = self._guard(helper._raw_stream, self._reports)
        return helper

    def _events(self, events: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from events
        except ValidationError:
            self._stream.close()
            self._blame_drop()
            raise

    async def _aevents(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for event in events:
                yield event
        except ValidationError:
            await self._stream.close()
            self._blame_drop()
            raise

    def _blame_drop(self) -> None:
        """The helper could not parse the answer into its schema, which a drop can cause."""
        for report in filter(is_changed, self._reports):
            raise ImplausibleError(report) from None


def is_stream_helper(value: object) -> bool:
    is_manager = is_from_client(value) and type(value).__name__.endswith("StreamManager")
    return is_manager or isinstance(value, GuardedHelper)
