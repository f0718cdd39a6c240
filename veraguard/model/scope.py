"""A small classifier, ahead of the verifier: can common sense judge this sentence at all?

A scope folder holds `scope.json` and `weights.safetensors`. The weights are a head and adapters
for a BERT encoder, named as in a verifier's checkpoint.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from tokenizers import Tokenizer
from torch import Tensor, nn

from veraguard.errors import ModelError, summarise
from veraguard.model import hub
from veraguard.model.batching import Batcher, Tokens, pad
from veraguard.model.bert import Bert
from veraguard.model.checkpoint import read_versioned, read_weights
from veraguard.model.request import WEIGHTS
from veraguard.model.weights import apply_weights

FORMAT_VERSION = 1
SPEC_FILE = "scope.json"
PACKAGED = WEIGHTS / "scope"
CLAIM = "claim"

_TOKEN_BUDGET = 1024
# No real token is this long, so text past it is over the limit without being tokenised.
_MAX_CHARACTERS_A_TOKEN = 32
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


class ScopeSpec(BaseModel):
    """A sentence is in scope when the probability of the first label reaches `threshold`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    backbone: str
    revision: str | None = None
    labels: tuple[str, ...]
    threshold: float = Field(ge=0, le=1)
    max_tokens: int = Field(default=256, ge=8, le=512)
    lora_scale: float = 1.0

    @field_validator("labels")
    @classmethod
    def _claim_comes_first(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        if len(labels) < 2 or labels[0] != CLAIM or len(set(labels)) < len(labels):
            raise ValueError(f"must be {CLAIM!r} and then at least one reason, each once")
        return labels


class Classifier(nn.Module):
    """The mean of an encoder's token vectors, and a linear head over the labels."""

    def __init__(self, backbone: Path, labels: int) -> None:
        super().__init__()
        self.backbone = Bert.load(backbone)
        self.head = nn.Linear(self.backbone.width, labels)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.backbone(input_ids, attention_mask)
        mask = attention_mask[..., None]
        logits: Tensor = self.head((states * mask).sum(dim=1) / mask.sum(dim=1))
        return logits


class SentenceEncoder:
    """Token ids that are the same whatever a sentence's capitals and final full stop."""

    def __init__(self, backbone: Path, max_tokens: int) -> None:
        file = backbone / "tokenizer.json"
        try:
            self._tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # the library raises nothing narrower
            raise ModelError(f"cannot read {file}: {summarise(error)}") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # a literal "[SEP]" stays text
        self._max_tokens = max_tokens

    def encode(self, sentence: str) -> list[int] | None:
        """The encoder's input, or None if the sentence is too long."""
        sentence = " ".join(sentence.split())
        if len(sentence) > self._max_tokens * _MAX_CHARACTERS_A_TOKEN:
            return None
        # A lone surrogate, which cut JSON can hold, would make the tokenizer raise.
        sentence = unicodedata.normalize("NFKC", sentence).encode(errors="ignore").decode()
        sentence = sentence.casefold().translate(_PLAIN_MARKS).rstrip(".! ")
        ids: list[int] = self._tokenizer.encode(sentence).ids
        return ids if len(ids) <= self._max_tokens else None


class Scope:
    """Says why a sentence should stay unchecked, if it should. Safe across threads."""

    def __init__(
        self, spec: ScopeSpec, backbone: Path, weights: Mapping[str, Tensor], device: torch.device
    ) -> None:
        self.spec = spec
        self._device = device
        self._encoder = SentenceEncoder(backbone, spec.max_tokens)
        classifier = Classifier(backbone, len(spec.labels))
        apply_weights(classifier, weights, spec.lora_scale)
        self._classifier = classifier.to(device).eval()
        self._classify = Batcher(self._classify_batch, _TOKEN_BUDGET)

    @classmethod
    def load(cls, device: torch.device, folder: Path = PACKAGED) -> Self:
        try:
            spec = ScopeSpec.model_validate(read_versioned(folder / SPEC_FILE, FORMAT_VERSION))
        except ValidationError as error:
            raise ModelError(f"{folder / SPEC_FILE} is broken: {summarise(error)}") from error
        weights = read_weights(folder)
        backbone = hub.find_model(spec.backbone, spec.revision, beside=folder)
        return cls(spec, backbone, weights, device)

    def read(
        self, sentences: Sequence[str]
    ) -> list[tuple[dict[str, float], dict[str, float], list[float]]]:
        return [
            ({reason: 1 - claim, CLAIM: claim}, {}, []) for claim, reason in self.weigh(sentences)
        ]

    def reasons(self, sentences: Sequence[str]) -> list[str | None]:
        """None for each sentence that is in scope, and else the likeliest other label."""
        return [
            None if claim >= self.spec.threshold else reason
            for claim, reason in self.weigh(sentences)
        ]

    def weigh(self, sentences: Sequence[str]) -> list[tuple[float, str]]:
        """Each sentence's probability of being a claim, and its likeliest other label.

        A sentence that is too long to read counts as a claim: its unread end could hold one.
        """
        encoded = [self._encoder.encode(sentence) for sentence in sentences]
        found = iter(self._classify([ids for ids in encoded if ids is not None]))
        return [(1.0, "too_long") if ids is None else next(found) for ids in encoded]

    def _classify_batch(self, batch: list[Tokens]) -> list[tuple[float, str]]:
        with torch.inference_mode():
            logits = self._classifier(*(each.to(self._device) for each in pad(batch))).cpu()
        claims = logits.softmax(dim=1)[:, 0].tolist()
        reasons = [self.spec.labels[1 + each] for each in logits[:, 1:].argmax(dim=1).tolist()]
        return list(zip(claims, reasons, strict=True))
