"""Text in, flagged or cleaned text out."""

import asyncio
from collections.abc import AsyncIterable, Iterable
from typing import get_args

from veraguard.arguments import as_probability, as_text, as_texts
from veraguard.errors import ImplausibleError, InputError, NotTextError
from veraguard.pipeline.conversation import Context, as_conversation, as_conversations
from veraguard.pipeline.report import Action, Report
from veraguard.pipeline.session import Session, check_whole
from veraguard.pipeline.streams import AsyncStream, Stream
from veraguard.verifiers.verifier import Verifier, as_verifier


class TextGuard:
    """The part of `Guard` that checks plain text, whole or streamed."""

    def __init__(
        self,
        verifier: Verifier | None = None,
        action: Action = "flag",
        threshold: float = 0.5,
        *,
        scope: bool = True,
        second_opinion: Verifier | None = None,
        reasoning_tags: Iterable[tuple[str, str]] = (),
        starts_in_reasoning: bool = False,
    ) -> None:
        self.verifier = as_verifier(verifier)
        if action not in get_args(Action):
            raise InputError(f"action must be 'flag', 'drop' or 'raise', not {action!r}")
        self.threshold = as_probability(threshold, "threshold")
        self.action = action
        self.scope = _as_switch(scope, "scope")
        self.second_opinion = None if second_opinion is None else as_verifier(second_opinion)
        self.reasoning_tags = _as_tags(reasoning_tags)
        self.starts_in_reasoning = _as_switch(starts_in_reasoning, "starts_in_reasoning")

    def check(self, text: str, context: Context = None) -> Report:
        """Check a whole text. `context` is the user's message, or the conversation so far."""
        return self.check_many([as_text(text, "text")], as_conversation(context))[0]

    async def acheck(self, text: str, context: Context = None) -> Report:
        """`check`, without blocking the event loop."""
        return await asyncio.to_thread(self.check, text, context)

    def check_many(self, texts: Iterable[str], context: Context = None) -> list[Report]:
        """Check texts in shared batches, under one context for all or one for each."""
        texts = as_texts(texts, "texts")
        reports = check_whole(self, texts, as_conversations(context, len(texts)))
        for report in reports:
            if self.action == "raise" and not report.ok:
                raise ImplausibleError(report)
        return reports

    def stream(self, chunks: Iterable[str], context: Context = None) -> Stream:
        """Yield the text of `chunks` sentence by sentence, each once it has been checked."""
        if not isinstance(chunks, Iterable):
            raise NotTextError(f"stream needs an iterable of strings, not {type(chunks).__name__}")
        return Stream(Session(self, context), chunks)

    def astream(self, chunks: AsyncIterable[str], context: Context = None) -> AsyncStream:
        """`stream`, for an asynchronous source."""
        if not isinstance(chunks, AsyncIterable):
            raise NotTextError(
                f"astream needs an async iterable of strings, not {type(chunks).__name__}"
            )
        return AsyncStream(Session(self, context), chunks)


def _as_switch(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return value


def _as_tags(pairs: object) -> tuple[tuple[str, str], ...]:
    tags = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        match pair:
            case (str(opener), str(closer)) if opener.strip() and closer.strip():
                tags.append((opener, closer))
            case _:
                raise InputError(
                    "reasoning_tags must be pairs of an opening and a closing tag, such as "
                    f"[('<plan>', '</plan>')], and {pair!r} is not one"
                )
    return tuple(tags)
