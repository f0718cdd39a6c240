"""The verifier: a plausibility score for any statement."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol

from veraguard.arguments import Contexts, as_context, as_contexts, as_texts
from veraguard.errors import InputError, ModelError
from veraguard.model.request import Precision, Request
from veraguard.verifiers.claims import Assessment, Claim, Reader, Reading
from veraguard.verifiers.reading import LocalReader


class Backend(Protocol):
    """A loaded model. It must be safe to call from many threads."""

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]: ...


class Verifier:
    """Scores statements from 0 (absurd) to 1 (plainly true). Get one from `Verifier.load`."""

    def __init__(
        self,
        load_backend: Callable[[], Backend],
        name: str,
        request: Request | None = None,
        reader: Reader | None = None,
        *,
        calibrated: bool = True,
    ) -> None:
        self.name = name
        self.calibrated = calibrated  # Whether its scores can be read as probabilities.
        self.request = request  # For the package's own use. Only a local model has one.
        self._reader = reader
        self._load_backend = load_backend
        self._backend: Backend | None = None
        self._loading = threading.Lock()

    @staticmethod
    def load(
        model: str | os.PathLike[str] = "builtin",
        *,
        device: str = "auto",
        precision: Precision = "auto",
        check_head: bool = True,
        api_key: str | None = None,
    ) -> Verifier:
        """Name a verifier. Its weights load on first use, and equal calls share them.

        Args:
            model: "builtin"; "fast", which is smaller and less accurate; a released Vera such as
                "liujch1998/vera"; a checkpoint folder; or the URL of `veraguard serve`, which has
                its own device and precision.
            device: "auto" takes CUDA, then MPS, then the CPU; or "cpu", "mps", "cuda", "cuda:1".
            precision: "auto" is the fastest that is safe on the device.
            check_head: Refuse a Vera checkpoint whose head looks untrained.
            api_key: A server's key; VERAGUARD_API_KEY if left out.
        """
        if isinstance(model, str) and model.lower().startswith(("http://", "https://")):
            from veraguard.verifiers.served import RemoteBackend

            remote = RemoteBackend(model, api_key)
            return Verifier(lambda: remote, model, reader=remote.read)
        request = Request.parse(model, device, precision, check_head)
        return Verifier(partial(_load_local, request), request.model, request, LocalReader(device))

    def score(self, statements: Iterable[str], context: Contexts = None) -> list[float]:
        """Calibrated scores in the caller's order, under one context for all or one for each."""
        texts = as_texts(statements, "statements")
        for index, text in enumerate(texts):
            if not text.strip():
                raise InputError(f"statements[{index}] is empty")
        claims = list(map(Claim, texts, as_contexts(context, len(texts))))
        scores = []
        for index, assessment in enumerate(self.assess(claims)):
            if assessment.score is None:
                raise InputError(
                    f"statements[{index}] is too long for the model's token limit; "
                    "split it into sentences, as Guard.check does"
                )
            scores.append(assessment.score)
        return scores

    def choose(self, statements: Iterable[str], context: str | None = None) -> int:
        """The index of the statement that makes most sense."""
        scores = self.score(statements, as_context(context))
        if not scores:
            raise InputError("choose needs at least one statement")
        return scores.index(max(scores))

    def read(self, sentences: Sequence[str]) -> dict[str, Reading]:
        """For the package's own use: the scope model's readings. A fake verifier has none."""
        distinct = list(dict.fromkeys(sentences))
        found = self._reader(distinct) if self._reader and distinct else []
        return dict(zip(distinct, found, strict=True)) if found else {}

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        """For the package's own use: a score or a reason for each claim, asking about each once."""
        distinct = list(dict.fromkeys(claims))
        if not distinct:
            return []
        found = dict(zip(distinct, self._loaded().assess(distinct), strict=True))
        for score, *_ in found.values():
            if score is not None and not 0 <= score <= 1:
                raise ModelError(
                    f"the verifier returned {score} in place of a score from 0 to 1. NaN usually "
                    "means that the precision is too low: load it with precision='fp32'"
                )
        return [found[claim] for claim in claims]

    def __repr__(self) -> str:
        return f"<Verifier {self.name}>"

    def _loaded(self) -> Backend:
        with self._loading:
            if self._backend is None:
                self._backend = self._load_backend()
            return self._backend


def as_verifier(value: object) -> Verifier:
    """The built-in one in place of None."""
    if not isinstance(value, Verifier | None):
        raise InputError(
            f"verifier must be a Verifier, not {type(value).__name__}; "
            "get one from Verifier.load(name)"
        )
    return value or Verifier.load()


def _load_local(request: Request) -> Backend:
    from veraguard.verifiers.local import load_backend

    return load_backend(request)
