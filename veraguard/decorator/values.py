"""Finds the text in a returned value, and puts the guarded text back in the same type."""

import copy
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from veraguard.arguments import Contexts, as_context, as_contexts
from veraguard.decorator.passages import join_reports, passages_of
from veraguard.errors import NotTextError
from veraguard.formats import chat
from veraguard.formats.guard import Guard
from veraguard.pipeline.report import Report


class Parts(NamedTuple):
    """The passages of each answer in a value, and how to rebuild it from a report on each."""

    answers: list[list[str]]
    rebuild: Callable[[list[Report]], Any]


class Checked(NamedTuple):
    """A value after dropping, and a report on each answer in it. Raising is left to the caller."""

    value: Any
    reports: list[Report]


def is_from(value: object, module: str) -> bool:
    """Whether a value's class derives from one of a library's, without importing the library."""
    return any(f"{cls.__module__}.".startswith(f"{module}.") for cls in type(value).__mro__)


def is_message(value: object) -> bool:
    return is_from(value, "langchain_core.messages")


def check_value(guard: Guard, value: Any, context: Contexts) -> Checked:
    """Check all the answers in a value in shared batches."""
    if type(value) not in (list, tuple):
        return _check_items(guard, [value], [as_context(context)])[0]
    found = _check_items(guard, list(value), as_contexts(context, len(value)))
    reports = [report for each in found for report in each.reports]
    return Checked(type(value)(each.value for each in found), reports)


def _check_items(guard: Guard, items: list[object], contexts: list[str | None]) -> list[Checked]:
    parts = [_parts_of(item) for item in items]
    work = [
        (passage, context)
        for part, context in zip(parts, contexts, strict=True)
        for answer in part.answers
        for passage in answer
    ]
    reports = iter(_reports(guard, [text for text, _ in work], [context for _, context in work]))
    checked = []
    for item, part in zip(items, parts, strict=True):
        own = [join_reports(list(islice(reports, len(answer)))) for answer in part.answers]
        changed = any(report.text != report.source for report in own)
        checked.append(Checked(part.rebuild(own) if changed else item, own))
    return checked


def _reports(guard: Guard, texts: list[str], contexts: list[str | None]) -> list[Report]:
    if guard.action != "raise":
        return guard.check_many(texts, contexts)
    flagging = copy.copy(guard)
    flagging.action = "flag"
    reports = flagging.check_many(texts, contexts)
    return [report.model_copy(update={"action": "raise"}) for report in reports]


def _parts_of(value: Any) -> Parts:
    if value is None or isinstance(value, str):
        return Parts([[value or ""]], lambda reports: reports[0].text)
    if is_message(value):
        return Parts([passages_of(value.content)], lambda reports: with_report(value, reports[0]))
    if isinstance(value, dict) and "choices" in value:
        answers = [[text] for text in chat.answers_of(value)]
        return Parts(answers, lambda reports: chat.with_answers(value, reports))
    if is_from(value, "openai"):
        from veraguard.decorator.openai_objects import parts_of

        if parts := parts_of(value):
            return parts
    raise NotTextError(
        f"cannot guard a {type(value).__name__}: return a string, a LangChain message, an OpenAI "
        "chat completion or response, or a list or stream of one of those"
    )


def with_report(message: Any, report: Report) -> Any:
    """A LangChain message after the action. Log probabilities would spell out dropped text."""
    if report.text == report.source:
        return message
    metadata = {k: v for k, v in message.response_metadata.items() if k != "logprobs"}
    content = chat.rewrite(message.content, report)
    return message.model_copy(update={"content": content, "response_metadata": metadata})


def context_from(value: Any) -> Contexts:
    """A context argument's text. Of a conversation, that is the last thing the user said."""
    if is_from(value, "langchain_core.prompt_values"):
        value = value.to_messages()
    elif is_message(value):
        return chat.text_of(value.content)
    if not isinstance(value, list | tuple):
        return as_context(value)
    if value and all(each is None or isinstance(each, str) for each in value):
        return list(value)
    return chat.question_of([_as_chat_message(each) for each in value])


def _as_chat_message(message: Any) -> chat.Json:
    if isinstance(message, Mapping):
        role, content = message.get("role"), message.get("content")
    elif isinstance(message, tuple | list) and len(message) == 2:
        role, content = message
    else:
        role = getattr(message, "role", None) or getattr(message, "type", None)
        content = getattr(message, "content", None)
    if isinstance(content, list):
        # The Responses API has its own name for a text block.
        content = [
            block["text"]
            if isinstance(block, dict) and block.get("type") == "input_text"
            else block
            for block in content
        ]
    return {"role": "user" if role == "human" else role, "content": content}
