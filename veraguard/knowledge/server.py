"""Generates knowledge on an OpenAI-compatible server."""

import json
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from veraguard.arguments import as_text
from veraguard.completions import Completions
from veraguard.errors import ModelError
from veraguard.http_client import Client, Refused
from veraguard.knowledge import generation
from veraguard.knowledge.generation import Sampling
from veraguard.knowledge.questions import Question

KEY_VARIABLE = "VERAGUARD_GENERATOR_KEY"

logger = logging.getLogger("veraguard")


class ServerGenerator:
    """Samples from `url`/completions, or with `chat`, from `url`/chat/completions.

    A sampling setting that the model refuses is left out. Fields in `extra` go into every request
    in place of ours, and a None there removes one.
    """

    def __init__(
        self,
        url: str,
        model: str,
        sampling: Sampling = generation.GKP_SAMPLING,
        *,
        prompt: str = generation.FEW_SHOT_PROMPT,
        chat: bool = False,
        concurrency: int = 8,
        api_key: str | None = None,
        extra: Mapping[str, object] | None = None,
    ) -> None:
        path = "/chat/completions" if chat else "/completions"
        self._server = Completions(Client(url, api_key, KEY_VARIABLE), path, concurrency, extra)
        self._model = as_text(model, "model")
        self._sampling = sampling
        self._prompt = generation.as_prompt(prompt)
        self._chat = chat
        self._takes_n = True

    def identity(self) -> object:
        server = self._server
        return [server.endpoint, self._model, self._prompt, asdict(self._sampling), server.extra]

    def generate(self, questions: Sequence[Question]) -> Iterator[list[str]]:
        varied = self._sampling.samples == 1 or not questions
        for samples in self._server.side_by_side(self._sample, questions):
            varied = varied or len(set(samples)) > 1
            yield samples
        if not varied:
            logger.warning(
                "%s gave each question the same sample every time; it may not be sampling",
                self._server.endpoint,
            )

    def _sample(self, question: Question, stopped: threading.Event) -> list[str]:
        prompt = generation.fill(self._prompt, question)
        samples: list[str] = []
        while (wanted := self._sampling.samples - len(samples)) and not stopped.is_set():
            # vLLM gives sample i the seed plus i, so a later request starts past those.
            seed = generation.seed_for(self._sampling, prompt) + len(samples)
            count = wanted if self._takes_n else 1
            try:
                samples += self._ask(prompt, seed, count, stopped)[:wanted]
            except Refused as error:
                if count == 1 or error.status not in (400, 422):
                    raise
                samples += self._ask(prompt, seed, 1, stopped)[:wanted]
                self._takes_n = False
        return samples

    def _ask(self, prompt: str, seed: int, count: int, stopped: threading.Event) -> list[str]:
        messages = [{"role": "user", "content": prompt}]
        asked = {"messages": messages} if self._chat else {"prompt": prompt}
        # Servers take what is left out from the model's own settings.
        settings = {
            "seed": seed,
            "max_tokens": self._sampling.max_tokens,
            "top_p": self._sampling.top_p,
            "temperature": self._sampling.temperature,
            "stop": ["\n"],
        }
        required = {"model": self._model, "n": count, **asked}
        choices = self._server.choices(required, settings, stopped)
        try:
            texts = [each["message"]["content"] if self._chat else each["text"] for each in choices]
            texts = [as_text(text or "", "a sample") for text in texts]
        except (ValueError, LookupError, TypeError):
            quoted = self._server.client.quote(json.dumps(choices))
            raise ModelError(
                f"{self._server.endpoint} answered with no choices that hold text: {quoted}"
            ) from None
        # A chat model may leave blank lines after its reasoning, or repeat the prompt's last word.
        lines = (generation.first_line(text.lstrip() if self._chat else text) for text in texts)
        return [line.removeprefix("Knowledge:").strip() for line in lines]
