"""Turns generated text into statements, and scores them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from veraguard import text
from veraguard.arguments import as_probability, as_texts
from veraguard.knowledge.cache import Cache, fingerprint
from veraguard.knowledge.questions import one_line
from veraguard.knowledge.results import Knowledge, is_kept
from veraguard.verifiers.claims import Claim
from veraguard.verifiers.verifier import Verifier, as_verifier

_STATEMENTS_AT_ONCE = 128
_NOT_KNOWLEDGE = ("markup", "reasoning")


def filter_knowledge(
    samples: Iterable[str],
    verifier: Verifier | None = None,
    threshold: float = 0.5,
    *,
    split: bool = True,
) -> list[Knowledge]:
    """Each distinct statement in `samples`, with its raw score and whether it is kept."""
    threshold = as_probability(threshold, "threshold")
    statements = to_statements(as_texts(samples, "samples"), split=split)
    scores = Scorer(verifier, Cache()).scores(statements)
    return [
        Knowledge(text=statement, score=score, kept=is_kept(score, threshold))
        for statement, score in zip(statements, scores, strict=True)
    ]


def to_statements(samples: Iterable[str], *, split: bool) -> list[str]:
    """Sentences or whole samples, in order, without repeats and without those that have no word."""
    if split:
        parts = (part for sample in samples for part in text.split(sample))
        samples = (part.plain or part.text for part in parts if part.reason not in _NOT_KNOWLEDGE)
    return [each for each in dict.fromkeys(map(one_line, samples)) if any(map(str.isalnum, each))]


class Scorer:
    """Raw scores: no scope, and no context."""

    def __init__(self, verifier: Verifier | None, cache: Cache) -> None:
        self._verifier = as_verifier(verifier)
        self._cache = cache

    def scores(self, statements: Sequence[str]) -> list[float | None]:
        return self._cache.resolve("scores", lambda: self._identity, statements, self._work)

    def _work(self, statements: list[str]) -> Iterator[list[tuple[int, float | None]]]:
        order = sorted(range(len(statements)), key=lambda index: len(statements[index]))
        for start in range(0, len(order), _STATEMENTS_AT_ONCE):
            batch = order[start : start + _STATEMENTS_AT_ONCE]
            found = self._verifier.assess([Claim(statements[index]) for index in batch])
            yield [(index, each.score) for index, each in zip(batch, found, strict=True)]

    @cached_property
    def _identity(self) -> object | None:
        """None for a server or a fake, whose model can change unseen."""
        request = self._verifier.request
        if request is None:
            return None
        from veraguard.model.devices import choose_device
        from veraguard.model.fast.cache import FORMAT_VERSION as ARITHMETIC
        from veraguard.model.source import CheckpointFiles

        source = CheckpointFiles.find(request)
        files = [fingerprint(folder) for folder in dict.fromkeys([source.folder, source.backbone])]
        if not request.wants_review:
            files.append("without its reviewer")
        return [files, request.precision, ARITHMETIC, choose_device(request.device).type]
