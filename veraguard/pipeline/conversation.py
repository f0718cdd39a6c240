"""Turns a `context` argument, a string or any library's messages, into plain turns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from veraguard.arguments import as_context
from veraguard.errors import InputError, NotTextError

Speaker = Literal["system", "user", "assistant"]

# Tool calls and their results have no speaker: they are neither premises nor requests.
_SPEAKERS: dict[str, Speaker | None] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "aimessagechunk": "assistant",
    "model": "assistant",
    "tool": None,
    "function": None,
}
_TEXT_BLOCKS = ("text", "input_text", "output_text", None)


class Turn(NamedTuple):
    speaker: Speaker
    text: str


@dataclass(frozen=True)
class Conversation:
    """All that was said before an answer, oldest first."""

    turns: tuple[Turn, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.turns)

    def messages(self) -> list[dict[str, str]]:
        """The turns as OpenAI-style dicts."""
        return [{"role": speaker, "content": text} for speaker, text in self.turns]


Context: TypeAlias = str | Sequence[Any] | Conversation | None


def as_conversation(context: object) -> Conversation:
    """Read a string, or OpenAI, Anthropic or LangChain messages. A string is the user's turn."""
    if isinstance(context, Conversation):
        return context
    if context is None or isinstance(context, str):
        context = [("user", context)]
    elif to_messages := getattr(context, "to_messages", None):  # a LangChain prompt value
        context = to_messages()
    elif not isinstance(context, tuple | list) and _is_message(context):
        context = [context]
    if not isinstance(context, tuple | list):
        raise NotTextError(
            f"context must be a string or a list of messages, not {type(context).__name__}"
        )
    return Conversation(tuple(filter(None, map(_turn, context))))


def as_conversations(context: object, count: int) -> list[Conversation]:
    """A conversation for each of `count` texts, from one for all or a list with one each."""
    if _is_list(context) and isinstance(context, Iterable):
        context = list(context)
        if context and not any(map(_is_message, context)):
            if len(context) != count:
                raise InputError(
                    f"got {len(context)} contexts for {count} items; give one, or one each"
                )
            return list(map(as_conversation, context))
    return [as_conversation(context)] * count


def _is_list(context: object) -> bool:
    is_single = isinstance(context, str | bytes | Mapping) or hasattr(context, "to_messages")
    return not is_single and not hasattr(context, "content")


def _is_message(value: object) -> bool:
    if isinstance(value, tuple | list):
        return len(value) == 2 and isinstance(value[0], str) and value[0].lower() in _SPEAKERS
    return bool(_field(value, "role") or _field(value, "type"))


def _turn(message: object) -> Turn | None:
    if isinstance(message, str):  # as LangChain reads a bare string among messages
        message = ("user", message)
    if not _is_message(message):
        raise NotTextError(
            f"each message in context needs a role and content; got a {type(message).__name__} "
            "without a role"
        )
    if isinstance(message, tuple | list):
        role, content = message
    else:
        role = _field(message, "role") or _field(message, "type")
        content = _field(message, "content")
    speaker = _SPEAKERS.get(str(role).lower())
    text = speaker and as_context(_text(content))
    return Turn(speaker, text) if speaker and text else None


def _text(content: object) -> object:
    if not isinstance(content, tuple | list):
        return content
    texts = (
        block if isinstance(block, str) else _field(block, "text")
        for block in content
        if _field(block, "type") in _TEXT_BLOCKS
    )
    return "\n\n".join(text for text in texts if isinstance(text, str))


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
