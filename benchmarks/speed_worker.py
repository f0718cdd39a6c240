"""Times one engine for `benchmarks.speed`: a job on standard input, figures on standard output."""

import json
import re
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.engines import ENGINES, REFERENCE, Score
from veraguard import Guard, Verifier
from veraguard.verifiers.claims import Assessment

_MAX_SINGLES = 40
_MIN_SAMPLE = 3


def single_latencies(score: Score, statements: Sequence[str], seconds: float) -> tuple[list, list]:
    scores, times = [], []
    for statement in statements[:_MAX_SINGLES]:
        started = time.perf_counter()
        scores += score([statement])
        times.append(time.perf_counter() - started)
        if sum(times) > seconds and len(times) >= _MIN_SAMPLE:
            break
    return scores, times


def stream_delay(score: Score, statements: Sequence[str]) -> float:
    """The median wait from the word that completes a sentence to that sentence's release."""
    backend = SimpleNamespace(
        assess=lambda claims: list(map(Assessment, score([each.text for each in claims])))
    )
    sent = 0.0

    def words() -> Iterator[str]:
        nonlocal sent
        for word in re.findall(r"\S+\s*", "\n\n".join(statements)):
            sent = time.perf_counter()
            yield word

    stream = Guard(Verifier(lambda: backend, "timed")).stream(words())
    return float(np.median([time.perf_counter() - sent for _ in stream]))


def peak_gigabytes() -> float:
    """From Linux's own count, since `getrusage` inherits the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9


def timed(score: Score, statements: list[str]) -> tuple[list[float], float]:
    started = time.perf_counter()
    return score(statements), time.perf_counter() - started


def measure(job: dict) -> dict:
    statements, seconds = job["statements"], job["seconds"]
    score = ENGINES[job["engine"]](job["model"], job["device"], Path(job["converted"]))
    score(statements[-1:])
    start_seconds = time.time() - job["started"]
    alone, times = single_latencies(score, statements, seconds / 6)
    # The reference scores everything, since the others are compared with it.
    count = len(statements)
    if job["engine"] != REFERENCE:
        count = max(len(times), int(seconds / np.median(times)))
    scores, bulk_seconds = timed(score, statements[:count])
    return {
        "scores": scores,
        "count": len(scores),
        "statements_a_second": len(scores) / bulk_seconds,
        "singles": len(times),
        "median_ms": 1000 * np.median(times),
        "p95_ms": 1000 * np.percentile(times, 95),
        "stream_delay_ms": 1000 * stream_delay(score, statements[: max(3, len(times) // 3)]),
        "start_seconds": start_seconds,
        "peak_gb": peak_gigabytes(),
        "batch_dependence": max(abs(one - two) for one, two in zip(alone, scores, strict=False)),
    }


if __name__ == "__main__":
    print(json.dumps(measure(json.load(sys.stdin))))
