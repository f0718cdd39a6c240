"""Prometheus metrics. No label comes from a request, so the number of series is fixed."""

from collections.abc import Iterable
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from veraguard.pipeline.report import Verdict

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "veraguard_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "veraguard_request_seconds",
            "Time to the end of the response.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.in_flight = Gauge(
            "veraguard_requests_in_flight", "Requests running or waiting.", registry=registry
        )
        self.statements = Counter(
            "veraguard_statements",
            "Statements, by verdict.",
            ["verdict"],
            registry=registry,
        )
        self.broken_streams = Counter(
            "veraguard_broken_streams",
            "Streams that ended in an error after status 200.",
            registry=registry,
        )
        self.ready = Gauge("veraguard_ready", "1 once the model is loaded.", registry=registry)
        for verdict in get_args(Verdict):
            self.statements.labels(verdict)  # A series that starts at 0 has a rate from the start.

    def count(self, verdicts: Iterable[Verdict]) -> None:
        """Add statements to the counts, given the verdict of each."""
        for verdict in verdicts:
            self.statements.labels(verdict).inc()
