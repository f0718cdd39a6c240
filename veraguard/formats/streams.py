"""Guards a stream of any supported kind. Ending it early, or by an error, closes its source."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from typing import Any

from veraguard.errors import NotTextError
from veraguard.formats.clients import EventClasses, GuardedHelper, is_stream_helper, like_source
from veraguard.formats.langchain_messages import MessageRelay, TextRelay, is_message
from veraguard.formats.providers import format_of_event
from veraguard.formats.relay import Relay
from veraguard.pipeline.conversation import Context, as_conversation
from veraguard.pipeline.report import Report
from veraguard.pipeline.settings import Settings
from veraguard.pipeline.streams import aclose_source, close_source

Done = Callable[[list[Report]], None]


def is_stream(value: object) -> bool:
    """Whether a value is for `guard_stream`, and not for `check_value`."""
    return isinstance(value, Iterator | AsyncIterator) or is_stream_helper(value)


def guard_stream(guard: Settings, source: Any, context: Context, done: Done) -> Any:
    """A stream like `source`, sync or async, whose items hold only checked text.

    `done` gets the reports on what was checked, however the stream ends.
    """
    conversation = as_conversation(context)

    def wrap(stream: Any, reports: list[Report]) -> Any:
        def finished(found: list[Report]) -> None:
            reports.extend(found)
            done(found)

        pump = _apump if isinstance(stream, AsyncIterator) else _pump
        return like_source(stream, pump(stream, _Items(guard, conversation), finished))

    return GuardedHelper(source, wrap) if is_stream_helper(source) else wrap(source, [])


class _Items:
    """Picks the relay by a stream's first item, and converts a client's objects for it."""

    def __init__(self, guard: Settings, context: Context) -> None:
        self.relay: Relay = TextRelay(guard, context)
        self._guard, self._context = guard, context
        self._classes = EventClasses()
        self._is_json: bool | None = None

    def read(self, item: Any) -> Any:
        is_plain = isinstance(item, str) or is_message(item)
        if self._is_json is None:
            self._is_json = not is_plain
            self.relay = self._relay_for(item)(self._guard, self._context)
        if not self._is_json:
            return item
        if is_plain or not isinstance(event := self._classes.dump(item), dict):
            raise NotTextError(f"a stream of events cannot go on with a {type(item).__name__}")
        return event

    def write(self, item: Any) -> Any:
        return self._classes.load(item)

    def _relay_for(self, item: Any) -> type[Relay]:
        if not self._is_json:
            return MessageRelay if is_message(item) else TextRelay
        event = self._classes.dump(item)
        if isinstance(event, dict) and (found := format_of_event(event)):
            return found.relay
        raise NotTextError(
            f"cannot guard a stream of {type(item).__name__}: yield strings, LangChain messages, "
            "or the items of an OpenAI or Anthropic client's create(stream=True)"
        )


def _pump(source: Iterator[Any], items: _Items, done: Done) -> Generator[Any, None, Any]:
    try:
        while True:
            try:
                item = next(source)
            except StopIteration as end:
                returned = end.value
                break
            # `yield chunk.choices[0].delta.content` gives None for a chunk without text.
            if item is not None:
                event = items.read(item)
                yield from map(items.write, items.relay.feed(event))
        yield from map(items.write, items.relay.finish())
        return returned
    finally:
        close_source(source)
        done(items.relay.reports)


async def _apump(
    source: AsyncIterator[Any], items: _Items, done: Done
) -> AsyncGenerator[Any, None]:
    try:
        async for item in source:
            if item is not None:
                event = items.read(item)
                async for guarded in items.relay.afeed(event):
                    yield items.write(guarded)
        async for guarded in items.relay.afinish():
            yield items.write(guarded)
    finally:
        await aclose_source(source)
        done(items.relay.reports)
