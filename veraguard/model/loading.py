"""Reads a folder's config, tokenizer or weights with transformers, running none of its code.

Every failure is a `ModelError`. Importing transformers takes seconds, so it waits until needed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veraguard.errors import ModelError, summarise

if TYPE_CHECKING:
    import torch


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Silence transformers' logs and bars, and turn any error into "cannot load `what`"."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # each file format fails in its own way
        raise ModelError(f"cannot load {what}: {summarise(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def load_config(folder: Path) -> Any:
    from transformers import AutoConfig

    with loading(f"the model in {folder}"):
        return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def has_tokenizer(folder: Path) -> bool:
    return any(any(folder.glob(each)) for each in ("tokenizer.*", "*.model", "vocab.*"))


def load_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    # Without its files, transformers would build an empty tokenizer and say nothing.
    if not has_tokenizer(folder):
        raise ModelError(f"{folder} has no tokenizer (tokenizer.json or spiece.model)")
    with loading(f"the tokenizer in {folder}"):
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def load_pretrained(kind: Any, folder: Path, dtype: torch.dtype, **config: Any) -> Any:
    """A model of the transformers class `kind`, on the CPU. Missing weights are an error."""
    with loading(f"the model in {folder}"):
        model, found = kind.from_pretrained(
            folder,
            dtype=dtype,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
            **config,
        )
    if found["missing_keys"]:
        raise ModelError(f"the weights in {folder} lack {min(found['missing_keys'])}")
    return model


def break_special_tokens(text: str, special: Iterable[str]) -> str:
    """Put a space into each literal special token, such as "</s>", so that it stays text."""
    for token in special:
        if len(token) > 1 and token in text:
            text = text.replace(token, f"{token[0]} {token[1:]}")
    return text
