"""Middleware for agents made with `langchain.agents.create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage

from veraguard.formats import (
    Checked,
    Curtain,
    Guard,
    GuardKeywords,
    OnReport,
    StructuredAnswer,
    check_on_report,
    check_value,
    resolve_guard,
    with_echoes,
)
from veraguard.integrations.langchain.flags import Flags, with_counts


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Guards an agent's messages and structured response before they are streamed or stored.

    Args:
        guard: Or give `Guard`'s keywords instead.
        use_question: Judge the answer with the system prompt and the conversation as its context.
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
        curtain = Curtain()
        checked = self._check(request, curtain.behind(handler)(request))
        response = Flags(self._on_report, self.name).conclude(checked)
        curtain.show(response.result, in_graph=False)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Any:
        curtain = Curtain()
        response = await curtain.behind(handler)(request)
        checked = await asyncio.to_thread(self._check, request, response)
        response = await Flags(self._on_report, self.name).aconclude(checked)
        curtain.show(response.result, in_graph=False)
        return response

    def _check(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> Checked:
        conversation = [*filter(None, [request.system_message]), *request.messages]
        answers: list[Any] = [each for each in response.result if isinstance(each, AIMessage)]
        parsed = response.structured_response
        # No tool has run yet, so these reply to the calls that hold a structured response.
        replies = [each for each in response.result if isinstance(each, ToolMessage)]
        is_structured = parsed is not None or bool(replies and request.response_format)
        if is_structured:
            names, echoes = [str(each.name) for each in replies], [each.text for each in replies]
            message = answers.pop() if answers else AIMessage("")
            answers.append(StructuredAnswer(message, parsed, names, echoes, _schema_of(request)))
        checked = check_value(self._guard, answers, conversation if self._use_question else None)
        if checked.refusal:
            return checked
        answers = list(checked.value)
        if is_structured:
            last = answers[-1]
            answers[-1], parsed, replies = last.message, last.parsed, with_echoes(replies, last)
        guarded = {
            "ai": (with_counts(a, [r]) for a, r in zip(answers, checked.reports, strict=True)),
            "tool": iter(replies),
        }
        result = [
            next(guarded["ai" if isinstance(each, AIMessage) else "tool"])
            if isinstance(each, AIMessage | ToolMessage)
            else each
            for each in response.result
        ]
        return checked._replace(value=replace(response, result=result, structured_response=parsed))


def _schema_of(request: ModelRequest[Any]) -> Any:
    schema: Any = request.response_format
    is_strategy = isinstance(schema, AutoStrategy | ProviderStrategy | ToolStrategy)
    return schema.schema if is_strategy else schema
