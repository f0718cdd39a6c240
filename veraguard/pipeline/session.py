"""Takes one text through the pipeline: split, judge, wait for denials, drop, reassemble."""

import asyncio
import re
from bisect import bisect_left
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice

from veraguard.arguments import as_text, check_size
from veraguard.errors import ImplausibleError
from veraguard.pipeline.conversation import Context, Conversation, as_conversation
from veraguard.pipeline.denials import Denials, Judged
from veraguard.pipeline.discourse import Discourse
from veraguard.pipeline.drops import Drops
from veraguard.pipeline.judging import judge
from veraguard.pipeline.report import Report, Statement, Verdict
from veraguard.pipeline.settings import Settings
from veraguard.text import Assembler, Segment, Splitter
from veraguard.text.segment import Layout
from veraguard.verifiers.claims import Assessment

# A stream that is handed many sentences at once still starts to answer early.
_STREAM_BATCH = 16
# Punctuation, keys and fences: what holds the sentences of JSON or a table together.
_SYNTAX = re.compile(r'(?:"[^"]*+"\s*+:|(?:```|~~~)\w*+|[\s{}\[\],|"])*+')


class Session:
    """The state of one text on its way through a guard.

    Adapters that are handed chunks, rather than an iterable, call `feed` or `afeed` with each and
    pass `last=True` at the end.
    """

    def __init__(
        self,
        guard: Settings,
        context: Context = None,
        on_statement: Callable[[str, Statement], None] | None = None,
    ) -> None:
        """`on_statement` gets each statement once it is settled, after the text leading to it."""
        self._guard = guard
        self._on_statement = on_statement
        self._splitter = Splitter(guard.reasoning_tags, guard.starts_in_reasoning)
        self._discourse = Discourse(as_conversation(context), scope=guard.scope)
        self._denials = Denials(guard.threshold)
        self._drops = Drops()
        self._assembler = Assembler()
        self._waiting: deque[Segment] = deque()
        self._unannounced: list[Layout] = []
        self._labels_seen = 0
        self._segments_seen = 0
        self._syntax = ""  # the source since the last statement, if it was only syntax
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
            calibrated=self._guard.verifier.calibrated,
            statements=self.statements,
        )

    def feed(self, chunk: str, *, last: bool = False, whole: bool = False) -> Iterator[str]:
        """Take a chunk, and yield the text that it allows out.

        `whole` says that the chunk is the entire text, to be read as `Guard.check` reads it.
        """
        for segments in _batches(self._split(chunk, last=last or whole, is_whole=whole)):
            yield from self._release(self._judge(segments))

    async def afeed(self, chunk: str, *, last: bool = False) -> AsyncIterator[str]:
        """`feed`, with the model kept off the event loop."""
        for segments in _batches(self._split(chunk, last=last)):
            assessments = await asyncio.to_thread(self._judge, segments) if segments else []
            for piece in self._release(assessments):
                yield piece

    def take(self, chunk: str, *, last: bool = False) -> None:
        """Check a chunk for the report alone. Under "raise", raising is left to the caller.

        A first chunk that is also the last is read as a whole text, as `Guard.check` reads it.
        """
        is_whole = last and not self._source.tell()
        self._conclude(self._judge(self._split(chunk, last=last, is_whole=is_whole)))

    def _split(self, chunk: str, *, last: bool, is_whole: bool = False) -> list[Segment]:
        self._source.write(as_text(chunk, "text"))
        check_size(self._source.tell(), "text")
        segments = self._splitter.whole(chunk) if is_whole else self._splitter.feed(chunk)
        if last:
            segments = [*segments, *self._splitter.close()]
            self._ended = True
        self._waiting.extend(segments)
        return segments

    def _conclude(self, assessments: Iterable[Assessment]) -> None:
        for _ in self._settle(assessments):
            pass

    def _judge(self, segments: list[Segment]) -> list[Assessment]:
        return judge(self._guard, [(self._discourse, segment) for segment in segments])

    def _release(self, assessments: Iterable[Assessment]) -> Iterator[str]:
        for piece, verdict in self._settle(assessments):
            if verdict == "implausible" and self._guard.action == "raise":
                raise ImplausibleError(self.report)
            if piece:
                yield piece

    def _settle(self, assessments: Iterable[Assessment]) -> Iterator[tuple[str, Verdict | None]]:
        """Decide the waiting segments that these assessments belong to."""
        for assessment in assessments:
            for judged in self._denials.add(self._waiting.popleft(), assessment):
                yield self._decide(judged)
        if self._ended and not self._waiting:
            for judged in self._denials.release():
                yield self._decide(judged)
            piece = self._write(self._assembler.close(self._splitter.tail), self._source.tell())
            self._announce()
            yield piece, None

    def _decide(self, judged: Judged) -> tuple[str, Verdict | None]:
        """Record a segment's statement, and return the text that it lets out and its verdict."""
        segment, statement = judged.segment, self._as_statement(judged)
        if judged.index < self._segments_seen:  # It was out already when the writer denied it.
            index = self._index_of(segment)
            cause = self.statements[index].dropped_because
            self.statements[index] = statement.dropped_for(cause) if cause else statement
            return "", None
        self._segments_seen += 1
        cause = None
        if self._guard.action == "drop":
            cause = self._drops.cause(segment, flagged=statement.verdict == "implausible")
        piece = self._write(self._assembler.add(segment, cause is None), segment.end)
        if segment.reason in ("code", "table") and _SYNTAX.fullmatch(segment.text):
            self._syntax += segment.layout.gap + segment.text  # Like a bullet, it states nothing.
            return piece, None
        self.statements.append(statement.dropped_for(cause) if cause else statement)
        layout = segment.layout._replace(gap=self._syntax + segment.layout.gap)
        self._unannounced.append(layout)
        self._syntax = ""
        # Whether a label stays is known only once something after it does.
        label_waits = self._guard.action == "drop" and self._unannounced[0].is_label
        if not label_waits or not (cause or segment.layout.is_label):
            self._announce()
        return piece, statement.verdict

    def _as_statement(self, judged: Judged) -> Statement:
        segment, assessment = judged.segment, judged.assessment
        verdict: Verdict = "unchecked"
        decided_by = None
        if assessment.score is not None:
            verdict = "implausible" if assessment.score < self._guard.threshold else "plausible"
            decided_by = assessment.decided_by or self._guard.verifier.name
        return Statement(
            text=segment.text,
            start=segment.start,
            end=segment.end,
            score=assessment.score,
            verdict=verdict,
            reason=assessment.reason,
            decided_by=decided_by,
            explanation=assessment.explanation,
        )

    def _announce(self) -> None:
        """Mark the labels that the assembler left out, and pass the new statements on."""
        for label in self._assembler.dropped_labels[self._labels_seen :]:
            index = self._index_of(label)
            if not self.statements[index].dropped:
                self.statements[index] = self.statements[index].dropped_for("introduces_dropped")
        self._labels_seen = len(self._assembler.dropped_labels)
        layouts, self._unannounced = self._unannounced, []
        if self._on_statement:
            for index, layout in enumerate(layouts, len(self.statements) - len(layouts)):
                self._on_statement(layout.gap, self.statements[index])

    def _index_of(self, segment: Segment) -> int:
        return bisect_left(self.statements, segment.start, key=lambda each: each.start)

    def _write(self, piece: str, settled_to: int) -> str:
        self._output.write(piece)
        self._settled_to = settled_to
        return piece


def check_whole(
    guard: Settings, texts: Sequence[str], conversations: Sequence[Conversation]
) -> list[Report]:
    """Check texts in shared batches. Under "raise", raising is left to the caller."""
    sessions = [Session(guard, each) for each in conversations]
    split = [
        each._split(text, last=True, is_whole=True)
        for each, text in zip(sessions, texts, strict=True)
    ]
    pairs = list(zip(sessions, split, strict=True))
    work = [(session._discourse, segment) for session, own in pairs for segment in own]
    assessments = iter(judge(guard, work))
    for session, own in pairs:
        session._conclude(islice(assessments, len(own)))
    return [session.report for session in sessions]


def _batches(segments: list[Segment]) -> list[list[Segment]]:
    """At least one batch, since the end of a text is released even without a segment."""
    starts = range(0, max(len(segments), 1), _STREAM_BATCH)
    return [segments[start : start + _STREAM_BATCH] for start in starts]
