"""Turns a statement and its context into token ids."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel
from tokenizers import Tokenizer

from veraguard.model.checkpoint import Spec
from veraguard.model.forking import ForkSafeLock
from veraguard.model.loading import break_special_tokens, load_tokenizer, loading

# No real token is this long, so text past it is over the limit without being tokenised.
_MAX_CHARACTERS_A_TOKEN = 32


class Vocabulary(BaseModel):
    """A tokenizer in a form that can be cached, and used without importing transformers."""

    tokenizer: str
    special: list[str]
    start: list[int]  # LLaMA-style decoders have a first token, and T5 has none
    end: int

    @classmethod
    def read(cls, backbone: Path) -> Self:
        loaded = load_tokenizer(backbone)
        with loading(f"the tokenizer in {backbone}"):
            return cls(
                tokenizer=loaded.backend_tokenizer.to_str(),
                special=[token for token in loaded.all_special_tokens if len(token) > 1],
                start=[each for each in loaded("")["input_ids"] if each == loaded.bos_token_id][:1],
                end=loaded.eos_token_id,
            )


class PlainTokenizer:
    """Gives the ids of plain text, from any thread. A literal "</s>" is broken up to stay text."""

    def __init__(self, tokenizer: Tokenizer, special: list[str]) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self._tokenizer, self._special = tokenizer, special
        self._lock = ForkSafeLock()

    def __call__(self, text: str) -> list[int]:
        text = break_special_tokens(text, self._special)
        with self._lock:
            ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids


class Encoder:
    """Lays out the model's input as a `Spec` describes. Safe across threads."""

    def __init__(self, backbone: Path | Vocabulary, spec: Spec) -> None:
        vocabulary = backbone if isinstance(backbone, Vocabulary) else Vocabulary.read(backbone)
        self.tokens = PlainTokenizer(Tokenizer.from_str(vocabulary.tokenizer), vocabulary.special)
        self._max_tokens = spec.max_tokens
        self._start = vocabulary.start
        self._end = [*self.tokens(spec.suffix), vocabulary.end]
        self._context_prefix = self.tokens(spec.context_prefix)
        self._context_suffix = self.tokens(spec.context_suffix)

    def encode(self, statement: str, context: str | None = None) -> list[int] | None:
        """The model's input, or None if the statement is too long. Only a context is ever cut."""
        statement = " ".join(statement.split())
        if len(statement) > self._max_tokens * _MAX_CHARACTERS_A_TOKEN:
            return None
        ids = self.tokens(statement) + self._end
        room = self._max_tokens - len(self._start) - len(ids)
        if room < 0:
            return None
        room -= len(self._context_prefix) + len(self._context_suffix)
        if context and room > 0:
            premise = keep_ends(self.tokens(context), room)
            ids = self._context_prefix + premise + self._context_suffix + ids
        return self._start + ids


def keep_ends(ids: list[int], room: int) -> list[int]:
    """Cut out the middle: a premise tends to come first, and the question last."""
    if len(ids) <= room:
        return ids
    opening = room // 2
    return ids[:opening] + ids[len(ids) - (room - opening) :]
