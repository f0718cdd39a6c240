"""The fast path on a GPU, where launching kernels costs more than a little padding."""

import logging
from typing import NamedTuple

import torch
from torch import Tensor

from veraguard.errors import summarise
from veraguard.model.batching import Tokens
from veraguard.model.fast.t5 import FastT5, Run

# Fused attention wants its bias in multiples of 8; 16 also keeps the number of graphs small.
_LENGTH_STEP = 16
# Past this many tokens the GPU is busy enough to hide the launches.
_MAX_GRAPH_TOKENS = 2048
_WARM_UP_RUNS = 2

logger = logging.getLogger("veraguard")


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    ids: Tensor
    logits: Tensor


class BucketedT5:
    """Pads each batch to one of a few shapes, and replays a CUDA graph for the small ones.

    If capturing a graph fails, it logs a warning and runs without new graphs from then on.
    """

    def __init__(self, engine: FastT5) -> None:
        self._engine = engine
        self.captures = engine.device.type == "cuda"
        self._graphs: dict[tuple[int, int], _Graph] = {}

    def __call__(self, batch: list[Tokens]) -> Tensor:
        longest = max(map(len, batch))
        length = min(longest + -longest % _LENGTH_STEP, self._engine.max_tokens)
        count = 1 << (len(batch) - 1).bit_length()
        is_small = count * length <= _MAX_GRAPH_TOKENS
        rows = [*batch, *[batch[0]] * (count - len(batch))] if is_small else batch
        ids = torch.tensor([[*row, *[-1] * (length - len(row))] for row in rows])
        if is_small and self.captures and (count, length) not in self._graphs:
            try:
                with torch.cuda.device(self._engine.device):
                    self._graphs[count, length] = self._capture(ids.to(self._engine.device))
            except Exception as error:  # drivers, kernels and torch each fail in their own way
                self.captures = False
                logger.warning(
                    "cannot capture a CUDA graph, so small batches are slower: %s", summarise(error)
                )
        if not is_small or (count, length) not in self._graphs:
            return self._forward(ids.to(self._engine.device))[: len(batch)]
        graph, graph_ids, logits = self._graphs[count, length]
        with torch.cuda.device(self._engine.device):
            graph_ids.copy_(ids)
            graph.replay()
            return logits[: len(batch)].cpu()

    def _forward(self, ids: Tensor) -> Tensor:
        """Logits for a [sequences, length] batch of ids that is padded with -1."""
        count, length = ids.shape
        is_padding = ids < 0
        padding = torch.zeros_like(ids, dtype=self._engine.dtype).masked_fill(
            is_padding, -torch.inf
        )
        row_ends = torch.arange(1, count + 1, device=ids.device) * length - 1
        run = Run(count, length, padding[:, None, None])
        return self._engine.forward(ids.clamp_min(0).flatten(), [run], row_ends - is_padding.sum(1))

    def _capture(self, ids: Tensor) -> _Graph:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_RUNS):
                self._forward(ids)
        torch.cuda.current_stream().wait_stream(stream)
        # Graphs can share memory because one runs at a time and its result is copied out at once.
        pool = next(iter(self._graphs.values())).graph.pool() if self._graphs else None
        graph = torch.cuda.CUDAGraph()
        capture = torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local")
        # A failed capture does not give the thread its own stream back, so the outer block does.
        with torch.cuda.stream(stream), capture:
            logits = self._forward(ids)
        return _Graph(graph, ids, logits)
