"""Middleware for agents made with `langchain.agents.create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

from veraguard.formats import (
    Checked,
    Guard,
    GuardKeywords,
    OnReport,
    check_on_report,
    check_value,
    resolve_guard,
)
from veraguard.integrations.langchain.flags import aconclude, conclude


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Guards each message of an agent's model before it is streamed, stored or returned.

    Args:
        guard: Or give `Guard`'s keywords instead.
        use_question: Judge the answer with the user's last message as its context.
        on_report: Called with the `Report` on each message. Without it, "flag" logs a warning.
    """

    def __init__(
        self,
        guard: Guard | None = None,
        *,
        use_question: bool = True,
        on_report: OnReport | None = None,
        **keywords: Unpack[GuardKeywords],
    ) -> None:
        super().__init__()
        check_on_report(on_report)
        self._guard = resolve_guard(guard, keywords)
        self._use_question = use_question
        self._on_report = on_report

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> Any:
        with _tokens_withheld():
            response = handler(request)
        return conclude(self._check(request, response), self._on_report, self.name)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Any:
        with _tokens_withheld():
            response = await handler(request)
        checked = await asyncio.to_thread(self._check, request, response)
        return await aconclude(checked, self._on_report, self.name)

    def _check(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> Checked:
        context = request.messages if self._use_question else None
        answers = [each for each in response.result if isinstance(each, AIMessage)]
        checked = check_value(self._guard, answers, context)
        guarded = iter(checked.value)
        result = [next(guarded) if isinstance(m, AIMessage) else m for m in response.result]
        return checked._replace(value=replace(response, result=result))


@contextmanager
def _tokens_withheld() -> Iterator[None]:
    """Keep raw tokens out of `stream_mode="messages"`.

    The tag goes on the ambient config and not on the request's model, because later middleware
    may swap that model for another, as a fallback does.
    """
    config = ensure_config()
    token = var_child_runnable_config.set({**config, "tags": [*config["tags"], TAG_NOSTREAM]})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
