"""Generate, split, score, answer."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from veraguard.arguments import as_probability, as_texts
from veraguard.errors import InputError, ModelError
from veraguard.knowledge.answering import UNIFIED_QA, Answerer, Pass
from veraguard.knowledge.cache import Cache
from veraguard.knowledge.filtering import Scorer, to_statements
from veraguard.knowledge.generation import Generator
from veraguard.knowledge.questions import Question
from veraguard.knowledge.results import Answer, Knowledge, is_kept
from veraguard.verifiers.verifier import Verifier


class Pipeline:
    """Answers questions with the generated knowledge that the verifier finds plausible.

    Args:
        generator: Where knowledge comes from.
        verifier: The built-in one if left out.
        threshold: A statement that scores below it is dropped.
        qa: The seq2seq model that answers, by hub name or folder. It loads on first use.
        split: Make each sentence a statement; otherwise each sample is one, as in the paper.
        cache: A file that keeps generations, scores and passes between runs.
        device: Where the answering model runs.
        progress: Write a line to standard error now and then.
    """

    def __init__(
        self,
        generator: Generator,
        verifier: Verifier | None = None,
        threshold: float = 0.5,
        *,
        qa: str | os.PathLike[str] = UNIFIED_QA,
        split: bool = True,
        cache: str | os.PathLike[str] | None = None,
        device: str = "auto",
        progress: bool = False,
    ) -> None:
        threshold = as_probability(threshold, "threshold")
        if not isinstance(generator, Generator):
            raise InputError(f"a generator needs identity() and generate(); got {generator!r}")
        self._generator, self._threshold, self._split = generator, threshold, split
        self._cache = Cache(Path(cache).expanduser() if cache else None, progress=progress)
        self._scorer = Scorer(verifier, self._cache)
        self._answerer = Answerer(qa, device, self._cache)

    def answer(self, question: Question) -> Answer:
        return self.answer_many([question])[0]

    def answer_many(self, questions: Iterable[Question]) -> list[Answer]:
        """Each step takes all the questions together."""
        asked = self._checked(questions)
        knowledge = self._statements(asked)
        scores = iter(self._scores(knowledge))
        passes = iter(self._passes(asked, knowledge))

        def judged(text: str) -> Knowledge:
            score = next(scores)
            kept = is_kept(score, self._threshold)
            return Knowledge(text=text, score=score, kept=kept, probabilities=next(passes))

        return [
            Answer(
                question=question,
                threshold=self._threshold,
                without_knowledge=next(passes),
                statements=list(map(judged, statements)),
            )
            for question, statements in zip(asked, knowledge, strict=True)
        ]

    def prepare(
        self, questions: Iterable[Question], *, scores: bool = True, passes: bool = True
    ) -> None:
        """Fill the cache with the generations, and with the scores or passes or both."""
        asked = self._checked(questions, answering=passes)
        knowledge = self._statements(asked)
        if scores:
            self._scores(knowledge)
        if passes:
            self._passes(asked, knowledge)

    def _checked(self, questions: Iterable[Question], *, answering: bool = True) -> list[Question]:
        asked = list(questions) if isinstance(questions, Iterable) else None
        if asked is None or not all(isinstance(each, Question) for each in asked):
            raise InputError("give a Question(text, options), or to answer_many a list of them")
        if asked and answering:
            self._answerer.check(asked)
        return asked

    def _statements(self, questions: list[Question]) -> list[list[str]]:
        samples = self._cache.resolve(
            "generations", self._generator.identity, questions, self._generate, _as_asked
        )
        return [to_statements(each, split=self._split) for each in samples]

    def _generate(self, questions: list[Question]) -> Iterator[list[tuple[int, list[str]]]]:
        unanswered = [Question(each.text, each.options, context=each.context) for each in questions]
        count = 0
        for count, samples in enumerate(self._generator.generate(unanswered), start=1):
            if count > len(questions):
                break
            yield [(count - 1, as_texts(samples, "a generator's samples"))]
        if count != len(questions):
            raise ModelError("the generator must give one list of samples for each question")

    def _scores(self, knowledge: list[list[str]]) -> list[float | None]:
        return self._scorer.scores(list(chain.from_iterable(knowledge)))

    def _passes(self, questions: list[Question], knowledge: list[list[str]]) -> list[list[float]]:
        """Dropped statements get a pass too, so that any threshold can be tried afterwards."""
        return self._answerer.probabilities(
            [
                Pass.of(question, statement)
                for question, statements in zip(questions, knowledge, strict=True)
                for statement in ["", *statements]
            ]
        )


def _as_asked(question: Question) -> Sequence[object]:
    return [question.text, question.options, question.context]
