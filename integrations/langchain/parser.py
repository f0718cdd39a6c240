"""The output parser."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, Literal, Unpack

from langchain_core.messages import BaseMessage
from langchain_core.output_parsers import BaseTransformOutputParser
from langchain_core.runnables import RunnableConfig, ensure_config
from pydantic import ConfigDict

from veraguard.arguments import as_context
from veraguard.errors import ImplausibleError, InputError, NotTextError
from veraguard.formats import (
    Checked,
    Guard,
    GuardKeywords,
    OnReport,
    TextRelay,
    announce,
    check_on_report,
    check_value,
    is_message,
    resolve_guard,
)
from veraguard.integrations.langchain.flags import (
    ImplausibleOutputError,
    aconclude,
    adispatch,
    conclude,
    dispatch,
)
from veraguard.pipeline.report import Report

CONTEXT_KEY = "veraguard_context"
_NAME = "GuardParser"


class GuardParser(BaseTransformOutputParser[Any]):
    """Turns a model's output into guarded text. A stream is released sentence by sentence.

    Args:
        guard: Or give `Guard`'s keywords instead.
        output: "report" returns the `Report` in place of its text, at the end of a stream.
        context: A premise for every answer. `configurable={"veraguard_context": ...}` in a
            call's config replaces it.
        on_report: Called with each `Report`. Without it, "flag" logs a warning.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    guard: Guard
    output: Literal["text", "report"] = "text"
    context: str | None = None
    on_report: OnReport | None = None

    def __init__(
        self,
        guard: Guard | None = None,
        *,
        output: Literal["text", "report"] = "text",
        context: str | None = None,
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
            "context": as_context(context),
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

    def invoke(
        self, input: str | BaseMessage, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        return self._call_with_config(self._invoke, input, config, run_type="parser")

    async def ainvoke(
        self, input: str | BaseMessage, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        return await self._acall_with_config(self._ainvoke, input, config, run_type="parser")

    def _invoke(self, input: str | BaseMessage) -> Any:
        return conclude(self._check(input), self._listener(), _NAME)

    async def _ainvoke(self, input: str | BaseMessage) -> Any:
        return await aconclude(await asyncio.to_thread(self._check, input), self._listener(), _NAME)

    def _check(self, input: str | BaseMessage) -> Checked:
        if not (isinstance(input, str) or is_message(input)):
            raise NotTextError(f"expected a string or a message, not {type(input).__name__}")
        [report] = check_value(self.guard, input, self._context()).reports
        return Checked(report if self.output == "report" else report.text, [report])

    def _transform(self, input: Iterator[str | BaseMessage]) -> Iterator[Any]:
        config, relay = ensure_config(), TextRelay(self.guard, self._context())

        def pieces() -> Iterator[str]:
            for chunk in input:
                yield from relay.feed(chunk)
            yield from relay.finish()

        try:
            for piece in pieces():
                dispatch(relay.new_flags(), config)
                if self.output == "text":
                    yield piece
        except ImplausibleError as error:
            raise self._as_output_error(error, relay) from None
        finally:
            dispatch(relay.new_flags(), config)
            announce(relay.reports, self._listener(), _NAME)
        yield from self._closing(relay)

    async def _atransform(self, input: AsyncIterator[str | BaseMessage]) -> AsyncIterator[Any]:
        config, relay = ensure_config(), TextRelay(self.guard, self._context())

        async def pieces() -> AsyncIterator[str]:
            async for chunk in input:
                async for piece in relay.afeed(chunk):
                    yield piece
            async for piece in relay.afinish():
                yield piece

        try:
            async for piece in pieces():
                await adispatch(relay.new_flags(), config)
                if self.output == "text":
                    yield piece
        except ImplausibleError as error:
            raise self._as_output_error(error, relay) from None
        finally:
            await adispatch(relay.new_flags(), config)
            announce(relay.reports, self._listener(), _NAME)
        for last in self._closing(relay):
            yield last

    def _closing(self, relay: TextRelay) -> list[Any]:
        """A stream is never empty, or the next step of a chain would get None for its input."""
        [report] = relay.reports
        if self.output == "report":
            return [report]
        return [] if report.text else [""]

    def _as_output_error(self, error: ImplausibleError, relay: TextRelay) -> ImplausibleError:
        """The error is another guard's, earlier in the chain, unless this one stopped the text."""
        [report] = relay.reports
        is_ours = self.guard.action == "raise" and not report.ok
        return ImplausibleOutputError(report) if is_ours else error

    def _context(self) -> str | None:
        return as_context(ensure_config().get("configurable", {}).get(CONTEXT_KEY, self.context))

    def _listener(self) -> OnReport | None:
        """Whoever gets the report back needs no warning."""
        return self.on_report or (_ignore if self.output == "report" else None)


def _ignore(report: Report) -> None:
    pass
