"""A transformers model by name or folder, with each part loaded when it is first needed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from veraguard.errors import InputError, ModelError, summarise
from veraguard.knowledge.cache import fingerprint
from veraguard.model.request import Request


class Pretrained:
    """Not safe across threads: its owner holds a lock."""

    def __init__(self, name: str | os.PathLike[str], device: str, tokenizer: str | None = None):
        if not isinstance(name, str | os.PathLike) or not os.fspath(name).strip():
            raise InputError(f"a model must be a hub name or a folder, not {name!r}")
        self.name = os.fspath(name)
        self._device = Request.parse("builtin", device, "auto", True).device
        self._tokenizer = tokenizer

    @cached_property
    def folder(self) -> Path:
        from veraguard.model.hub import find_model

        return find_model(self.name)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.folder)

    @cached_property
    def config(self) -> Any:
        from transformers import AutoConfig

        with self._loading():
            return AutoConfig.from_pretrained(self.folder, trust_remote_code=False)

    @cached_property
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        # Without these files, transformers would build an empty tokenizer and say nothing.
        files = ("tokenizer.*", "*.model", "vocab.*")
        if not self._tokenizer and not any(any(self.folder.glob(each)) for each in files):
            raise ModelError(f"{self.name} has no tokenizer")
        with self._loading():
            source = self._tokenizer or self.folder
            return AutoTokenizer.from_pretrained(source, trust_remote_code=False)

    @cached_property
    def model(self) -> Any:
        import torch
        from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

        from veraguard.model.devices import choose_device
        from veraguard.model.network import load_pretrained

        device = choose_device(self._device)
        seq2seq = self.config.is_encoder_decoder
        loader: Any = AutoModelForSeq2SeqLM if seq2seq else AutoModelForCausalLM
        model = load_pretrained(loader, self.folder, torch.float32)
        with self._loading():
            return model.to(device).eval()

    @cached_property
    def line_ends(self) -> list[int]:
        """The ids that end a line of output: the end of the sequence, and any with a line break."""
        tokens = self.tokenizer.batch_decode([[index] for index in range(len(self.tokenizer))])
        line_breaks = [index for index, token in enumerate(tokens) if "\n" in token]
        return [self.tokenizer.eos_token_id, *line_breaks]

    def tokens(self, text: str) -> list[int]:
        """The ids of plain text. A literal "</s>" is broken up, so that it stays text."""
        for special in self._special:
            if special in text:
                text = text.replace(special, f"{special[0]} {special[1:]}")
        ids: list[int] = self.tokenizer(text, verbose=False)["input_ids"]
        return ids

    @cached_property
    def _special(self) -> list[str]:
        return [token for token in self.tokenizer.all_special_tokens if len(token) > 1]

    @contextmanager
    def _loading(self) -> Iterator[None]:
        from veraguard.model.network import quiet

        try:
            with quiet():
                yield
        except Exception as error:  # each file format fails in its own way
            raise ModelError(f"cannot load {self.name}: {summarise(error)}") from error


def select_rows(output: Any, rows: Any) -> dict[str, Any]:
    """The argument with which a model goes on from these rows of its last output."""
    # transformers renamed this within the versions that we support.
    name = "cache" if "cache" in output else "past_key_values"
    output[name].reorder_cache(rows)
    return {name: output[name]}
