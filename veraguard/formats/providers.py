"""The formats that are known, and how to tell them apart."""

from veraguard.formats.anthropic_messages import MESSAGES
from veraguard.formats.content import Json
from veraguard.formats.format import Format
from veraguard.formats.openai_chat import CHAT, COMPLETIONS
from veraguard.formats.openai_responses import RESPONSES

FORMATS: dict[str, Format] = {
    each.endpoint: each for each in (CHAT, COMPLETIONS, RESPONSES, MESSAGES)
}


def format_of(body: Json) -> Format | None:
    """The format of a whole answer, or None if it is no provider's."""
    return next((each for each in FORMATS.values() if each.is_answer(body)), None)


def format_of_event(event: Json) -> Format | None:
    """The format of an item of a stream, or None if it is no provider's."""
    return next((each for each in FORMATS.values() if each.is_event(event)), None)
