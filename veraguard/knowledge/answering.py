"""UnifiedQA's passes: the probability of each option, given a question and one statement."""

import math
import os
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from veraguard.errors import InputError, ModelError
from veraguard.knowledge.cache import Cache
from veraguard.knowledge.pretrained import Pretrained
from veraguard.knowledge.questions import MAX_QUESTION_CHARACTERS, Question, unified
from veraguard.model.forking import ForkSafeLock

if TYPE_CHECKING:
    from veraguard.knowledge.likelihoods import Likelihoods

UNIFIED_QA = "allenai/unifiedqa-t5-large"
MAX_TOKENS = 512

_TOKEN_BUDGETS = {"cpu": 1536, "mps": 4096, "cuda": 8192}


class Pass(NamedTuple):
    """One input for the model, and the options to score. Both are lower case, as in training."""

    text: str
    options: tuple[str, ...]

    @classmethod
    def of(cls, question: Question, statement: str = "") -> "Pass":
        text = unified(question, statement[:MAX_QUESTION_CHARACTERS])
        return cls(text.lower(), tuple(map(str.lower, question.options)))


class Answerer:
    """Scores an option by the mean log-probability of its tokens and EOS, as Rainier does."""

    def __init__(self, model: str | os.PathLike[str], device: str, cache: Cache) -> None:
        self._source = Pretrained(model, device)
        self._cache = cache
        self._lock = ForkSafeLock()

    def check(self, questions: Sequence[Question]) -> None:
        """Refuse a wrong model or an over-long question before any knowledge is generated."""
        with self._lock:
            if not self._source.config.is_encoder_decoder:
                raise ModelError(f"{self._source.name} is not a seq2seq model, so it cannot answer")
            for question in questions:
                if (length := len(self._source.tokens(Pass.of(question).text))) > MAX_TOKENS:
                    raise InputError(
                        f"{question.text[:80]!r} takes {length:,} tokens with its options and "
                        f"context, and the limit is {MAX_TOKENS}"
                    )

    def probabilities(self, passes: Sequence[Pass]) -> list[list[float]]:
        scores = self._cache.resolve("passes", self._identity, passes, self._work, tuple)
        return list(map(_softmax, scores))

    def _identity(self) -> object:
        return [self._source.fingerprint, MAX_TOKENS, "mean log-probability in fp32"]

    def _work(self, passes: list[Pass]) -> Iterator[list[tuple[int, list[float]]]]:
        from veraguard.model.batching import by_length

        with self._lock:
            option_tokens = cache(self._source.tokens)
            inputs = [_cut(self._source.tokens(each.text)) for each in passes]
            options = [list(map(option_tokens, each.options)) for each in passes]
            likelihoods = self._likelihoods
        for batch in by_length(inputs, _TOKEN_BUDGETS[self._source.model.device.type]):
            scores = likelihoods([inputs[i] for i in batch], [options[i] for i in batch])
            if not all(math.isfinite(score) for row in scores for score in row):
                raise ModelError(f"{self._source.name} gave an option a score that is not a number")
            yield list(zip(batch, scores, strict=True))

    @cached_property
    def _likelihoods(self) -> "Likelihoods":
        from veraguard.knowledge.likelihoods import Likelihoods

        return Likelihoods(self._source.model)


def _cut(ids: list[int]) -> list[int]:
    """Shorten an input to the limit, keeping EOS. Only knowledge is lost, as it comes last."""
    return ids if len(ids) <= MAX_TOKENS else ids[: MAX_TOKENS - 1] + ids[-1:]


def _softmax(scores: list[float]) -> list[float]:
    weights = [math.exp(score - max(scores)) for score in scores]
    return [weight / sum(weights) for weight in weights]
