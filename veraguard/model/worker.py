"""One thread that runs a model on behalf of all the others.

Torch keeps a thread pool, kernel caches and freed memory for each thread that calls it, so a
server's memory would otherwise grow with its number of threads.
"""

import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")
_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Worker:
    """Unlike a `ThreadPoolExecutor`, it works after a fork and after the main thread has ended."""

    def __init__(self) -> None:
        self._inboxes: dict[int, _Inbox] = {}  # by process id

    def run(self, work: Callable[[], Result]) -> Result:
        """For one caller at a time. The main thread does its own work, so Ctrl-C can stop it."""
        if threading.current_thread() is threading.main_thread():
            return work()
        if os.getpid() not in self._inboxes:
            inbox = self._inboxes[os.getpid()] = _Inbox()
            threading.Thread(target=_serve, args=[inbox], name="veraguard", daemon=True).start()
            weakref.finalize(self, inbox.put, None).atexit = False
        outcome = Future[Result]()
        self._inboxes[os.getpid()].put((work, outcome))
        return outcome.result()


def _serve(inbox: _Inbox) -> None:
    while order := inbox.get():
        _fulfil(*order)
        del order  # An idle thread must not keep the model alive.


def _fulfil(work: Callable[[], Result], outcome: Future[Result]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)
