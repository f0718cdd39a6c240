"""LangChain's structured output: a parsed object, and its JSON in a message's text or calls."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from veraguard.formats.content import Json, is_text, text_of
from veraguard.formats.langchain_messages import is_ai_message, message_body, with_body
from veraguard.formats.redaction import Redactor

_ARGUMENT_KEYS = ("args", "arguments", "input", "partial_json")
_OPENING_FENCE = re.compile(r"(?:```\w{0,9})?\s{0,9}\Z")
_CLOSING_FENCE = re.compile(r"\s*(?:```)?")
# Pydantic's errors quote their input with its middle cut out, so no whole sentence can be found.
_QUOTED_INPUT = re.compile(r" input_value=.*, input_type=")


@dataclass(frozen=True)
class StructuredAnswer:
    """A model's message and the object parsed from it, which `check_value` keeps in step.

    Args:
        tools: The tools whose calls are the answer. Without any, the JSON is the message's text.
        echoes: Texts that may quote the object, such as tool messages and errors.
        schema: A type or JSON Schema that the JSON must still fit, beyond `type(parsed)`.
    """

    message: Any
    parsed: Any = None
    tools: Sequence[str] = ()
    echoes: Sequence[str] = ()
    schema: Any = None

    @property
    def arguments(self) -> list[Json]:
        return [call["args"] for call in self.message.tool_calls if call["name"] in self.tools]


class JsonText(NamedTuple):
    """A text that is one JSON object, perhaps in a fence and with prose around it."""

    before: str
    opening: str
    data: Json
    closing: str
    after: str


def split_json(text: str) -> JsonText | None:
    start, end = text.find("{"), text.rfind("}") + 1
    with suppress(ValueError, RecursionError):
        data = json.loads(text[start:end])
        opening = _OPENING_FENCE.findall(text, max(start - 30, 0), start)[0]
        closing = _CLOSING_FENCE.findall(text[end:])[0]
        before, after = text[: start - len(opening)], text[end + len(closing) :]
        return JsonText(before, opening, data, closing, after)
    return None


def find_structured(value: object) -> tuple[StructuredAnswer, Json, Callable[..., Json]] | None:
    """The answer in an agent's state, or in the result of `include_raw=True`.

    Also the rest of that dict, and a function that puts the two together again.
    """
    if not isinstance(value, dict):
        return None
    if is_ai_message(value.get("raw")) and "parsed" in value:
        return _in_raw_result(value)
    messages = value.get("messages")
    if value.get("structured_response") is not None and isinstance(messages, list):
        places = [index for index, each in enumerate(messages) if is_ai_message(each)]
        return _in_state(value, places[-1]) if places else None
    return None


def _in_raw_result(result: Json) -> tuple[StructuredAnswer, Json, Callable[..., Json]]:
    raw, parsed, error = result["raw"], result["parsed"], result.get("parsing_error")
    # Calls that were not parsed, or that come beside a JSON text, are ordinary ones.
    is_in_text = text_of(raw.content).lstrip().startswith("{")
    is_in_calls = not is_in_text and (parsed is not None or isinstance(error, ValidationError))
    tools = [call["name"] for call in raw.tool_calls if is_in_calls]

    def join(answer: StructuredAnswer, rest: Json) -> Json:
        joined = {**rest, "raw": answer.message, "parsed": answer.parsed}
        if error is not None and answer.message is not raw:
            joined["parsing_error"] = ValueError(*answer.echoes)
        return type(result)(joined)

    answer = StructuredAnswer(raw, parsed, tools, [] if error is None else [str(error)])
    return answer, {**result, "raw": None, "parsed": None}, join


def _in_state(state: Json, at: int) -> tuple[StructuredAnswer, Json, Callable[..., Json]]:
    earlier, (message, *later) = state["messages"][:at], state["messages"][at:]
    # The agent answers the call that holds its response first, before any tool runs.
    replies = [each for each in later[:1] if getattr(each, "type", None) == "tool"]

    def join(answer: StructuredAnswer, rest: Json) -> Json:
        own = [answer.message, *with_echoes(replies, answer), *later[len(replies) :]]
        messages = [*rest["messages"], *own]
        return type(state)({**rest, "messages": messages, "structured_response": answer.parsed})

    names, echoes = [each.name for each in replies], [text_of(each.content) for each in replies]
    answer = StructuredAnswer(message, state["structured_response"], names, echoes)
    return answer, {**state, "messages": earlier, "structured_response": None}, join


def with_echoes(replies: Sequence[Any], answer: StructuredAnswer) -> list[Any]:
    """The tool messages that `answer.echoes` were taken from, with their checked text."""
    return [
        reply if text == text_of(reply.content) else reply.model_copy(update={"content": text})
        for reply, text in zip(replies, answer.echoes, strict=True)
    ]


def with_json_text(message: Any, text: JsonText) -> Any:
    """A copy of a message with another JSON text, all of it in its first text block."""
    written = "".join([*text[:2], json.dumps(text.data, ensure_ascii=False), *text[3:]])
    if isinstance(message.content, str):
        return message.model_copy(update={"content": written})
    first = next(index for index, block in enumerate(message.content) if is_text(block))
    blocks = [block for block in message.content if not is_text(block)]
    old = message.content[first]
    blocks.insert(first, {**old, "text": written} if isinstance(old, dict) else written)
    return message.model_copy(update={"content": blocks})


def after_drop(
    old: StructuredAnswer, message: Any, parsed: Any, arguments: list[Json], redactor: Redactor
) -> StructuredAnswer:
    """The answer with its checked parts, in every place where LangChain keeps a copy of them."""
    pairs = list(zip(old.arguments, arguments, strict=True))

    def swap(value: Any) -> Any:
        if not isinstance(value, str):
            return next((new for before, new in pairs if before == value), value)
        with suppress(ValueError):
            return json.dumps(swap(json.loads(value)), ensure_ascii=False)
        return redactor.apply(value)

    def in_calls(value: Any) -> Any:
        if isinstance(value, list):
            return [in_calls(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("name") in old.tools:
            return {key: swap(v) if key in _ARGUMENT_KEYS else v for key, v in value.items()}
        return {key: in_calls(item) for key, item in value.items()}

    body = message_body(message)
    checked = {key: body[key] for key in body.keys() & {"parsed"}}
    message = with_body(message, {**in_calls(redactor.apply(body)), **checked})
    calls = {k: in_calls(v) for k, v in message if k in ("tool_calls", "tool_call_chunks")}
    echoes = [
        redactor.apply(
            _QUOTED_INPUT.sub(" input_type=", each.replace(str(old.parsed), str(parsed)))
        )
        for each in old.echoes
    ]
    return replace(old, message=message.model_copy(update=calls), parsed=parsed, echoes=echoes)
