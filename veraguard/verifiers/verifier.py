"""The verifier: a plausibility score for any statement."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, Self

from veraguard.arguments import Contexts, as_context, as_contexts, as_text, as_texts
from veraguard.errors import InputError, ModelError
from veraguard.model.forking import ForkSafeLock
from veraguard.model.request import PACKAGED, Precision, Request
from veraguard.verifiers.claims import Assessment, Claim, Reader, Reading
from veraguard.verifiers.function import FunctionBackend, ScoreFunction
from veraguard.verifiers.reading import LocalReader
from veraguard.verifiers.scale import Scale, ScaleFile, fit_scale, logit


class Backend(Protocol):
    """A loaded model. It must be safe to call from many threads."""

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]: ...


class Verifier:
    """Scores statements from 0 (absurd) to 1 (plainly true).

    Get one from `Verifier.load`, `Verifier.chat` or `Verifier.from_function`. It is pickled and
    copied as its settings, never with its weights.
    """

    def __init__(
        self,
        load_backend: Callable[[], Backend],
        name: str,
        request: Request | None = None,
        reader: Reader | None = None,
        *,
        calibrated: bool | Callable[[], bool] = True,
    ) -> None:
        self.name = name
        self.request = request  # For the package's own use. Only a local model has one.
        self._calibrated = calibrated
        self._reader = reader
        self._load_backend = load_backend
        self._backend: Backend | None = None
        self._loading = ForkSafeLock()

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
            model: "builtin"; "light" or "fast", which are smaller and less accurate; a released
                Vera such as "liujch1998/vera"; an instruction-tuned model such as
                "google/flan-t5-base"; a folder with one of these, or from `veraguard train` or
                `veraguard calibrate`; or the URL of `veraguard serve`, which has its own device
                and precision.
            device: "auto" takes CUDA, then MPS, then the CPU; or "cpu", "mps", "cuda", "cuda:1".
            precision: "auto" is the fastest that is safe on the device.
            check_head: Refuse a Vera checkpoint whose head looks untrained.
            api_key: A server's key. If left out, VERAGUARD_API_KEY, or for a calibrated chat
                model, VERAGUARD_JUDGE_KEY.
        """
        saved = find_scale_file(model)
        if saved and saved.base_url:
            verifier = Verifier.chat(saved.model, base_url=saved.base_url, api_key=api_key)
        elif is_url(name := saved.model if saved else model):
            verifier = _served(str(name), api_key)
        else:
            verifier = _local(Request.parse(name, device, precision, check_head))
        return verifier._scaled(saved.scale, os.fspath(model)) if saved else verifier

    @staticmethod
    def chat(
        model: str,
        base_url: str,
        api_key: str | None = None,
        *,
        concurrency: int = 8,
        extra: Mapping[str, object] | None = None,
    ) -> Verifier:
        """A chat model behind an OpenAI-compatible server, asked yes or no about each statement.

        Args:
            model: The model's name on that server.
            base_url: Such as "http://127.0.0.1:8000/v1".
            api_key: VERAGUARD_JUDGE_KEY if left out.
            concurrency: How many requests one call sends at a time.
            extra: More fields for each request. They replace ours, and a None removes one.
        """
        from veraguard.verifiers.chat import ChatBackend

        if not as_text(model, "model").strip():
            raise InputError("model is empty; give the model's name on the server")
        backend = ChatBackend(model, base_url, api_key, concurrency, extra)
        return Verifier(partial(_ready, backend), model, reader=LocalReader(), calibrated=False)

    @staticmethod
    def from_function(score: ScoreFunction, *, name: str | None = None) -> Verifier:
        """Your own model: `score(statements, contexts)` gives a probability for each statement.

        Both arguments are lists of one length, and a context is None where there is none. The
        function may be called from several threads at once.
        """
        if not callable(score) or inspect.iscoroutinefunction(score):
            raise InputError(f"score must be a plain function, not {score!r:.80}")
        name = name or str(getattr(score, "__name__", type(score).__name__))
        backend = partial(FunctionBackend, score)
        return Verifier(backend, name, reader=LocalReader(), calibrated=False)

    @property
    def calibrated(self) -> bool:
        """Whether its scores can be read as probabilities. This may ask a server or the hub."""
        return self._calibrated() if callable(self._calibrated) else self._calibrated

    def calibrate(
        self, statements: Iterable[str], labels: Iterable[object], context: Contexts = None
    ) -> Verifier:
        """A new verifier whose scores match how often statements like these are true.

        It takes 50 or more statements, each labelled True (or 1) if it is correct and False (or
        0) if not. Those that the verifier cannot score are left out.
        """
        claims = _as_claims(statements, context)
        truths = _as_labels(labels, len(claims))
        scores = [each.score for each in self.assess(claims)]
        logits = [logit(score) for score in scores if score is not None]
        truths = [truth for truth, score in zip(truths, scores, strict=True) if score is not None]
        return self._scaled(fit_scale(logits, truths), self.name)

    def score(self, statements: Iterable[str], context: Contexts = None) -> list[float]:
        """Scores in the caller's order, under one context for all or one for each."""
        scores = []
        for index, assessment in enumerate(self.assess(_as_claims(statements, context))):
            if assessment.reason == "unreadable":
                raise ModelError(f"{self.name} answered neither yes nor no to statements[{index}]")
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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_backend": None, "_loading": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _loading=ForkSafeLock())

    def __deepcopy__(self, memo: object) -> Self:
        # Settings never change, and a function's own model must not be copied.
        return copy.copy(self)

    def _scaled(self, scale: Scale, name: str) -> Verifier:
        return Verifier(partial(_ScaledBackend, self, scale), name, reader=self._reader)

    def _loaded(self) -> Backend:
        with self._loading:
            if self._backend is None:
                self._backend = self._load_backend()
            return self._backend


class _ScaledBackend:
    def __init__(self, unscaled: Backend, scale: Scale) -> None:
        self._unscaled, self._scale = unscaled, scale

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        return [
            each if each.score is None else each._replace(score=self._scale.apply(each.score))
            for each in self._unscaled.assess(claims)
        ]


def as_verifier(value: object) -> Verifier:
    """The built-in one in place of None."""
    if not isinstance(value, Verifier | None):
        raise InputError(
            f"verifier must be a Verifier, not {type(value).__name__}; "
            "get one from Verifier.load(name)"
        )
    return value or Verifier.load()


def is_url(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def find_scale_file(model: object) -> ScaleFile | None:
    """The settings of a calibration folder, if `model` names one."""
    if not isinstance(model, str | os.PathLike) or not model or model in PACKAGED or is_url(model):
        return None
    return ScaleFile.find(Path(model))


def _as_claims(statements: Iterable[str], context: Contexts) -> list[Claim]:
    texts = as_texts(statements, "statements")
    for index, text in enumerate(texts):
        if not text.strip():
            raise InputError(f"statements[{index}] is empty")
    return list(map(Claim, texts, as_contexts(context, len(texts))))


def _as_labels(labels: Iterable[object], count: int) -> list[bool]:
    if not isinstance(labels, Iterable) or isinstance(labels, Mapping):
        raise InputError(f"labels must be a list of True and False, not {type(labels).__name__}")
    labels = list(labels)
    if len(labels) != count:
        raise InputError(f"got {len(labels)} labels for {count} statements")
    for index, label in enumerate(labels):
        if label not in (0, 1):
            raise InputError(f"labels[{index}] must be True or False, not {label!r:.80}")
    return list(map(bool, labels))


def _served(url: str, api_key: str | None) -> Verifier:
    from veraguard.verifiers.served import RemoteBackend

    remote = RemoteBackend(url, api_key)
    return Verifier(
        partial(_ready, remote), url, reader=remote.read, calibrated=remote.is_calibrated
    )


def _local(request: Request) -> Verifier:
    return Verifier(
        partial(_load_local, request),
        request.model,
        request,
        LocalReader(request.device),
        calibrated=_is_trained(request) if request.folder else partial(_is_trained_on_hub, request),
    )


def _is_trained(request: Request) -> bool:
    return request.kind() != "instruct"


@cache
def _is_trained_on_hub(request: Request) -> bool:
    """Every report asks, and looking in the hub's cache takes a while."""
    return _is_trained(request)


def _ready(backend: Backend) -> Backend:
    """In place of a lambda, which could not be pickled."""
    return backend


def _load_local(request: Request) -> Backend:
    from veraguard.verifiers.local import load_backend

    return load_backend(request)
