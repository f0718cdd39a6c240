"""The two jobs that use a language model: rewriting questions, and guessing answers."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from veraguard.errors import ModelError, summarise
from veraguard.model.devices import choose_device
from veraguard.model.hub import find_model
from veraguard.trainer.data.conversion import Statements, convert, needs_rewriting, with_context
from veraguard.trainer.data.english.surface import split_last_sentence, tidy
from veraguard.trainer.data.items import Item

__all__ = ["AnswerSampler", "Seq2SeqConverter"]

BATCH_SIZE = 32
MAX_INPUT_TOKENS = 256
MAX_ANSWER_TOKENS = 10


def _load(name: str, device: str) -> tuple[Any, Any]:
    folder = find_model(name)
    try:
        seq2seq = AutoConfig.from_pretrained(folder, trust_remote_code=False).is_encoder_decoder
        loader: Any = AutoModelForSeq2SeqLM if seq2seq else AutoModelForCausalLM
        model = loader.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        return tokenizer, model.to(choose_device(device)).eval()
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(f"Cannot load {name}: {summarise(error)}") from error


class Seq2SeqConverter:
    """Rewrites "question </s> option", the input of Chen et al.'s (2021) converter.

    As in Vera, it sees only a question's last sentence, and no cloze or continuation.
    """

    def __init__(self, name: str, device: str = "auto") -> None:
        self._tokenizer, self._model = _load(name, device)
        if not self._model.config.is_encoder_decoder:
            raise ModelError(f"{name} is not a seq2seq model, so it cannot convert questions.")

    def __call__(self, items: Sequence[Item], lenient: bool) -> list[Statements]:
        asked = {
            item: split_last_sentence(tidy(item.question))
            for item in items
            if needs_rewriting(item)
        }
        pairs = {(last, option) for item, (_, last) in asked.items() for option in item.options}
        ordered = sorted(pairs, key=lambda pair: (len(pair[0]) + len(pair[1]), pair))
        rewritten = dict(zip(ordered, self.rewrite(ordered), strict=True))

        def statements(item: Item) -> Statements:
            earlier, last = asked[item]
            context = f"{item.context} {earlier}"
            return [with_context(context, rewritten[last, option]) for option in item.options]

        return [statements(item) if item in asked else convert(item, lenient) for item in items]

    @torch.inference_mode()
    def rewrite(self, pairs: Sequence[tuple[str, str]]) -> list[str]:
        statements: list[str] = []
        for start in range(0, len(pairs), BATCH_SIZE):
            batch = pairs[start : start + BATCH_SIZE]
            inputs = self._tokenizer(
                [f"{question} </s> {option}" for question, option in batch],
                padding=True,
                truncation=True,
                max_length=MAX_INPUT_TOKENS,
                return_tensors="pt",
            ).to(self._model.device)
            limit = inputs["input_ids"].shape[1] + MAX_ANSWER_TOKENS
            output = self._model.generate(**inputs, do_sample=False, max_new_tokens=limit)
            statements += self._tokenizer.batch_decode(output, skip_special_tokens=True)
        return statements


class AnswerSampler:
    """Samples short answers from a seq2seq or a causal model, which is not shown the options."""

    def __init__(self, name: str, device: str = "auto") -> None:
        self._tokenizer, self._model = _load(name, device)
        self._stops = {self._tokenizer.eos_token_id}
        if not self._model.config.is_encoder_decoder:
            tokens = self._tokenizer.batch_decode([[n] for n in range(len(self._tokenizer))])
            self._stops |= {n for n, token in enumerate(tokens) if "\n" in token}

    @torch.inference_mode()
    def __call__(self, question: str, samples: int, seed: int) -> dict[str, float]:
        """Each distinct answer that came to an end, with the probability of generating it."""
        seq2seq = self._model.config.is_encoder_decoder
        inputs = self._tokenizer(
            question if seq2seq else f"Question: {question}\nAnswer:",
            truncation=True,
            max_length=MAX_INPUT_TOKENS,
            return_tensors="pt",
        ).to(self._model.device)
        torch.manual_seed(seed)
        output = self._model.generate(
            **inputs,
            do_sample=True,
            num_beams=1,
            temperature=1.0,
            top_k=0,
            top_p=1.0,
            num_return_sequences=samples,
            max_new_tokens=MAX_ANSWER_TOKENS,
            eos_token_id=sorted(self._stops),
            pad_token_id=self._tokenizer.eos_token_id,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[:, -len(output.logits) :]
        steps = [
            logits.log_softmax(-1).gather(1, tokens[:, step, None])
            for step, logits in enumerate(output.logits)
        ]
        so_far = torch.cat(steps, dim=1).cumsum(1).exp().tolist()
        answers: dict[str, float] = {}
        for row, probabilities in zip(tokens.tolist(), so_far, strict=True):
            end = next((step for step, token in enumerate(row) if token in self._stops), None)
            if end is not None:
                text = self._tokenizer.decode(row[: end + 1], skip_special_tokens=True)
                if answer := text.partition("\n")[0].strip():
                    answers[answer] = max(answers.get(answer, 0.0), probabilities[end])
        return answers
