"""The output parser."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from itertools import chain, pairwise
from typing import Any, Literal, Unpack

from langchain_core.output_parsers import BaseTransformOutputParser
from langchain_core.runnables import AddableDict, RunnableConfig, ensure_config
from pydantic import ConfigDict, InstanceOf

from veraguard.errors import InputError
from veraguard.formats import (
    Checked,
    Guard,
    GuardKeywords,
    OnReport,
    TextRelay,
    check_answer,
    check_on_report,
    is_message,
    listeners_in,
    resolve_guard,
)
from veraguard.integrations.langchain.flags import METADATA_KEY, Flags
from veraguard.pipeline.conversation import Context, Conversation, as_conversation
from veraguard.pipeline.report import Report

CONTEXT_KEY = "veraguard_context"
_NAME = "GuardParser"
_LEAK = (
    "GuardParser comes after the model, so it cannot keep the model's unchecked tokens out of "
    "stream_mode='messages' or astream_events. Use GuardedChatModel(model, guard) in its place."
)

_logger = logging.getLogger("veraguard")


class GuardParser(BaseTransformOutputParser[Any]):
    """Turns a model's output into guarded text. A stream is released sentence by sentence.

    Structured output keeps its type, and is given out whole.

    Args:
        guard: Or give `Guard`'s keywords instead.
        output: "report" returns the `Report` in place of its text, at the end of a stream.
        context: A premise or messages, for every answer. `{"veraguard_context": ...}` under a
            call's `configurable` replaces it.
        on_report: Called with each `Report`. Without it, "flag" logs a warning.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    guard: Guard
    output: Literal["text", "report"] = "text"
    context: InstanceOf[Conversation]
    on_report: OnReport | None = None

    def __init__(
        self,
        guard: Guard | None = None,
        *,
        output: Literal["text", "report"] = "text",
        context: Context = None,
        on_report: OnReport | None = None,
        name: str | None = None,
        **keywords: Unpack[GuardKeywords],
    ) -> None:
        if output not in ("text", "report"):
            raise InputError(f"output must be 'text' or 'report', not {output!r}")
        check_on_report(on_report)
        fields: dict[str, Any] = {
            "guard": resolve_guard(guard, keywords),
            "output": output,
            "context": as_conversation(context),
            "on_report": on_report,
        }
        super().__init__(name=name, **fields)

    @property
    def OutputType(self) -> Any:
        return Report if self.output == "report" else str

    @property
    def _type(self) -> str:
        return "veraguard"

    def parse(self, text: str) -> Any:
        """Guard a whole text."""
        return self.invoke(text)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call_with_config(self._invoke, input, config, run_type="parser")

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._acall_with_config(self._ainvoke, input, config, run_type="parser")

    def _invoke(self, input: Any) -> Any:
        return self._flags().conclude(self._check(input))

    async def _ainvoke(self, input: Any) -> Any:
        return await self._flags().aconclude(await asyncio.to_thread(self._check, input))

    def _check(self, input: Any) -> Checked:
        checked = check_answer(self.guard, input, self._context())
        self._warn_of_leak(input, checked.reports)
        if checked.refusal:
            return checked
        if self.output == "report":
            return checked._replace(value=checked.reports[0])
        return checked._replace(value=checked.reports[0].text) if _is_text(input) else checked

    def _transform(self, input: Iterator[Any]) -> Iterator[Any]:
        last = next(input, "")
        if not _is_text(last):
            data = _Data(last)
            for chunk in input:
                data.add(chunk)
            yield self._invoke(data.whole())
            return

        def chunks() -> Iterator[Any]:
            nonlocal last
            for last in chain([last], input):  # noqa: B020
                yield last

        relay = TextRelay(self.guard, self._context())
        try:
            pieces = self._flags().stream(relay, chunks())
            yield from (piece for piece in pieces if self.output == "text")
        finally:
            self._warn_of_leak(last, relay.reports)
        yield from self._closing(relay)

    async def _atransform(self, input: AsyncIterator[Any]) -> AsyncIterator[Any]:
        last = await anext(input, "")
        if not _is_text(last):
            data = _Data(last)
            async for chunk in input:
                data.add(chunk)
            yield await self._ainvoke(data.whole())
            return

        async def chunks() -> AsyncIterator[Any]:
            nonlocal last
            yield last
            async for last in input:
                yield last

        relay = TextRelay(self.guard, self._context())
        try:
            async for piece in self._flags().astream(relay, chunks()):
                if self.output == "text":
                    yield piece
        finally:
            self._warn_of_leak(last, relay.reports)
        for closing in self._closing(relay):
            yield closing

    def _closing(self, relay: TextRelay) -> list[Any]:
        """A stream is never empty, or the next step of a chain would get None for its input."""
        [report] = relay.reports
        if self.output == "report":
            return [report]
        return [] if report.text else [""]

    def _warn_of_leak(self, input: Any, reports: list[Report]) -> None:
        """Warn if LangGraph has streamed this message, or withheld text may have gone out."""
        is_guarded = METADATA_KEY in getattr(input, "response_metadata", ())
        if self.guard.action == "flag" or is_guarded:
            return
        for listener in listeners_in(ensure_config()):
            # LangGraph keeps the ids of the messages that it has sent.
            sent = getattr(listener, "seen", None)
            if input.id in sent if sent is not None and is_message(input) else not reports[0].ok:
                _logger.warning(_LEAK)
                return

    def _context(self) -> Conversation:
        configurable = ensure_config().get("configurable", {})
        return as_conversation(configurable.get(CONTEXT_KEY, self.context))

    def _flags(self) -> Flags:
        # Whoever gets the report back needs no warning.
        return Flags(self.on_report or (_ignore if self.output == "report" else None), _NAME)


def _is_text(input: object) -> bool:
    return isinstance(input, str) or is_message(input)


class _Data:
    """Streamed data. JSON parsers send ever fuller objects, maps keys, and list parsers items."""

    def __init__(self, first: Any) -> None:
        self._last: Any = None
        self._items: list[str] | None = []  # while each chunk is a list of one string
        self.add(first)

    def add(self, chunk: Any) -> None:
        match chunk:
            case [str(item)] if self._items is not None:
                self._items.append(item)
            case _:
                self._items = None
        is_more = isinstance(chunk, AddableDict) and self._last is not None
        self._last = self._last + chunk if is_more else chunk

    def whole(self) -> Any:
        # A growing JSON string may have ended in half an emoji.
        pairs = pairwise(self._items or [])
        grows = all(a != b and b.startswith(a.encode(errors="ignore").decode()) for a, b in pairs)
        return self._last if grows else self._items


def _ignore(report: Report) -> None:
    pass
