"""A verifier that runs in this process."""

from collections.abc import Sequence
from functools import partial
from weakref import WeakValueDictionary

import torch

from veraguard.errors import ModelError
from veraguard.model.batching import Batcher, Tokens, is_out_of_memory
from veraguard.model.devices import choose_device
from veraguard.model.engines import Model, load_model
from veraguard.model.fast.t5 import FastT5
from veraguard.model.forking import ForkSafeLock
from veraguard.model.request import Request
from veraguard.model.source import CheckpointFiles
from veraguard.verifiers.claims import Assessment, Claim

TOKEN_BUDGETS = {"cpu": 512, "mps": 4096, "cuda": 16384}


class LocalBackend:
    def __init__(self, model: Model, device: torch.device) -> None:
        self._encoder = model.encoder
        self._score = Batcher(
            partial(_scores, model),
            TOKEN_BUDGETS[device.type],
            padded=not isinstance(model.logits, FastT5),
        )

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        encoded = [self._encoder.encode(*claim) for claim in claims]
        wanted = {index: ids for index, ids in enumerate(encoded) if ids is not None}
        found = [Assessment(reason="too_long")] * len(claims)
        for index, score in zip(wanted, self._score(list(wanted.values())), strict=True):
            found[index] = Assessment(score)
        return found


@torch.inference_mode()
def _scores(model: Model, batch: list[Tokens]) -> list[float]:
    logits = model.logits(batch).cpu().double()
    # An infinite logit is an overflow too, and must not pass for certainty.
    logits = logits.where(logits.isfinite(), torch.nan)
    return torch.sigmoid((logits + model.spec.bias) / model.spec.temperature).tolist()


_loaded: WeakValueDictionary[object, LocalBackend] = WeakValueDictionary()
_loading = ForkSafeLock()


def load_backend(request: Request) -> LocalBackend:
    """Load the requested model, or return the copy that an equal request is still using."""
    device = choose_device(request.device)
    with _loading:
        source = CheckpointFiles.find(request)
        key = (request, *(file.lstat().st_mtime_ns for file in sorted(source.folder.iterdir())))
        backend = _loaded.get(key)
        if backend is None:
            try:
                model = load_model(source, device, request.precision)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                raise ModelError(f"{request.model} does not fit in {device} memory") from error
            backend = _loaded[key] = LocalBackend(model, device)
        return backend
