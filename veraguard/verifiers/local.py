"""A verifier that runs in this process."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import torch

from veraguard.errors import ModelError
from veraguard.model.batching import Batcher, Tokens, is_out_of_memory
from veraguard.model.devices import choose_device
from veraguard.model.engines import Encodes, Logits, Model, load_model
from veraguard.model.fast.t5 import FastT5
from veraguard.model.forking import ForkSafeLock
from veraguard.model.request import Request
from veraguard.model.review.reviewer import Reviewer
from veraguard.model.review.spec import find_review
from veraguard.model.source import CheckpointFiles
from veraguard.verifiers.claims import Assessment, Claim
from veraguard.verifiers.scale import Scale

TOKEN_BUDGETS = {"cpu": 512, "mps": 4096, "cuda": 16384}
# A reviewer is wider, and on a CPU larger buffers would be mapped afresh for every product.
REVIEW_BUDGETS = {"cpu": 256, "mps": 1024, "cuda": 4096}


class LocalBackend:
    def __init__(
        self, model: Model, device: torch.device, reviewer: Reviewer | None = None
    ) -> None:
        budget = TOKEN_BUDGETS[device.type]
        self._scale = Scale(model.spec.temperature, model.spec.bias)
        self._first = _Pass(
            model.encoder, model.logits, budget, padded=not isinstance(model.logits, FastT5)
        )
        self._review = reviewer and (
            reviewer.spec,
            _Pass(reviewer.prompt, reviewer.logits, REVIEW_BUDGETS[device.type], padded=False),
        )

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        logits = self._first(dict(enumerate(claims)))
        if self._review:
            spec, review = self._review
            doubted = {index: claims[index] for index, z in logits.items() if z < spec.below}
            for index, own in review(doubted).items():
                logits[index] = spec.first_weight * logits[index] + own
        return [
            Assessment(self._scale.of_logit(logits[index]))
            if index in logits
            else Assessment(reason="too_long")
            for index in range(len(claims))
        ]


class _Pass:
    """One model's logits for numbered claims, less those that are too long for it."""

    def __init__(self, encoder: Encodes, logits: Logits, budget: int, *, padded: bool) -> None:
        self._encoder = encoder
        self._run = Batcher(partial(_finite, logits), budget, padded=padded)

    def __call__(self, claims: Mapping[int, Claim]) -> dict[int, float]:
        encoded = {index: self._encoder.encode(*claim) for index, claim in claims.items()}
        wanted = {index: ids for index, ids in encoded.items() if ids is not None}
        return dict(zip(wanted, self._run(list(wanted.values())), strict=True))


@torch.inference_mode()
def _finite(logits: Logits, batch: list[Tokens]) -> list[float]:
    found = logits(batch).cpu().double()
    # An infinite logit is an overflow too, and must not pass for certainty.
    return found.where(found.isfinite(), torch.nan).tolist()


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
                reviewer = _load_reviewer(request, source.folder, device)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                raise ModelError(f"{request.model} does not fit in {device} memory") from error
            backend = _loaded[key] = LocalBackend(model, device, reviewer)
        return backend


def _load_reviewer(request: Request, folder: Path, device: torch.device) -> Reviewer | None:
    spec = find_review(folder, request)
    if spec is None:
        return None
    try:
        return Reviewer(folder, spec, device, request.precision)
    except ModelError as error:
        if request.model != "builtin":
            raise
        raise ModelError(f'{error}. The verifier "light" does without this model.') from error
