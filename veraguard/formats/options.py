"""The options that the decorator and the LangChain adapters share."""

import inspect
import logging
from collections.abc import Callable, Iterable
from typing import TypedDict

from veraguard.errors import InputError
from veraguard.formats.guard import Guard
from veraguard.pipeline.report import Action, Report
from veraguard.verifiers.verifier import Verifier

OnReport = Callable[[Report], object]

_logger = logging.getLogger("veraguard")
_LOGGED_SPANS = 5


class GuardKeywords(TypedDict, total=False):
    verifier: Verifier | None
    action: Action
    threshold: float
    scope: bool
    second_opinion: Verifier | None
    reasoning_tags: Iterable[tuple[str, str]]
    starts_in_reasoning: bool


def resolve_guard(guard: object, keywords: GuardKeywords) -> Guard:
    """The guard that was given, or one made from `Guard`'s keywords."""
    if unknown := sorted(keywords.keys() - GuardKeywords.__annotations__.keys()):
        raise InputError(f"unknown argument {unknown[0]!r}")
    if guard is None:
        return Guard(**keywords)
    if not isinstance(guard, Guard):
        raise InputError(f"guard must be a Guard, not {type(guard).__name__}")
    if keywords:
        raise InputError(f"give a guard or its keywords ({', '.join(keywords)}), not both")
    return guard


def check_on_report(on_report: object) -> None:
    if on_report is None:
        return
    if not callable(on_report) or inspect.iscoroutinefunction(on_report):
        raise InputError("on_report must be a plain (not async) function that takes a Report")


def check_retries(retries: object) -> None:
    if not isinstance(retries, int) or isinstance(retries, bool) or retries < 0:
        raise InputError(f"retries must be a whole number, 0 or more, not {retries!r}")


def announce(reports: Iterable[Report], on_report: OnReport | None, origin: str) -> None:
    """Hand over reports. Flags that would go unseen are logged, by position and never by text."""
    for report in reports:
        if on_report is not None:
            on_report(report)
        elif report.action == "flag" and (flagged := report.flagged):
            spans = (f"{s.start}-{s.end} (score {s.score:.2f})" for s in flagged[:_LOGGED_SPANS])
            _logger.warning(
                "%s let through %d implausible statement(s), at characters %s%s. "
                "Pass on_report= to receive them, or use action='drop'.",
                origin,
                len(flagged),
                ", ".join(spans),
                " and more" if len(flagged) > _LOGGED_SPANS else "",
            )
