"""Finds or starts a Ray cluster, and shares it out among the models."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

from veraguard.errors import InputError

_CORES_PER_WORKER = 4


class Plan(NamedTuple):
    """How many models there are, and what each one reserves."""

    workers: int
    cpus: int
    gpus: int


@contextmanager
def connect() -> Iterator[None]:
    """Join the cluster at RAY_ADDRESS, or start one on loopback that ends with the job."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # Despite its name, this is Ray's switch for staying on loopback, and is read on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    # Without a dashboard, Ray's API server has only the usage module to run, and that one queries
    # the clouds' metadata addresses even when statistics are off. No setting leaves it out.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    try:
        yield
    finally:
        ray.shutdown()


def plan_workers(nodes: list[dict[str, float]], device: str, workers: int | None) -> Plan:
    """Refuses a plan that does not fit, for which Ray would wait without end."""
    gpus = sum(int(node.get("GPU", 0)) for node in nodes)
    if device == "cuda" or (device == "auto" and gpus):
        if not gpus or (workers or 0) > gpus:
            raise InputError(f"each worker needs a GPU of its own, and the Ray cluster has {gpus}")
        return Plan(workers or gpus, cpus=0, gpus=1)
    cores = [int(node.get("CPU", 0)) for node in nodes]
    workers = workers or max(1, sum(each // _CORES_PER_WORKER for each in cores))
    for share in range(max(cores), 0, -1):
        if sum(each // share for each in cores) >= workers:
            return Plan(workers, cpus=share, gpus=0)
    raise InputError(f"each worker needs a core of its own, and the Ray cluster has {sum(cores)}")
