"""The guard: text in, flagged or cleaned text out."""

import asyncio
from collections.abc import AsyncIterable, Iterable
from itertools import chain, islice
from typing import get_args

from veraguard.arguments import Contexts, as_context, as_contexts, as_probability, as_text, as_texts
from veraguard.errors import ImplausibleError, InputError, NotTextError
from veraguard.report import Action, Report
from veraguard.session import Session
from veraguard.streams import AsyncStream, Stream
from veraguard.verifier import Verifier, as_verifier


class Guard:
    """Checks text with a verifier. One guard can serve many threads and streams at once.

    Args:
        verifier: The built-in one if left out.
        action: "flag" leaves the text alone, "drop" removes implausible statements, and "raise"
            raises `ImplausibleError`.
        threshold: A score below this is implausible.
        scope: Leave sentences that common sense cannot judge, such as advice, unchecked.
    """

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

    def check(self, text: str, context: str | None = None) -> Report:
        """Check a whole text. `context` is the user's question, or any premise."""
        return self.check_many([as_text(text, "text")], as_context(context))[0]

    async def acheck(self, text: str, context: str | None = None) -> Report:
        """`check`, without blocking the event loop."""
        return await asyncio.to_thread(self.check, text, context)

    def check_many(self, texts: Iterable[str], context: Contexts = None) -> list[Report]:
        """Check texts in shared batches, under one context for all or one for each."""
        texts = as_texts(texts, "texts")
        sessions = [Session(self, each) for each in as_contexts(context, len(texts))]
        claims = [each.read(text, last=True) for each, text in zip(sessions, texts, strict=True)]
        assessments = iter(self.verifier.assess(list(chain(*claims)), scope=self.scope))
        reports = [
            session.conclude(islice(assessments, len(own)))
            for session, own in zip(sessions, claims, strict=True)
        ]
        for report in reports:
            if self.action == "raise" and not report.ok:
                raise ImplausibleError(report)
        return reports

    def stream(self, chunks: Iterable[str], context: str | None = None) -> Stream:
        """Yield the text of `chunks` sentence by sentence, each once it has been checked."""
        if not isinstance(chunks, Iterable):
            raise NotTextError(f"stream needs an iterable of strings, not {type(chunks).__name__}")
        return Stream(Session(self, context), chunks)

    def astream(self, chunks: AsyncIterable[str], context: str | None = None) -> AsyncStream:
        """`stream`, for an asynchronous source."""
        if not isinstance(chunks, AsyncIterable):
            raise NotTextError(
                f"astream needs an async iterable of strings, not {type(chunks).__name__}"
            )
        return AsyncStream(Session(self, context), chunks)
