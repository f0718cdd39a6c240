"""A small model that reads a sentence ahead of the verifier: its kind, its role and its topic.

A scope folder holds `scope.json`, and in `weights.safetensors` a head for a frozen BERT encoder.
The encoder stays as published, so that its sentence vectors still measure relatedness.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import torch
from pydantic import BaseModel, ConfigDict, Field
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from veraguard.errors import ModelError, summarise
from veraguard.model import hub
from veraguard.model.batching import Batcher, Tokens, pad
from veraguard.model.bert import Bert
from veraguard.model.checkpoint import read_versioned, read_weights
from veraguard.model.request import WEIGHTS

FORMAT_VERSION = 2
SPEC_FILE = "scope.json"
PACKAGED = WEIGHTS / "scope"

_TOKEN_BUDGET = 1024
_VIEWS = 6
# No real token is this long, so text past it need not be tokenised.
_MAX_CHARACTERS_A_TOKEN = 32
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


class ScopeSpec(BaseModel):
    """`kinds` are the labels for sentences of an answer, and `roles` for those of a message."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: int = FORMAT_VERSION
    backbone: str
    revision: str | None = None
    kinds: tuple[str, ...] = Field(min_length=2)
    roles: tuple[str, ...] = Field(min_length=2)
    hidden: int = Field(default=256, ge=1)
    max_tokens: int = Field(default=256, ge=8, le=512)


class Result(NamedTuple):
    kinds: dict[str, float]
    roles: dict[str, float]
    topic: list[float]


class Features:
    """Turns each sentence into one vector for the head. Safe across threads."""

    def __init__(self, backbone: Path, max_tokens: int, device: torch.device) -> None:
        file = backbone / "tokenizer.json"
        try:
            self._tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # the library raises nothing narrower
            raise ModelError(f"cannot read {file}: {summarise(error)}") from error
        self._tokenizer.enable_truncation(max_tokens)
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # a literal "[SEP]" stays text
        self._max_characters = max_tokens * _MAX_CHARACTERS_A_TOKEN
        self._device = device
        self._bert = Bert.load(backbone).to(device)
        self._run = Batcher(self._pool, _TOKEN_BUDGET)
        self.topic_width = self._bert.width
        self.width = _VIEWS * self._bert.width

    def __call__(self, sentences: Sequence[str]) -> Tensor:
        """A row for each sentence. Its first `topic_width` numbers are the sentence vector."""
        return torch.stack(self._run(list(map(self._encode, sentences))))

    def _encode(self, sentence: str) -> list[int]:
        """Ids that are the same whatever the sentence's capitals and final full stop."""
        sentence = " ".join(sentence.split())[: self._max_characters]
        # A lone surrogate, which cut JSON can hold, would make the tokenizer raise.
        sentence = unicodedata.normalize("NFKC", sentence).encode(errors="ignore").decode()
        ids: list[int] = self._tokenizer.encode(
            sentence.casefold().translate(_PLAIN_MARKS).rstrip(".! ")
        ).ids
        return ids

    @torch.no_grad()
    def _pool(self, batch: list[Tokens]) -> list[Tensor]:
        ids, mask = (each.to(self._device) for each in pad(batch))
        layers, visible = self._bert(ids, mask), mask[..., None]
        early, middle, late = layers[0], layers[(len(layers) - 1) // 2], layers[-1]
        # The last layer holds the topic. Manner shows earlier, and in how a sentence opens.
        views = [(each * visible).sum(dim=1) / visible.sum(dim=1) for each in (late, middle, early)]
        views += [middle.masked_fill(visible == 0, -torch.inf).amax(dim=1)]
        views += [middle[:, 1], layers[-2 % len(layers)][:, 0]]
        return list(torch.cat(views, dim=1).cpu())


class Head(nn.Module):
    """From features to the logits of the kinds and of the roles."""

    def __init__(self, spec: ScopeSpec, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.dropout = nn.Dropout(dropout)
        self.hidden = nn.Linear(width, spec.hidden)
        self.kinds = nn.Linear(spec.hidden, len(spec.kinds))
        self.roles = nn.Linear(spec.hidden, len(spec.roles))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        scaled = self.dropout((features - self.centre) / self.spread)
        hidden = self.dropout(functional.gelu(self.hidden(scaled)))
        return self.kinds(hidden), self.roles(hidden)


class Scope:
    """The encoder with its head. Safe across threads."""

    def __init__(self, spec: ScopeSpec, features: Features, weights: Mapping[str, Tensor]) -> None:
        self._spec, self._features = spec, features
        self._head = Head(spec, features.width).eval()
        try:
            self._head.load_state_dict(weights)
        except RuntimeError as error:
            raise ModelError(f"the scope model's weights do not fit {spec.backbone}") from error

    @classmethod
    def load(cls, device: torch.device, folder: Path = PACKAGED) -> Self:
        spec = read_versioned(ScopeSpec, folder / SPEC_FILE, FORMAT_VERSION)
        weights = read_weights(folder)
        backbone = hub.find_model(spec.backbone, spec.revision, beside=folder)
        return cls(spec, Features(backbone, spec.max_tokens, device), weights)

    @torch.no_grad()
    def read(self, sentences: Sequence[str]) -> list[Result]:
        """Each sentence's probabilities, and a unit vector for its topic."""
        if not sentences:
            return []
        features = self._features(sentences)
        kinds, roles = (logits.softmax(dim=1).tolist() for logits in self._head(features))
        topics = functional.normalize(features[:, : self._features.topic_width]).tolist()
        return [
            Result(
                dict(zip(self._spec.kinds, kind, strict=True)),
                dict(zip(self._spec.roles, role, strict=True)),
                topic,
            )
            for kind, role, topic in zip(kinds, roles, topics, strict=True)
        ]
