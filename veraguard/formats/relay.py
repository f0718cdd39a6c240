"""A relay guards one stream: it takes items one at a time, and gives back those that may go out."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, NamedTuple

from veraguard.formats.content import (
    Json,
    join_reports,
    passages_of,
    shifted,
    with_unread_audio,
)
from veraguard.formats.redaction import Redactor
from veraguard.pipeline.conversation import Context, as_conversation
from veraguard.pipeline.report import Report, Statement
from veraguard.pipeline.session import Session
from veraguard.pipeline.settings import Settings

Sink = Callable[[str], Iterable[Any] | None]

_TAIL = 24


class Passage:
    """One text of a stream."""

    def __init__(self, session: Session, offset: int) -> None:
        self.session = session
        self.offset = offset  # where it starts in its answer
        self.length = 0
        self.seen = 0  # how many of its statements the relay has taken note of
        self.final: Report | None = None

    @property
    def report(self) -> Report:
        return self.final or self.session.report


class Check(NamedTuple):
    """Text for a passage. `sink` gets each piece that is released, and returns items to send."""

    passage: Passage
    text: str
    last: bool = False
    sink: Sink | None = None


class Relay:
    """Give `feed` or `afeed` each item, and call `finish` or `afinish` if the source ends normally.

    No item is changed in place. If a check raises, what had already passed is yielded first.

    A subclass writes `_plan` once for sync and async alike: a generator of `Check`s and of items
    to send. Each check has run by the time the plan goes on.
    """

    def __init__(self, guard: Settings, context: Context = None) -> None:
        self.complete = False  # whether the source has marked the end of its answer
        self._guard, self._context = guard, as_conversation(context)
        self._answers: dict[int, list[Passage]] = {}
        self._unread_audio: set[int] = set()
        self._redactor = Redactor()
        self._tails: dict[Passage, str] = {}  # the last characters of each open passage
        self._flags: list[Statement] = []

    @property
    def reports(self) -> list[Report]:
        """A report for each answer, on what has been checked so far."""
        return list(self.indexed_reports.values())

    @property
    def indexed_reports(self) -> dict[int, Report]:
        """`reports`, by the index of the choice, or else counted from 0."""
        reports = {}
        for index in sorted(self._answers) or [0]:
            passages = self._answers.get(index) or [Passage(Session(self._guard), 0)]
            report = join_reports([passage.report for passage in passages])
            reports[index] = with_unread_audio(report) if index in self._unread_audio else report
        return reports

    def new_flags(self) -> list[Statement]:
        """The statements flagged since the last call, with their spans in their answer."""
        flags, self._flags = self._flags, []
        return flags

    def feed(self, item: Any) -> Iterator[Any]:
        return self._run(self._plan(item))

    def afeed(self, item: Any) -> AsyncIterator[Any]:
        return self._arun(self._plan(item))

    def finish(self) -> Iterator[Any]:
        return self._run(self._plan_end())

    def afinish(self) -> AsyncIterator[Any]:
        return self._arun(self._plan_end())

    def _plan(self, item: Any) -> Iterator[Any]:
        raise NotImplementedError

    def _plan_end(self) -> Iterator[Any]:
        raise NotImplementedError

    def _salvage(self) -> list[Any]:
        """Items for text that has passed but was not sent yet, when a check raises."""
        return []

    def _open(self, answer: int = 0) -> Passage:
        passages = self._answers.setdefault(answer, [])
        offset = passages[-1].offset + passages[-1].length if passages else 0
        passages.append(Passage(Session(self._guard, self._context), offset))
        return passages[-1]

    def _plan_whole(self, content: object, answer: int, reports: list[Report]) -> Iterator[Check]:
        """Check content that came all at once, and append the report on it to `reports`."""
        passages = []
        for text in passages_of(content):
            passages.append(self._open(answer))
            yield Check(passages[-1], text, last=True)
        reports.append(join_reports([passage.report for passage in passages]))

    def _clean(self, item: Json, *texts: str) -> Json:
        """A copy of an item without withheld text. `texts` is the answer text that it carried."""
        withholds = self._guard.action != "flag" and bool(self._tails or self._redactor)
        held = [*texts, *self._tails.values()] if withholds else []
        cleaned: Json = self._redactor.apply(item, tokens=withholds, held=held)
        return cleaned

    def _run(self, plan: Iterable[Any]) -> Iterator[Any]:
        for step in plan:
            if not isinstance(step, Check):
                yield step
                continue
            self._begin(step)
            try:
                for piece in step.passage.session.feed(step.text, last=step.last):
                    yield from self._release(step, piece)
            except Exception:
                self._note(step.passage)
                yield from self._salvage()
                raise
            self._end(step)

    async def _arun(self, plan: Iterable[Any]) -> AsyncIterator[Any]:
        for step in plan:
            if not isinstance(step, Check):
                yield step
                continue
            self._begin(step)
            try:
                async for piece in step.passage.session.afeed(step.text, last=step.last):
                    for item in self._release(step, piece):
                        yield item
            except Exception:
                self._note(step.passage)
                for item in self._salvage():
                    yield item
                raise
            self._end(step)

    def _begin(self, check: Check) -> None:
        check.passage.length += len(check.text)
        self._tails[check.passage] = (self._tails.get(check.passage, "") + check.text)[-_TAIL:]

    def _release(self, check: Check, piece: str) -> Iterable[Any]:
        self._note(check.passage)
        return (check.sink(piece) if check.sink else None) or ()

    def _end(self, check: Check) -> None:
        self._note(check.passage)
        if check.last:
            del self._tails[check.passage]
            check.passage.final = check.passage.session.report
            self._redactor.add_report(check.passage.final)

    def _note(self, passage: Passage) -> None:
        new = passage.session.statements[passage.seen :]
        passage.seen += len(new)
        self._redactor.add(new, self._guard.action)
        self._flags += [shifted(s, passage.offset) for s in new if s.verdict == "implausible"]
