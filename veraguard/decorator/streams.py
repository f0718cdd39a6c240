"""Guards a stream of any supported kind. Ending it early, or by an error, closes its source."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from typing import Any

from veraguard.decorator.relays import MessageRelay, Relay, TextRelay
from veraguard.decorator.values import is_from, is_message
from veraguard.errors import NotTextError
from veraguard.formats.chat import ChunkGuard
from veraguard.formats.guard import Guard
from veraguard.pipeline.report import Report
from veraguard.pipeline.streams import aclose_source, close_source

Done = Callable[[list[Report]], None]


def guard_stream(
    source: Iterable[Any], guard: Guard, context: str | None, done: Done
) -> Generator[Any, None, Any]:
    """`done` gets the reports on what was checked, however the stream ends."""
    relay, items = None, iter(source)
    try:
        while True:
            try:
                item = next(items)
            except StopIteration as end:
                returned = end.value
                break
            # `yield chunk.choices[0].delta.content` gives None for a chunk without text.
            if item is not None:
                relay = relay or _relay_for(item, guard, context)
                yield from relay.feed(item)
        if relay:
            yield from relay.finish()
        return returned
    finally:
        close_source(source)
        done((relay or TextRelay(guard, context)).reports)


async def aguard_stream(
    source: AsyncIterable[Any], guard: Guard, context: str | None, done: Done
) -> AsyncGenerator[Any, None]:
    """The asynchronous form of `guard_stream`."""
    relay = None
    try:
        async for item in source:
            if item is not None:
                relay = relay or _relay_for(item, guard, context)
                async for guarded in relay.afeed(item):
                    yield guarded
        if relay:
            async for guarded in relay.afinish():
                yield guarded
    finally:
        await aclose_source(source)
        done((relay or TextRelay(guard, context)).reports)


def _relay_for(item: object, guard: Guard, context: str | None) -> Relay:
    if isinstance(item, str):
        return TextRelay(guard, context)
    if is_message(item):
        return MessageRelay(guard, context)
    if isinstance(item, dict) and "choices" in item:
        return ChunkGuard(guard, context)
    if is_from(item, "openai"):
        from veraguard.decorator.openai_objects import relay_for

        if relay := relay_for(item, guard, context):
            return relay
    raise NotTextError(
        f"cannot guard a stream of {type(item).__name__}: yield strings, LangChain messages, or "
        "the items of the OpenAI client's create(stream=True)"
    )
