"""Generates knowledge on an OpenAI-compatible server."""

import json
import logging
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection

import tenacity

from veraguard.arguments import as_text
from veraguard.errors import InputError, ModelError, summarise
from veraguard.knowledge import generation
from veraguard.knowledge.generation import Sampling
from veraguard.knowledge.questions import Question, one_line
from veraguard.verifiers.served import clean_key, parse_url

KEY_VARIABLE = "VERAGUARD_GENERATOR_KEY"
MAX_CONCURRENCY = 256

_ATTEMPTS = 10
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.5, max=30)
_LONGEST_WAIT_SECONDS = 60
_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 600
_MAX_ANSWER_BYTES = 16_000_000

logger = logging.getLogger("veraguard")


class _Refused(ModelError):
    """The server did not answer 200."""

    def __init__(self, message: str, status: int = 0, retry_after: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.wait = min(float(retry_after), _LONGEST_WAIT_SECONDS) if retry_after.isdecimal() else 0


class ServerGenerator:
    """Asks `url`/completions, or with `chat`, `url`/chat/completions, with any `extra` fields."""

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
        generation.check_count(concurrency, "concurrency", MAX_CONCURRENCY)
        self._address = parse_url(as_text(url, "url"), "the generator's URL")
        self._path = self._address.path + ("/chat/completions" if chat else "/completions")
        self._endpoint = self._address._replace(path=self._path).geturl()
        self._model = as_text(model, "model")
        self._sampling = sampling
        self._prompt = generation.as_prompt(prompt)
        self._chat = chat
        self._concurrency = concurrency
        self._key = clean_key(api_key or os.getenv(KEY_VARIABLE))
        self._takes_n = True
        try:
            self._extra = json.loads(json.dumps({**(extra or {})}))
        except (TypeError, ValueError):
            raise InputError("extra must be a JSON object") from None

    def identity(self) -> object:
        return [self._endpoint, self._model, self._prompt, asdict(self._sampling), self._extra]

    def generate(self, questions: Sequence[Question]) -> Iterator[list[str]]:
        stopped = threading.Event()
        pool = ThreadPoolExecutor(self._concurrency)
        varied = self._sampling.samples == 1 or not questions
        try:
            for samples in pool.map(partial(self._sample, stopped=stopped), questions):
                varied = varied or len(set(samples)) > 1
                yield samples
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
        if not varied:
            logger.warning(
                "%s gave each question the same sample every time; it may not be sampling",
                self._endpoint,
            )

    def _sample(self, question: Question, stopped: threading.Event) -> list[str]:
        prompt = generation.fill(self._prompt, question)
        samples: list[str] = []
        while (wanted := self._sampling.samples - len(samples)) and not stopped.is_set():
            # vLLM gives sample i the seed plus i, so a later request starts past those.
            seed = generation.seed_for(self._sampling, prompt) + len(samples)
            ask = partial(self._ask_patiently, prompt, seed, stopped=stopped)
            count = wanted if self._takes_n else 1
            try:
                samples += ask(count)[:wanted]
            except _Refused as error:
                if count == 1 or error.status not in (400, 422):
                    raise
                samples += ask(1)[:wanted]
                self._takes_n = False
        return samples

    def _ask_patiently(
        self, prompt: str, seed: int, count: int, stopped: threading.Event
    ) -> list[str]:
        def sleep(seconds: float) -> None:
            if stopped.wait(seconds):
                raise ModelError("generation was stopped")

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            wait=_wait,
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            sleep=sleep,
            reraise=True,
        )
        return self._texts(retrying(self._post, self._body(prompt, seed, count)))

    def _body(self, prompt: str, seed: int, count: int) -> bytes:
        # Servers take what is left out from the model's own settings.
        fields = {
            "model": self._model,
            "n": count,
            "seed": seed,
            "max_tokens": self._sampling.max_tokens,
            "top_p": self._sampling.top_p,
            "temperature": self._sampling.temperature,
            "stop": ["\n"],
        }
        if self._chat:
            fields["messages"] = [{"role": "user", "content": prompt}]
        else:
            fields["prompt"] = prompt
        return json.dumps(self._extra | fields).encode()

    def _post(self, body: bytes) -> bytes:
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        kind = HTTPSConnection if self._address.scheme == "https" else HTTPConnection
        try:
            with closing(kind(self._address.netloc, timeout=_CONNECT_SECONDS)) as connection:
                connection.connect()
                connection.sock.settimeout(_ANSWER_SECONDS)
                connection.request("POST", self._path, body, headers)
                with connection.getresponse() as response:
                    answer = response.read(_MAX_ANSWER_BYTES)
        except (OSError, HTTPException) as error:
            raise ModelError(f"no answer from {self._endpoint}: {summarise(error)}") from error
        if response.status != 200:
            message = f"{self._endpoint} answered HTTP {response.status}: {self._quote(answer)}"
            raise _Refused(message, response.status, response.getheader("Retry-After", ""))
        return answer

    def _texts(self, answer: bytes) -> list[str]:
        try:
            choices = json.loads(answer)["choices"]
            texts = [each["message"]["content"] if self._chat else each["text"] for each in choices]
            lines = [generation.first_line(as_text(text or "", "a sample")) for text in texts]
        except (ValueError, LookupError, TypeError, RecursionError):
            lines = []
        if not lines:
            raise ModelError(f"{self._endpoint} answered with no choices: {self._quote(answer)}")
        # A chat model may repeat the prompt's last word.
        return [line.removeprefix("Knowledge:").strip() for line in lines]

    def _quote(self, answer: bytes) -> str:
        text = one_line(answer[:4096].decode(errors="replace"))
        return (text.replace(self._key, "[the key]") if self._key else text)[:300]


def _is_passing(error: BaseException) -> bool:
    return isinstance(error, _Refused) and (error.status == 429 or 500 <= error.status < 600)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACK_OFF(state), error.wait if isinstance(error, _Refused) else 0)
