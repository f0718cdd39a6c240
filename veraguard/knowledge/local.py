"""Generates knowledge with transformers: Rainier, another T5, or a small causal model."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, Self

from veraguard.errors import InputError
from veraguard.knowledge import generation
from veraguard.knowledge.generation import Sampling
from veraguard.knowledge.pretrained import Pretrained, select_rows
from veraguard.knowledge.questions import Question
from veraguard.model.forking import ForkSafeLock

RAINIER = "liujch1998/rainier-large"

_RAINIER_TOKENIZER = "google-t5/t5-large"
_T5_INPUT_TOKENS = 512


class TransformersGenerator:
    """Samples one question at a time, in fp32. The model loads on first use."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        sampling: Sampling = generation.GKP_SAMPLING,
        *,
        prompt: str = generation.FEW_SHOT_PROMPT,
        device: str = "auto",
    ) -> None:
        is_rainier = model == RAINIER or prompt == generation.RAINIER_PROMPT
        self._source = Pretrained(model, device, _RAINIER_TOKENIZER if is_rainier else None)
        self._sampling = sampling
        self._prompt = generation.as_prompt(prompt)
        self._lock = ForkSafeLock()

    @classmethod
    def rainier(cls, model: str | os.PathLike[str] = RAINIER, *, device: str = "auto") -> Self:
        """With Rainier's input and sampling settings."""
        prompt = generation.RAINIER_PROMPT
        return cls(model, generation.RAINIER_SAMPLING, prompt=prompt, device=device)

    def identity(self) -> object:
        return ["transformers", self._source.fingerprint, self._prompt, asdict(self._sampling)]

    def generate(self, questions: Sequence[Question]) -> Iterator[list[str]]:
        for question in questions:
            with self._lock:
                samples = self._sample(question)
            yield samples

    def _sample(self, question: Question) -> list[str]:
        import torch

        prompt = generation.fill(self._prompt, question)
        ids = self._source.tokens(prompt)
        if len(ids) > self._room():
            raise InputError(
                f"the prompt for {question.text[:80]!r} takes {len(ids):,} tokens, "
                f"and {self._source.name} has room for {self._room():,}"
            )
        model, sampling = self._source.model, self._sampling
        inputs = torch.tensor([ids], device=model.device)
        gpus = [model.device] if model.device.type == "cuda" else []
        with torch.inference_mode(), torch.random.fork_rng(gpus):
            torch.manual_seed(generation.seed_for(sampling, prompt))
            output = model.generate(
                **self._read_once(inputs),
                do_sample=True,
                num_beams=1,
                top_k=0,
                repetition_penalty=1.0,
                top_p=float(sampling.top_p),
                temperature=float(sampling.temperature),
                max_new_tokens=sampling.max_tokens,
                eos_token_id=self._source.line_ends,
                pad_token_id=self._source.tokenizer.eos_token_id,
            )
        written = output[:, 1 if model.config.is_encoder_decoder else len(ids) :]
        texts = self._source.tokenizer.batch_decode(written, skip_special_tokens=True)
        return list(map(generation.first_line, texts))

    def _read_once(self, inputs: Any) -> dict[str, Any]:
        """Arguments for `generate` that run the prompt once for all of its samples."""
        model, samples = self._source.model, self._sampling.samples
        if model.config.is_encoder_decoder or inputs.shape[1] == 1:
            extra = {"num_return_sequences": samples}
        else:
            read = model.base_model(inputs[:, :-1], use_cache=True)
            inputs, extra = inputs.repeat(samples, 1), select_rows(read, inputs.new_zeros(samples))
        return {"input_ids": inputs, "attention_mask": inputs.new_ones(inputs.shape), **extra}

    def _room(self) -> int:
        config = self._source.config
        positions: int = getattr(config, "max_position_embeddings", _T5_INPUT_TOKENS)
        return positions - (0 if config.is_encoder_decoder else self._sampling.max_tokens)
