"""An instruction-tuned model as a verifier, untrained: its yes logit against its no logit."""

import inspect
import logging
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from veraguard.errors import ModelError, summarise
from veraguard.model.batching import Tokens, pad
from veraguard.model.forking import ForkSafeLock
from veraguard.model.loading import (
    break_special_tokens,
    load_config,
    load_pretrained,
    load_tokenizer,
)
from veraguard.model.prompt import judge_prompt

_MAX_TOKENS = 1024
_MAX_STATEMENT_CHARACTERS = 8192

logger = logging.getLogger("veraguard")


class InstructModel:
    """Any seq2seq or causal model, on plain transformers. T5 has its own, faster way."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        config = load_config(folder)
        self._tokenizer = load_tokenizer(folder)
        self._is_seq2seq = config.is_encoder_decoder
        if not (self._is_seq2seq or self._tokenizer.chat_template):
            logger.warning("%s has no chat template; it may not be instruction-tuned", folder)
        self._yes, self._no = (_first_tokens(self._tokenizer, word) for word in ("yes", "no"))
        if not (self._yes and self._no):
            raise ModelError(f'the tokenizer in {folder} cannot write "yes" and "no"')
        added = self._tokenizer.added_tokens_decoder.values()
        self._special = [each.content for each in added if each.special]
        window = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._max_tokens = min(window or _MAX_TOKENS, _MAX_TOKENS)
        self._lock = ForkSafeLock()
        seq2seq, causal = transformers.AutoModelForSeq2SeqLM, transformers.AutoModelForCausalLM
        kind = seq2seq if self._is_seq2seq else causal
        self._model = load_pretrained(kind, folder, dtype).to(device).eval()

    def encode(self, statement: str, context: str | None = None) -> list[int] | None:
        """The model's input, or None if the statement is too long. Only a context is ever cut."""
        if len(statement) > _MAX_STATEMENT_CHARACTERS:
            return None
        context = context or ""
        while len(ids := self._prompt(statement, context)) > self._max_tokens:
            if not context:
                return None
            # A premise tends to open a context, and the question to close it.
            kept = len(context) * 3 // 8
            context = f"{context[:kept]} {context[-kept:]}" if kept > 8 else ""
        return ids

    def logits(self, batch: list[Tokens]) -> Tensor:
        ids, mask = (each.to(self._model.device) for each in pad(batch))
        inputs = {"input_ids": ids, "attention_mask": mask, "use_cache": False}
        if self._is_seq2seq:
            # A decoder starts with its own token, and BART's with a second, forced one.
            settings = self._model.generation_config
            opening = [settings.decoder_start_token_id, settings.forced_bos_token_id]
            start = ids.new_tensor([[each for each in opening if each is not None]] * len(ids))
            following = self._model(**inputs, decoder_input_ids=start).logits[:, -1]
        else:
            last = mask.sum(dim=1) - 1
            if "logits_to_keep" in inspect.signature(self._model.forward).parameters:
                inputs["logits_to_keep"], last = last.unique(return_inverse=True)
            following = self._model(**inputs).logits[torch.arange(len(ids)), last]
        yes, no = (following[:, each].float().logsumexp(dim=1) for each in (self._yes, self._no))
        margin: Tensor = yes - no
        return margin

    def _prompt(self, statement: str, context: str) -> list[int]:
        text = break_special_tokens(judge_prompt(statement, context), self._special)
        with self._lock:
            has_template = bool(self._tokenizer.chat_template) and not self._is_seq2seq
            text = self._as_chat(text) if has_template else f"{text}\nAnswer:"
            return list(
                self._tokenizer.encode(text, add_special_tokens=not has_template, verbose=False)
            )

    def _as_chat(self, message: str) -> str:
        try:
            text: str = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": message}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        except Exception as error:  # a template can raise anything
            raise ModelError(f"the model's chat template failed: {summarise(error)}") from error
        # Where the template opens a reasoning block all the same, the answer comes after its end.
        return f"{text}\n</think>\n\n" if text.rstrip().endswith("<think>") else text


def _first_tokens(tokenizer: Any, word: str) -> list[int]:
    """The tokens that start the word, in either case, with or without a space before it."""
    spellings = [space + each for space in ("", " ") for each in (word, word.title())]
    firsts = {i for each in spellings for i in tokenizer.encode(each, add_special_tokens=False)[:1]}
    texts = {each: tokenizer.decode([each]).strip().lower() for each in sorted(firsts)}
    whole = [each for each, text in texts.items() if text == word]
    return whole or [each for each, text in texts.items() if text and word.startswith(text)]
