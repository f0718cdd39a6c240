"""The guard at work: loaded once, and run on threads so that the event loop stays free."""

import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from copy import copy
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

Item = TypeVar("Item")
Result = TypeVar("Result")

_FIRST_SLICE = 32
_SLICE_SECONDS = 1
_WARM_UP = "Water is wet."


class Service:
    """Each request gets a thread, and the verifier merges the batches of concurrent threads."""

    def __init__(self, guard: Guard, threads: int, metrics: Metrics) -> None:
        self.metrics = metrics
        self.failure: ModelError | None = None
        self._given = guard
        self._threads = anyio.CapacityLimiter(threads)
        self._settled = threading.Event()
        self._starting = threading.Lock()
        self.verifier = self._for_requests(guard.verifier)
        self._second_opinion = guard.second_opinion and self._for_requests(guard.second_opinion)

    def start_loading(self) -> None:
        if self._starting.acquire(blocking=False):
            # A daemon, so that Ctrl-C need not wait for a download.
            threading.Thread(target=self._load, name="veraguard-load", daemon=True).start()

    def _load(self) -> None:
        loading = self._given.verifier
        try:
            loading.assess([Claim(_WARM_UP)])
            if self._given.scope:
                loading.read([_WARM_UP])
            if self._given.second_opinion:
                loading = self._given.second_opinion
                loading.assess([Claim(_WARM_UP)])
            # The first look at `calibrated` may ask the hub, which no request should wait for.
            caveat = "" if self.verifier.calibrated else "; its scores are not calibrated"
            self.metrics.ready.set(1)
            log.info("%s is ready%s", self.verifier.name, caveat)
        except Exception as error:
            self.failure = ModelError(f"cannot load {loading.name}: {summarise(error)}")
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
        guard = copy(self._given)
        guard.verifier, guard.second_opinion = self.verifier, self._second_opinion
        guard.action = action or guard.action
        guard.threshold = guard.threshold if threshold is None else threshold
        guard.scope = guard.scope if scope is None else scope
        return guard

    async def run(self, work: Callable[[], Result]) -> Result:
        """A cancelled call waits for its thread, so the queue's bound holds when clients leave."""
        return await anyio.to_thread.run_sync(work, limiter=self._threads)

    async def iterate(self, items: Iterator[Result]) -> AsyncIterator[Result]:
        while (item := await self.run(lambda: next(items, None))) is not None:
            yield item

    def _for_requests(self, verifier: Verifier) -> Verifier:
        backend = _RequestBackend(verifier, self._wait_until_loaded)
        return Verifier(
            lambda: backend,
            verifier.name,
            reader=backend.read,
            calibrated=lambda: verifier.calibrated,
        )

    def _wait_until_loaded(self) -> None:
        self.start_loading()  # An app that is mounted inside another is never told of startup.
        while not self._settled.wait(0.05):
            anyio.from_thread.check_cancelled()
        if self.failure:
            raise ModelError(str(self.failure))


class _RequestBackend:
    """Calls a verifier for a request: after the server has loaded, and until the client leaves."""

    def __init__(self, verifier: Verifier, wait_until_loaded: Callable[[], None]) -> None:
        self._verifier = verifier
        self._wait_until_loaded = wait_until_loaded

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        self._wait_until_loaded()
        return _in_slices(lambda some: list(self._verifier.read(some).values()), sentences)

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        self._wait_until_loaded()
        by_length = sorted(claims, key=lambda claim: len(claim.text))
        found = dict(zip(by_length, _in_slices(self._verifier.assess, by_length), strict=True))
        return [found[claim] for claim in claims]


def _in_slices(
    work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
) -> list[Result]:
    """Works in slices of about a second, and stops between them if the client has left."""
    results: list[Result] = []
    done, size = 0, _FIRST_SLICE
    while done < len(items):
        anyio.from_thread.check_cancelled()
        start = time.monotonic()
        results += work(items[done : done + size])
        done += size
        size *= 2 if time.monotonic() - start < _SLICE_SECONDS else 1
    return results
