"""How results reach LangChain: as events, metadata, an exception, and feedback for the model."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager, Callbacks
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from veraguard.errors import ImplausibleError
from veraguard.formats import Checked, OnReport, Relay, announce
from veraguard.pipeline.report import Report, Statement
from veraguard.pipeline.streams import aclose_source, close_source

FLAG_EVENT = "veraguard_flag"
METADATA_KEY = "veraguard"


class ImplausibleOutputError(ImplausibleError, OutputParserException):
    """`ImplausibleError` as LangChain expects it: `observation` can be sent back to the model."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.observation = feedback_on(report.flagged)
        self.llm_output = report.source
        self.send_to_llm = True


def feedback_on(flagged: Iterable[Statement]) -> str:
    """What to tell the model: each flagged sentence, with the judge's reason if there is one."""
    sentences = "".join(
        f"- {each.text} (Why: {' '.join(each.explanation.split())})\n"
        if each.explanation
        else f"- {each.text}\n"
        for each in flagged
    )
    return (
        f"These statements in your previous answer go against common sense:\n{sentences}"
        "Answer again, correcting them or leaving them out."
    )


def with_counts(answer: Any, reports: Sequence[Report]) -> Any:
    """The answer, with the counts in its message's `response_metadata` if it has a message."""
    if isinstance(answer, dict) and isinstance(answer.get("raw"), AIMessage):
        return {**answer, "raw": with_counts(answer["raw"], reports)}
    if not isinstance(answer, AIMessage):
        return answer
    counts = {**_counts(reports), "flagged": sum(len(each.flagged) for each in reports)}
    metadata = {**answer.response_metadata, METADATA_KEY: counts}
    return answer.model_copy(update={"response_metadata": metadata})


def _counts(reports: Sequence[Report]) -> dict[str, int]:
    return {
        "checked": sum(each.checked for each in reports),
        "unchecked": sum(each.unchecked for each in reports),
    }


class Flags:
    """Tells one call's callbacks and `on_report` what was found, and raises where it should."""

    def __init__(
        self,
        on_report: OnReport | None,
        origin: str,
        config: RunnableConfig | None = None,
        own_callbacks: Callbacks = None,
    ) -> None:
        config = ensure_config(config)
        self._on_report, self._origin = on_report, origin
        self._run: dict[str, Any] = {
            "inheritable_callbacks": config.get("callbacks"),
            "local_callbacks": own_callbacks,
            "inheritable_tags": config.get("tags"),
            "inheritable_metadata": config.get("metadata"),
        }

    def conclude(self, checked: Checked) -> Any:
        """The checked value of a whole answer."""
        self._send(checked.flagged, checked)
        return self._value(checked)

    async def aconclude(self, checked: Checked) -> Any:
        await self._asend(checked.flagged, checked)
        return self._value(checked)

    def stream(self, relay: Relay, source: Iterator[Any]) -> Iterator[Any]:
        """What the relay lets out of a stream."""

        def released(items: Iterator[Any]) -> Iterator[Any]:
            try:
                for item in items:
                    self._send(relay.new_flags(), relay)
                    yield item
            except ImplausibleError:
                raise ImplausibleOutputError(*relay.reports) from None

        try:
            for chunk in source:
                yield from released(relay.feed(chunk))
            yield from released(relay.finish())
        finally:
            close_source(source)
            self._send(relay.new_flags(), relay)
            announce(relay.reports, self._on_report, self._origin)

    async def astream(self, relay: Relay, source: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async def released(items: AsyncIterator[Any]) -> AsyncIterator[Any]:
            try:
                async for item in items:
                    await self._asend(relay.new_flags(), relay)
                    yield item
            except ImplausibleError:
                raise ImplausibleOutputError(*relay.reports) from None

        try:
            async for chunk in source:
                async for item in released(relay.afeed(chunk)):
                    yield item
            async for item in released(relay.afinish()):
                yield item
        finally:
            await aclose_source(source)
            await self._asend(relay.new_flags(), relay)
            announce(relay.reports, self._on_report, self._origin)

    def _send(self, flagged: list[Statement], found: Checked | Relay) -> None:
        for event in _events(flagged, found):
            manager = CallbackManager.configure(**self._run)
            manager.on_custom_event(FLAG_EVENT, event, run_id=manager.parent_run_id)

    async def _asend(self, flagged: list[Statement], found: Checked | Relay) -> None:
        for event in _events(flagged, found):
            manager = AsyncCallbackManager.configure(**self._run)
            await manager.on_custom_event(FLAG_EVENT, event, run_id=manager.parent_run_id)

    def _value(self, checked: Checked) -> Any:
        announce(checked.reports, self._on_report, self._origin)
        if checked.refusal:
            raise ImplausibleOutputError(checked.refusal)
        return checked.value


def _events(flagged: list[Statement], found: Checked | Relay) -> list[dict[str, Any]]:
    counts = _counts(found.reports) if flagged else {}
    return [{**each.model_dump(), **counts} for each in flagged]
