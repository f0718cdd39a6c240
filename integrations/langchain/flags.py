"""How flags reach LangChain: as custom events, as an exception, and as feedback for the model."""

from collections.abc import Iterable
from typing import Any

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.exceptions import OutputParserException
from langchain_core.runnables import RunnableConfig

from veraguard.errors import ImplausibleError
from veraguard.formats import Checked, OnReport, announce
from veraguard.pipeline.report import Report, Statement

FLAG_EVENT = "veraguard_flag"


class ImplausibleOutputError(ImplausibleError, OutputParserException):
    """`ImplausibleError` as LangChain expects it: `observation` can be sent back to the model."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.observation = feedback_on(report.flagged)
        self.llm_output = report.source
        self.send_to_llm = True


def feedback_on(flagged: Iterable[Statement]) -> str:
    sentences = "".join(f"- {statement.text}\n" for statement in flagged)
    return (
        f"These statements in your previous answer go against common sense:\n{sentences}"
        "Answer again, correcting them or leaving them out."
    )


def dispatch(flagged: Iterable[Statement], config: RunnableConfig | None) -> None:
    for statement in flagged:
        dispatch_custom_event(FLAG_EVENT, statement.model_dump(), config=config)


async def adispatch(flagged: Iterable[Statement], config: RunnableConfig | None) -> None:
    for statement in flagged:
        await adispatch_custom_event(FLAG_EVENT, statement.model_dump(), config=config)


def conclude(
    checked: Checked, on_report: OnReport | None, origin: str, config: RunnableConfig | None = None
) -> Any:
    """Tell everyone who listens, then raise or return the guarded value."""
    dispatch(checked.flagged, config)
    return _result(checked, on_report, origin)


async def aconclude(
    checked: Checked, on_report: OnReport | None, origin: str, config: RunnableConfig | None = None
) -> Any:
    await adispatch(checked.flagged, config)
    return _result(checked, on_report, origin)


def _result(checked: Checked, on_report: OnReport | None, origin: str) -> Any:
    announce(checked.reports, on_report, origin)
    if checked.refusal:
        raise ImplausibleOutputError(checked.refusal)
    return checked.value
