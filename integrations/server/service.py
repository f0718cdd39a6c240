"""The guard at work: loaded once, and run on threads so that the event loop stays free."""

import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import TypeVar

import anyio
from starlette.exceptions import HTTPException

from veraguard.errors import ModelError, summarise
from veraguard.formats.guard import Guard
from veraguard.integrations.server.metrics import Metrics
from veraguard.integrations.server.responses import log
from veraguard.pipeline.report import Action
from veraguard.verifiers.claims import Assessment, Claim, Reading
from veraguard.verifiers.verifier import Verifier

Result = TypeVar("Result")

_FIRST_SLICE = 32
_SLICE_SECONDS = 1


class Service:
    """Each request gets a thread, and the verifier merges the batches of concurrent threads."""

    def __init__(self, guard: Guard, threads: int, metrics: Metrics) -> None:
        self.metrics = metrics
        self.failure: ModelError | None = None
        self._given = guard
        self._threads = anyio.CapacityLimiter(threads)
        self._settled = threading.Event()
        self._starting = threading.Lock()
        self.verifier = Verifier(lambda: self, guard.verifier.name, reader=self.read)

    def start_loading(self) -> None:
        if self._starting.acquire(blocking=False):
            # A daemon, so that Ctrl-C need not wait for a download.
            threading.Thread(target=self._load, name="veraguard-load", daemon=True).start()

    def _load(self) -> None:
        try:
            self._given.verifier.assess([Claim("Water is wet.")])
            if self._given.scope:
                self._given.verifier.read(["Water is wet."])
            self.metrics.ready.set(1)
            log.info("%s is ready", self.verifier.name)
        except Exception as error:
            self.failure = ModelError(f"cannot load {self.verifier.name}: {summarise(error)}")
            self.failure.__cause__ = error
        finally:
            self._settled.set()

    def check_ready(self) -> None:
        self.start_loading()
        if self.failure or not self._settled.is_set():
            state = "failed to load" if self.failure else "is loading"
            raise HTTPException(503, f"the model {state}")

    def guard(
        self,
        action: Action | None = None,
        threshold: float | None = None,
        scope: bool | None = None,
    ) -> Guard:
        """A guard to use inside `run`, with the server's settings where none are given."""
        given = self._given
        return Guard(
            self.verifier,
            action or given.action,
            given.threshold if threshold is None else threshold,
            scope=given.scope if scope is None else scope,
        )

    async def run(self, work: Callable[[], Result]) -> Result:
        """A cancelled call waits for its thread, so the queue's bound holds when clients leave."""
        return await anyio.to_thread.run_sync(work, limiter=self._threads)

    async def iterate(self, items: Iterator[Result]) -> AsyncIterator[Result]:
        while (item := await self.run(lambda: next(items, None))) is not None:
            yield item

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        return list(self._given.verifier.read(sentences).values())

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        """Works in slices of about a second, and stops between them if the client has left."""
        self.start_loading()  # An app that is mounted inside another is never told of startup.
        while not self._settled.wait(0.05):
            anyio.from_thread.check_cancelled()
        if self.failure:
            raise ModelError(str(self.failure))
        order = sorted(range(len(claims)), key=lambda index: len(claims[index].text))
        found: dict[int, Assessment] = {}
        size = _FIRST_SLICE
        while picked := order[len(found) : len(found) + size]:
            anyio.from_thread.check_cancelled()
            start = time.monotonic()
            results = self._given.verifier.assess([claims[i] for i in picked])
            found.update(zip(picked, results, strict=True))
            self._count(results)
            size *= 2 if time.monotonic() - start < _SLICE_SECONDS else 1
        return [found[index] for index in range(len(claims))]

    def _count(self, results: list[Assessment]) -> None:
        scores = [each.score for each in results if each.score is not None]
        low = sum(score < self._given.threshold for score in scores)
        self.metrics.statements.labels("implausible").inc(low)
        self.metrics.statements.labels("plausible").inc(len(scores) - low)
        self.metrics.statements.labels("unchecked").inc(len(results) - len(scores))
