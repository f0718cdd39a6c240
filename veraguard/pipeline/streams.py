"""Iterators over guarded text. Ending one early, or by an error, closes its source."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from typing import Self

from veraguard.pipeline.report import Report
from veraguard.pipeline.session import Session


def close_source(source: object) -> None:
    """Close a generator or a client's response stream; a plain list has nothing to close."""
    if close := getattr(source, "close", None):
        close()


async def aclose_source(source: object) -> None:
    if close := getattr(source, "aclose", None) or getattr(source, "close", None):
        closing = close()
        if inspect.isawaitable(closing):
            await closing


class Stream:
    """Yields checked text. `report` covers what has been checked so far."""

    def __init__(self, session: Session, chunks: Iterable[str]) -> None:
        self._session = session
        self._chunks = chunks
        self._pieces = _pump(session, chunks)

    @property
    def report(self) -> Report:
        return self._session.report

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        return next(self._pieces)

    def close(self) -> None:
        """Stop early. Text that is still held is never released."""
        if inspect.getgeneratorstate(self._pieces) == inspect.GEN_CREATED:
            close_source(self._chunks)
        self._pieces.close()


class AsyncStream:
    """The asynchronous form of `Stream`."""

    def __init__(self, session: Session, chunks: AsyncIterable[str]) -> None:
        self._session = session
        self._chunks = chunks
        self._pieces = _apump(session, chunks)
        self._started = False

    @property
    def report(self) -> Report:
        return self._session.report

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        self._started = True
        return await anext(self._pieces)

    async def aclose(self) -> None:
        """Stop early. Text that is still held is never released."""
        if not self._started:
            await aclose_source(self._chunks)
        await self._pieces.aclose()


def _pump(session: Session, chunks: Iterable[str]) -> Generator[str, None, None]:
    try:
        for chunk in chunks:
            yield from session.feed(chunk)
    except BaseException:
        close_source(chunks)
        raise
    yield from session.feed("", last=True)


async def _apump(session: Session, chunks: AsyncIterable[str]) -> AsyncGenerator[str, None]:
    try:
        async for chunk in chunks:
            async for piece in session.afeed(chunk):
                yield piece
    except BaseException:
        await aclose_source(chunks)
        raise
    async for piece in session.afeed("", last=True):
        yield piece
