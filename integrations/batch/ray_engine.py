"""The checking step on Ray Data. The input, the progress file and the output stay on this machine.

A row of the data set is a whole chunk, as JSON, so that each model sees the batches that it would
see without Ray.
"""

import json
import logging
from collections.abc import Generator, Iterator
from typing import Any

from veraguard.errors import InputError, ModelError, VeraguardError
from veraguard.integrations.batch.checking import Chunks, Item, Result, check_chunk
from veraguard.integrations.batch.ray_cluster import connect, plan_workers
from veraguard.integrations.batch.settings import Settings

# How far the reader may run ahead of the models.
_BUFFER_BYTES = 128 << 20


def check_on_ray(
    chunks: Chunks, settings: Settings, *, workers: int | None
) -> Generator[list[Result], None, None]:
    if settings.device.startswith("cuda:"):
        raise InputError("Ray gives each worker its GPU, so use --device cuda with --ray")
    with connect():
        import ray
        import ray.data

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        plan = plan_workers(nodes, settings.device, workers)
        _configure(ray.data.DataContext.get_current())
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}

        def read(_: object) -> Iterator[dict[str, Any]]:
            for chunk in chunks():
                yield {"chunk": [json.dumps(chunk)]}

        answers = (
            ray.data.from_items([0])
            .map_batches(read, batch_size=1, num_cpus=0, label_selector=here)
            .map_batches(
                _Worker,
                fn_constructor_args=[settings.anchored()],
                batch_size=1,
                compute=ray.data.ActorPoolStrategy(size=plan.workers),
                num_cpus=plan.cpus,
                num_gpus=plan.gpus,
            )
        )
        for row in answers.iter_rows():
            answer = json.loads(row["answer"])
            if isinstance(answer, str):
                raise ModelError(f"on a Ray worker: {answer}")
            yield answer


def _configure(context: Any) -> None:
    options = context.execution_options
    options.preserve_order = True
    options.resource_limits = options.resource_limits.copy(object_store_memory=_BUFFER_BYTES)
    # One chunk a block: larger blocks would leave workers idle and progress unsaved.
    context.target_max_block_size = 1
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)


class _Worker:
    """Loads one model, and keeps it for the whole job."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._guard: Any = None

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"answer": [json.dumps(self._answer(chunk)) for chunk in batch["chunk"]]}

    def _answer(self, chunk: str) -> list[Result] | str:
        """A failure travels as its message, which Ray would bury in tracebacks."""
        try:
            self._guard = self._guard or self._settings.guard()
            return check_chunk(self._guard, [Item(*item) for item in json.loads(chunk)])
        except VeraguardError as error:
            return str(error)
