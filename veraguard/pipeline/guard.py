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
    ) -> None:
        self.verifier = as_verifier(verifier)
        if action not in get_args(Action):
            raise InputError(f"action must be 'flag', 'drop' or 'raise', not {action!r}")
        self.threshold = as_probability(threshold, "threshold")
        if not isinstance(scope, bool):
            raise InputError(f"scope must be True or False, not {scope!r}")
        self.action = action
        self.scope = scope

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
