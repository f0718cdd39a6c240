"""Generates knowledge with vLLM, in this process. Written against vLLM 0.35.0."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import Any

from veraguard.errors import ModelError, require, summarise
from veraguard.knowledge import generation
from veraguard.knowledge.generation import Sampling
from veraguard.knowledge.pretrained import Pretrained
from veraguard.knowledge.questions import Question

__all__ = ["VLLMGenerator"]

# vLLM would take nearly all of the GPU, which the verifier and the answering model also need.
_ENGINE_DEFAULTS = {"gpu_memory_utilization": 0.5}
# The longest context that fits in memory. It changes no sample, so it is not in the cache's key.
_FIT_TO_MEMORY = {"max_model_len": -1}


class VLLMGenerator:
    """Samples all questions in one batch. Other keywords go to `vllm.LLM`, on first use."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        sampling: Sampling = generation.GKP_SAMPLING,
        *,
        prompt: str = generation.FEW_SHOT_PROMPT,
        **engine: Any,
    ) -> None:
        require("vllm", "vllm")
        self._source = Pretrained(model, "auto")
        self._sampling = sampling
        self._prompt = generation.as_prompt(prompt)
        self._options = _ENGINE_DEFAULTS | engine
        self._lock = threading.Lock()

    def identity(self) -> object:
        options = {name: repr(value) for name, value in self._options.items()}
        return ["vllm", self._source.fingerprint, self._prompt, asdict(self._sampling), options]

    def generate(self, questions: Sequence[Question]) -> list[list[str]]:
        prompts = [generation.fill(self._prompt, question) for question in questions]
        with self._lock:
            engine = self._engine
            with _as_model_error(f"vLLM cannot generate with {self._source.name}"):
                parameters = list(map(self._parameters, prompts))
                results = engine.generate(prompts, parameters, use_tqdm=False)
        return [[generation.first_line(each.text) for each in result.outputs] for result in results]

    def _parameters(self, prompt: str) -> Any:
        from vllm import SamplingParams

        return SamplingParams(
            n=self._sampling.samples,
            max_tokens=self._sampling.max_tokens,
            top_p=self._sampling.top_p,
            temperature=self._sampling.temperature,
            seed=generation.seed_for(self._sampling, prompt),
            stop=["\n"],
        )

    @cached_property
    def _engine(self) -> Any:
        if self._source.config.is_encoder_decoder:
            raise ModelError(
                f"{self._source.name} is a seq2seq model, which vLLM cannot run; use transformers"
            )
        # Left alone, vLLM reports its use to its makers, and logs among our results.
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
        # A forked engine could not start CUDA once the verifier has.
        os.environ.setdefault("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
        from vllm import LLM

        with _as_model_error(f"vLLM cannot load {self._source.name}"):
            return LLM(str(self._source.folder), **_FIT_TO_MEMORY | self._options)


@contextmanager
def _as_model_error(what: str) -> Iterator[None]:
    from vllm.exceptions import VLLMError

    try:
        yield
    except (VLLMError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"{what}: {summarise(error)}") from error
