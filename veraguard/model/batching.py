"""Runs token sequences through a model in well-filled batches, for any number of threads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import torch

from veraguard.errors import ModelError
from veraguard.model.forking import CUDA_AFTER_FORK, ForkSafeLock, reset_after_fork
from veraguard.model.worker import Worker

Result = TypeVar("Result")
Tokens = Sequence[int]


def by_length(
    sequences: Sequence[Tokens], token_budget: int, *, padded: bool = True
) -> Iterator[list[int]]:
    """Indices in batches of similar length, each within the budget, with any padding counted."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(sequences)), key=lambda each: len(sequences[each])):
        length = len(sequences[index])
        tokens = (len(batch) + 1) * length if padded else tokens + length
        if batch and tokens > token_budget:
            yield batch
            batch, tokens = [], length
        batch.append(index)
    if batch:
        yield batch


def pad(batch: Sequence[Tokens]) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids padded on the right, and their attention mask."""
    lengths = torch.tensor([len(ids) for ids in batch])
    width = int(lengths.max())
    input_ids = torch.tensor([[*ids, *[0] * (width - len(ids))] for ids in batch])
    return input_ids, (torch.arange(width) < lengths[:, None]).long()


@dataclass(eq=False)
class _Job(Generic[Result]):
    sequences: list[Tokens]
    results: list[Result] | None = None


class Batcher(Generic[Result]):
    """Calls `run` on batches within a token budget, and returns results in the caller's order.

    One batch runs at a time, and it includes the sequences of other threads that are waiting.
    """

    def __init__(
        self, run: Callable[[list[Tokens]], list[Result]], token_budget: int, *, padded: bool = True
    ) -> None:
        self._run = run
        self._by_length = partial(by_length, padded=padded)
        self._token_budget = token_budget
        self._waiting: list[_Job[Result]] = []
        self._running = ForkSafeLock()
        self._worker = Worker()
        reset_after_fork(self)

    def reset(self) -> None:
        """In a forked child, the callers that were waiting no longer exist."""
        self._waiting.clear()

    def __call__(self, sequences: Sequence[Tokens]) -> list[Result]:
        results: dict[int, Result] = {}
        for batch in self._by_length(sequences, self._token_budget):
            results.update(zip(batch, self._submit([sequences[i] for i in batch]), strict=True))
        return [results[index] for index in range(len(sequences))]

    def _submit(self, sequences: list[Tokens]) -> list[Result]:
        job = _Job[Result](sequences)
        self._waiting.append(job)
        try:
            while job.results is None:
                with self._running:
                    if job.results is None:
                        self._worker.run(self._run_oldest_jobs)
            return job.results
        finally:
            self._waiting.remove(job)

    def _run_oldest_jobs(self) -> None:
        jobs: list[_Job[Result]] = []
        tokens = 0
        for job in self._waiting.copy():
            if job.results is None:
                tokens += sum(map(len, job.sequences))
                if jobs and tokens > self._token_budget:
                    break
                jobs.append(job)
        results = iter(self._run_sorted([ids for job in jobs for ids in job.sequences]))
        for job in jobs:
            job.results = [next(results) for _ in job.sequences]

    def _run_sorted(self, sequences: list[Tokens]) -> list[Result]:
        """Run the sequences in batches. Running out of memory halves the budget from then on."""
        results: dict[int, Result] = {}
        while len(results) < len(sequences):
            left = [index for index in range(len(sequences)) if index not in results]
            picked = next(self._by_length([sequences[index] for index in left], self._token_budget))
            batch = [sequences[left[each]] for each in picked]
            try:
                results.update(zip((left[each] for each in picked), self._run(batch), strict=True))
            except (RuntimeError, MemoryError) as error:
                if "re-initialize CUDA in forked" in str(error):
                    raise ModelError(CUDA_AFTER_FORK) from error
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise ModelError(
                        "out of memory on a single statement; use a smaller model or another device"
                    ) from error
                self._token_budget = sum(map(len, batch)) // 2
        return [results[index] for index in range(len(sequences))]


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an error type for this; the CPU and MPS allocators say it in words."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )
