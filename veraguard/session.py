"""The one path that every text takes: split, score, decide, reassemble."""

from __future__ import annotations

import asyncio
from collections import deque
from io import StringIO
from typing import TYPE_CHECKING

from veraguard.arguments import as_context, as_text, check_size
from veraguard.claims import Assessment, Claim
from veraguard.discourse import Discourse
from veraguard.errors import ImplausibleError
from veraguard.report import Report, Statement, Verdict
from veraguard.text import Assembler, Segment, Splitter

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable, Iterable, Iterator

    from veraguard.guard import Guard

# A stream that is handed many sentences at once still starts to answer early.
_STREAM_BATCH = 16


class Session:
    """The state of one text on its way through a guard.

    Adapters that are handed chunks, rather than an iterable, call `feed` or `afeed` with each and
    pass `last=True` at the end.
    """

    def __init__(
        self,
        guard: Guard,
        context: str | None = None,
        on_statement: Callable[[str, Statement], None] | None = None,
    ) -> None:
        """`on_statement` gets each statement once it is settled, after the text leading to it."""
        self._guard = guard
        self._on_statement = on_statement
        self._splitter = Splitter()
        self._discourse = Discourse(as_context(context))
        self._assembler = Assembler()
        self._waiting: deque[tuple[Segment, Claim | None]] = deque()
        self._source = StringIO(newline="")
        self._output = StringIO(newline="")
        self._ended = False
        self._settled_to = 0
        self.statements: list[Statement] = []

    @property
    def report(self) -> Report:
        """The report on everything settled so far. It never shows text that is still held."""
        return Report(
            source=self._source.getvalue()[: self._settled_to],
            text=self._output.getvalue(),
            action=self._guard.action,
            threshold=self._guard.threshold,
            statements=self.statements,
        )

    def feed(self, chunk: str, *, last: bool = False) -> Iterator[str]:
        """Take a chunk, and yield the text that it allows out."""
        for claims in _batches(self.read(chunk, last=last)):
            yield from self._release(self._assess(claims))

    async def afeed(self, chunk: str, *, last: bool = False) -> AsyncIterator[str]:
        """`feed`, with the model kept off the event loop."""
        for claims in _batches(self.read(chunk, last=last)):
            assessments = await asyncio.to_thread(self._assess, claims) if claims else []
            for piece in self._release(assessments):
                yield piece

    def read(self, chunk: str, *, last: bool = False) -> list[Claim]:
        """Split a chunk, and return the claims that it completes."""
        self._source.write(as_text(chunk, "text"))
        check_size(self._source.tell(), "text")
        segments = self._splitter.feed(chunk)
        if last:
            segments = [*segments, *self._splitter.close()]
            self._ended = True
        pairs = [(segment, self._discourse.claim(segment)) for segment in segments]
        self._waiting.extend(pairs)
        return [claim for _, claim in pairs if claim is not None]

    def conclude(self, assessments: Iterable[Assessment]) -> Report:
        """Settle a text that was read whole."""
        for _ in self._settle(assessments):
            pass
        return self.report

    def _assess(self, claims: list[Claim]) -> list[Assessment]:
        return self._guard.verifier.assess(claims, scope=self._guard.scope)

    def _release(self, assessments: Iterable[Assessment]) -> Iterator[str]:
        for piece, verdict in self._settle(assessments):
            if verdict == "implausible" and self._guard.action == "raise":
                raise ImplausibleError(self.report)
            if piece:
                yield piece

    def _settle(self, assessments: Iterable[Assessment]) -> Iterator[tuple[str, Verdict | None]]:
        """Decide waiting segments, in order, until one needs an assessment that is not here."""
        remaining = iter(assessments)
        while self._waiting:
            segment, claim = self._waiting[0]
            assessment = next(remaining, None) if claim else Assessment(reason=segment.reason)
            if assessment is None:
                return
            self._waiting.popleft()
            verdict = self._decide(segment, assessment)
            dropped = verdict == "implausible" and self._guard.action == "drop"
            yield self._write(self._assembler.add(segment, not dropped), segment.end), verdict
        if self._ended:
            yield self._write(self._assembler.close(self._splitter.tail), self._source.tell()), None

    def _decide(self, segment: Segment, assessment: Assessment) -> Verdict:
        verdict: Verdict = "unchecked"
        if assessment.score is not None:
            verdict = "implausible" if assessment.score < self._guard.threshold else "plausible"
        self.statements.append(
            Statement(
                text=segment.text,
                start=segment.start,
                end=segment.end,
                score=assessment.score,
                verdict=verdict,
                reason=assessment.reason,
            )
        )
        if self._on_statement:
            self._on_statement(segment.layout.gap, self.statements[-1])
        return verdict

    def _write(self, piece: str, settled_to: int) -> str:
        self._output.write(piece)
        self._settled_to = settled_to
        return piece


def _batches(claims: list[Claim]) -> list[list[Claim]]:
    """At least one batch, since segments without a claim are released too."""
    starts = range(0, max(len(claims), 1), _STREAM_BATCH)
    return [claims[start : start + _STREAM_BATCH] for start in starts]
