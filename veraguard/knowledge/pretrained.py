"""A transformers model by name or folder, with each part loaded when it is first needed."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from veraguard.errors import InputError
from veraguard.knowledge.cache import fingerprint
from veraguard.model.loading import (
    break_special_tokens,
    has_tokenizer,
    load_config,
    load_pretrained,
    load_tokenizer,
    loading,
)
from veraguard.model.request import Request


class Pretrained:
    """Not safe across threads: its owner holds a lock.

    `t5_tokenizer` is the hub model whose tokenizer a T5 uses if it comes without one.
    """

    def __init__(self, name: str | os.PathLike[str], device: str, t5_tokenizer: str | None = None):
        if not isinstance(name, str | os.PathLike) or not os.fspath(name).strip():
            raise InputError(f"a model must be a hub name or a folder, not {name!r}")
        self.name = os.fspath(name)
        self._device = Request.parse("builtin", device, "auto", True).device
        self._t5_tokenizer = t5_tokenizer

    @cached_property
    def folder(self) -> Path:
        from veraguard.model.hub import find_model

        return find_model(self.name)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.folder)

    @cached_property
    def config(self) -> Any:
        return load_config(self.folder)

    @cached_property
    def tokenizer(self) -> Any:
        from veraguard.model.hub import find_settings

        if self._t5_tokenizer and not has_tokenizer(self.folder) and self.config.model_type == "t5":
            return load_tokenizer(find_settings(self._t5_tokenizer))
        return load_tokenizer(self.folder)

    @cached_property
    def model(self) -> Any:
        import torch
        from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

        from veraguard.model.devices import choose_device

        device = choose_device(self._device)
        seq2seq = self.config.is_encoder_decoder
        loader: Any = AutoModelForSeq2SeqLM if seq2seq else AutoModelForCausalLM
        model = load_pretrained(loader, self.folder, torch.float32)
        with loading(self.name):
            return model.to(device).eval()

    @cached_property
    def line_ends(self) -> list[int]:
        """The ids that end a line of output: the end of the sequence, and any with a line break."""
        tokens = self.tokenizer.batch_decode([[index] for index in range(len(self.tokenizer))])
        line_breaks = [index for index, token in enumerate(tokens) if "\n" in token]
        return [self.tokenizer.eos_token_id, *line_breaks]

    def tokens(self, text: str) -> list[int]:
        """The ids of plain text. A literal "</s>" is broken up, so that it stays text."""
        text = break_special_tokens(text, self._special)
        ids: list[int] = self.tokenizer(text, verbose=False)["input_ids"]
        return ids

    @cached_property
    def _special(self) -> list[str]:
        return list(self.tokenizer.all_special_tokens)


def select_rows(output: Any, rows: Any) -> dict[str, Any]:
    """The key-value cache of `output`, cut to `rows`, as an argument for the next call."""
    # transformers renamed this within the versions that we support.
    name = "cache" if "cache" in output else "past_key_values"
    output[name].reorder_cache(rows)
    return {name: output[name]}
