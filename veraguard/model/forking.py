"""Keeps a loaded model usable in a forked child, which inherits none of its parent's threads."""

import ctypes
import os
import sys
import threading
from typing import Protocol
from weakref import WeakSet

CUDA_AFTER_FORK = (
    "CUDA cannot be used in a process that was forked after its parent used it. Start workers "
    "with the 'spawn' method, or make the first check after the fork (no gunicorn --preload), "
    "or load the model with device='cpu'"
)
_OMP_PAUSE_SOFT = 1


class Resettable(Protocol):
    def reset(self) -> None:
        """Forget whatever other threads were doing."""


_to_reset: WeakSet[Resettable] = WeakSet()


def reset_after_fork(owner: Resettable) -> None:
    """Have every forked child call `owner.reset()`."""
    _to_reset.add(owner)


class ForkSafeLock:
    """A lock for `with` that is free in a forked child, whichever thread held it in the parent."""

    def __init__(self) -> None:
        self.reset()
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        if self._lock.locked():  # It is not in a child that was forked inside the block.
            self._lock.release()


def _end_openmp_threads() -> None:
    """GNU OpenMP would wait in the child for the parent's threads. It starts new ones on demand."""
    if library := getattr(sys.modules.get("torch._C"), "__file__", None):
        if pause := getattr(ctypes.CDLL(library), "omp_pause_resource_all", None):
            pause(_OMP_PAUSE_SOFT)
        else:
            _to_reset.add(_ONE_THREAD)


class _OneThread:
    """An OpenMP too old to end its threads is safe in the child only if it uses none."""

    def reset(self) -> None:
        sys.modules["torch"].set_num_threads(1)


_ONE_THREAD = _OneThread()


def _reset_all() -> None:
    for owner in list(_to_reset):
        owner.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_openmp_threads, after_in_child=_reset_all)
