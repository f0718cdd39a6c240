"""What a provider's file has to say about its shape of answer."""

from collections.abc import Callable
from dataclasses import dataclass

from veraguard.formats.content import Json
from veraguard.formats.relay import Relay
from veraguard.pipeline.conversation import Conversation

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Format:
    """One shape of answer, as plain JSON.

    Attributes:
        endpoint: The path that serves it, after "/v1".
        is_answer: Whether a dict of unknown origin is a whole answer in this format.
        is_event: Whether a dict of unknown origin is an item of a stream in this format.
        find_texts: For each answer in a body, the paths to its content. Raises `InputError` for a
            body in another shape.
        relay: Makes the relay for one stream, from a guard and a context.
        conversation: What was said before the answer, from the body of a request.
        repair: Makes a body valid again, in place, after a drop.
    """

    endpoint: str
    is_answer: Callable[[Json], bool]
    is_event: Callable[[Json], bool]
    find_texts: Callable[[Json], list[list[Path]]]
    relay: type[Relay]
    conversation: Callable[[Json], Conversation]
    repair: Callable[[Json], None] = lambda body: None
