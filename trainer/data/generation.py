"""The two jobs that use a language model: rewriting questions, and guessing answers."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from veraguard.errors import ModelError
from veraguard.knowledge.pretrained import Pretrained, select_rows
from veraguard.trainer.data.conversion import Statements, convert, needs_rewriting, with_context
from veraguard.trainer.data.english.surface import split_last_sentence, tidy
from veraguard.trainer.data.items import Item

BATCH_SIZE = 32
MAX_INPUT_TOKENS = 256
MAX_ANSWER_TOKENS = 10


class Seq2SeqConverter:
    """Rewrites "question </s> option", the input of Chen et al.'s (2021) converter.

    As in Vera, it sees only a question's last sentence, and no cloze or continuation.
    """

    def __init__(self, name: str, device: str = "auto") -> None:
        source = Pretrained(name, device)
        self._tokenizer, self._model = source.tokenizer, source.model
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


class _Branch(NamedTuple):
    tokens: tuple[int, ...]
    samples: int
    probability: float
    parent: int


class AnswerSampler:
    """Samples short answers from a seq2seq or a causal model, which is not shown the options."""

    def __init__(self, name: str, device: str = "auto") -> None:
        source = Pretrained(name, device)
        self._tokenizer, self._model = source.tokenizer, source.model
        self._stops = set(source.line_ends)

    @torch.inference_mode()
    def __call__(self, question: str, samples: int, seed: int) -> dict[str, float]:
        """Each distinct answer that came to an end, with the probability of generating it.

        Samples that agree so far share a row and finished ones leave, unlike in `generate`.
        """
        torch.manual_seed(seed)
        steps = self._next_token_probabilities(question)
        branches, probabilities = [_Branch((), samples, 1.0, 0)], next(steps)
        answers: dict[str, float] = {}
        while True:
            grown = list(_grow(branches, probabilities, samples))
            for ended in (each for each in grown if each.tokens[-1] in self._stops):
                text = self._tokenizer.decode(ended.tokens, skip_special_tokens=True)
                if answer := text.partition("\n")[0].strip():
                    answers[answer] = max(answers.get(answer, 0.0), ended.probability)
            branches = [each for each in grown if each.tokens[-1] not in self._stops]
            if not branches or len(branches[0].tokens) == MAX_ANSWER_TOKENS:
                return answers
            probabilities = steps.send(branches)

    def _next_token_probabilities(self, question: str) -> Generator[Tensor, list[_Branch], None]:
        """One row for the prompt, and then one for each branch that is sent."""
        model = self._model
        seq2seq = model.config.is_encoder_decoder
        prompt = question if seq2seq else f"Question: {question}\nAnswer:"
        ids = self._tokenizer(prompt, truncation=True, max_length=MAX_INPUT_TOKENS)["input_ids"]
        tokens = torch.tensor([ids], device=model.device)
        if seq2seq:
            encoded = model.get_encoder()(input_ids=tokens).last_hidden_state
            tokens = tokens.new_tensor([[model.generation_config.decoder_start_token_id]])
        past: dict[str, Any] = {}
        while True:
            inputs: dict[str, Any] = {"decoder_input_ids" if seq2seq else "input_ids": tokens}
            if seq2seq:
                inputs["encoder_outputs"] = BaseModelOutput(encoded.expand(len(tokens), -1, -1))
            output = model(**inputs, **past, use_cache=True)
            branches = yield output.logits[:, -1].softmax(-1)
            past = select_rows(output, tokens.new_tensor([each.parent for each in branches]))
            tokens = tokens.new_tensor([each.tokens[-1:] for each in branches])


def _grow(branches: list[_Branch], probabilities: Tensor, samples: int) -> Iterator[_Branch]:
    draws = torch.multinomial(probabilities, samples, replacement=True).tolist()
    for row, branch in enumerate(branches):
        for token, count in Counter(draws[row][: branch.samples]).items():
            probability = branch.probability * probabilities[row, token].item()
            yield _Branch((*branch.tokens, token), count, probability, row)
