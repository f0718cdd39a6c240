"""Keeps the rewrites of a sentence, question or template that stay close to it and make sense."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from veraguard.arguments import as_context, as_probability, as_text, as_texts
from veraguard.errors import InputError, require
from veraguard.model.forking import ForkSafeLock
from veraguard.stored import format_up_to
from veraguard.verifiers.claims import Assessment, Claim
from veraguard.verifiers.verifier import Verifier, as_verifier

if TYPE_CHECKING:
    from veraguard.model.embedding import Embedder

__all__ = ["ParaphraseFilter", "Paraphrases", "Rewrite"]

FORMAT_VERSION = 1
EMBEDDER = "sentence-transformers/all-mpnet-base-v2"
EMBEDDER_REVISION = "e8c3b32edf5434bc2275fc9bab85f82640a19130"
SLOTS = r"<\w+>|\{\w*\}"
# From `python -m benchmarks.paraphrases --tune`, for EMBEDDER and the built-in verifier.
THRESHOLD = 0.75
MARGIN = 0.08

Outcome = Literal[
    "kept", "empty", "wrong_slots", "dissimilar", "illogical", "too_long", "unreadable"
]


class Rewrite(BaseModel):
    """What became of one rewrite. `score` is None unless the verifier judged it."""

    model_config = ConfigDict(frozen=True)

    text: str
    outcome: Outcome
    reason: str
    similarity: float = Field(ge=0, le=1)
    score: float | None = Field(default=None, ge=0, le=1)


class Paraphrases(BaseModel):
    """An original and all of its rewrites, in the caller's order."""

    model_config = ConfigDict(frozen=True)

    format_version: Annotated[int, format_up_to(FORMAT_VERSION, "this result")] = FORMAT_VERSION
    original: str
    original_score: float | None = Field(ge=0, le=1)
    rewrites: list[Rewrite]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kept(self) -> list[str]:
        """The rewrites that passed every check."""
        return [each.text for each in self.rewrites if each.outcome == "kept"]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def texts(self) -> list[str]:
        """The kept rewrites, and the original for illogical or unjudged ones, each once."""
        chosen = (
            each.text if each.outcome == "kept" else self.original
            for each in self.rewrites
            if each.outcome in ("kept", "illogical", "too_long", "unreadable")
        )
        return list(dict.fromkeys(chosen))


class ParaphraseFilter:
    """Checks slots, then similarity, then sense. One filter can serve many threads.

    Args:
        verifier: The built-in one if left out.
        threshold: A rewrite whose similarity to the original is below this is dropped.
        margin: A rewrite that scores more than this below the original gives way to it.
        slots: A regular expression for a template's slots; `<A>` and `{name}` if left out.
        embedder: A sentence-transformers model, by hub name or folder. It loads on first use.
        device: Where the embedder runs, named as in `Verifier.load`.
    """

    def __init__(
        self,
        verifier: Verifier | None = None,
        *,
        threshold: float = THRESHOLD,
        margin: float = MARGIN,
        slots: str = SLOTS,
        embedder: str | os.PathLike[str] = EMBEDDER,
        device: str = "auto",
    ) -> None:
        require("paraphrase", "sentence_transformers")
        self.verifier = as_verifier(verifier)
        if not isinstance(embedder, str | os.PathLike) or not embedder:
            raise InputError(f"embedder must be a hub name or a folder, not {embedder!r}")
        self.threshold = as_probability(threshold, "threshold")
        self.margin = as_probability(margin, "margin")
        self._slots = _as_pattern(slots)
        self._embedder_name = os.fspath(embedder)
        self._device = device
        self._embedder: Embedder | None = None
        self._loading = ForkSafeLock()

    def check(self, original: str, rewrites: Iterable[str]) -> Paraphrases:
        """Judge the rewrites of one original."""
        return self._filter([_as_group(original, rewrites, "")])[0]

    def check_many(
        self, groups: Mapping[str, Iterable[str]] | Iterable[tuple[str, Iterable[str]]]
    ) -> list[Paraphrases]:
        """Judge `(original, rewrites)` pairs, or a dict of them, in shared batches."""
        if isinstance(groups, str | bytes) or not isinstance(groups, Iterable):
            raise InputError(
                f"groups must hold (original, rewrites) pairs; it is a {type(groups).__name__}"
            )
        checked = []
        for index, group in enumerate(groups.items() if isinstance(groups, Mapping) else groups):
            if not isinstance(group, tuple | list) or len(group) != 2:
                raise InputError(f"groups[{index}] must be a pair of an original and its rewrites")
            checked.append(_as_group(group[0], group[1], f"groups[{index}]: "))
        return self._filter(checked)

    def _filter(self, groups: Sequence[tuple[str, list[str]]]) -> list[Paraphrases]:
        pairs = list(dict.fromkeys((first, text) for first, texts in groups for text in texts))
        similarity = dict(zip(pairs, self._similarities(pairs), strict=True))
        dropped = {pair: found for pair in pairs if (found := self._drop(*pair, similarity[pair]))}
        close = [pair for pair in pairs if pair not in dropped]
        assessed = self._assess([*close, *((original, original) for original, _ in close)])
        score = {pair: each.score for pair, each in assessed.items()}

        def judge(original: str, text: str) -> Rewrite:
            pair = original, text
            outcome, reason = dropped.get(pair) or self._weigh(
                assessed[original, original], assessed[pair]
            )
            return Rewrite(
                text=text,
                outcome=outcome,
                reason=reason,
                similarity=similarity[pair],
                score=score.get(pair),
            )

        results = []
        for original, texts in groups:
            rewrites = [judge(original, text) for text in texts]
            compared = any(each.score is not None for each in rewrites)
            own = score[original, original] if compared else None
            results.append(Paraphrases(original=original, original_score=own, rewrites=rewrites))
        return results

    def _drop(self, original: str, text: str, similarity: float) -> tuple[Outcome, str] | None:
        if not text.strip():
            return "empty", "it has no text"
        before, after = (
            Counter(slot[0] for slot in self._slots.finditer(each)) for each in (original, text)
        )
        faults = [f"loses {slot}" for slot in before if slot not in after]
        faults += [f"{'repeats' if s in before else 'invents'} {s}" for s in after - before]
        if faults:
            return "wrong_slots", f"it {' and '.join(faults)}"
        if similarity < self.threshold:
            return "dissimilar", f"its similarity, {similarity:.3f}, is under {self.threshold:g}"
        return None

    def _weigh(self, original: Assessment, rewrite: Assessment) -> tuple[Outcome, str]:
        if original.score is None or rewrite.score is None:
            culprit, lacking = (
                ("it", rewrite) if rewrite.score is None else ("the original", original)
            )
            if lacking.reason == "too_long":
                return "too_long", f"{culprit} is over the verifier's token limit"
            return "unreadable", f"the verifier answered neither yes nor no about {culprit}"
        scores = f"it scores {rewrite.score:.2f} against the original's {original.score:.2f}"
        if original.score - rewrite.score > self.margin:
            return "illogical", f"{scores}, over {self.margin:g} lower"
        return "kept", scores

    def _assess(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Assessment]:
        # Alone, a question or a template is neither true nor false, and its score says little.
        # With the original as its premise, the score says how well it follows from that.
        found = self.verifier.assess([Claim(text, as_context(first)) for first, text in pairs])
        return dict(zip(pairs, found, strict=True))

    def _similarities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        if not pairs:
            return []
        with self._loading:
            if self._embedder is None:
                from veraguard.model.embedding import Embedder

                revision = EMBEDDER_REVISION if self._embedder_name == EMBEDDER else None
                self._embedder = Embedder(self._embedder_name, revision, self._device)
        return self._embedder.similarities(pairs)


def _as_group(original: object, rewrites: object, where: str) -> tuple[str, list[str]]:
    text = as_text(original, f"{where}original")
    if not text.strip():
        raise InputError(f"{where}original is empty")
    return text, as_texts(rewrites, f"{where}rewrites")


def _as_pattern(slots: object) -> re.Pattern[str]:
    try:
        pattern = re.compile(as_text(slots, "slots"))
    except re.error as error:
        raise InputError(f"slots is not a regular expression: {error}") from error
    if pattern.match(""):
        raise InputError(f"slots must not match empty text, as {slots!r} does")
    return pattern
