"""What generators share: their interface, sampling settings and prompts."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from veraguard.arguments import as_text
from veraguard.errors import InputError
from veraguard.knowledge.questions import Question, unified

MAX_SAMPLES = 200
MAX_NEW_TOKENS = 1024

# Model-written, in the layout of Generated Knowledge Prompting (Liu et al. 2022).
FEW_SHOT_PROMPT = """\
Write one everyday fact that helps with each input.

Input: Where would you put a wet umbrella after coming indoors?
Knowledge: Umbrella stands are kept near the front door.

Input: What makes a puddle shrink on a sunny afternoon?
Knowledge: Heat turns liquid water into vapour.

Input: A goldfish could live for a week in an empty shoebox.
Knowledge: Fish need water to breathe.

Input: Two pairs of mittens have _ thumbs.
Knowledge: A pair is two mittens, and each mitten has one thumb.

Input: Why might a baker get up before dawn?
Knowledge: Dough takes hours to rise, and customers want bread in the morning.

Input: {question}
Knowledge:"""
RAINIER_PROMPT = "{question_with_options}"

_SLOTS = ("{question}", "{question_with_options}")


@runtime_checkable
class Generator(Protocol):
    """A source of knowledge."""

    def identity(self) -> object | None:
        """The model and its settings as JSON values, to key the cache; None turns caching off."""

    def generate(self, questions: Sequence[Question]) -> Iterable[Sequence[str]]:
        """The samples for each question, in order. What is yielded early is cached early."""


@dataclass(frozen=True)
class Sampling:
    """The defaults are GKP's. A sample ends at its first line break."""

    samples: int = 20
    max_tokens: int = 64
    top_p: float = 0.5
    temperature: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        check_count(self.samples, "samples", MAX_SAMPLES)
        check_count(self.max_tokens, "max_tokens", MAX_NEW_TOKENS)
        for name, value, most in [("top_p", self.top_p, 1), ("temperature", self.temperature, 2)]:
            if not isinstance(value, int | float) or not 0 < value <= most:
                raise InputError(f"{name} must be above 0 and at most {most}, not {value!r}")
        if not isinstance(self.seed, int):
            raise InputError(f"seed must be a whole number, not {self.seed!r}")


def check_count(value: object, name: str, most: int) -> None:
    if not isinstance(value, int) or not 1 <= value <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")


GKP_SAMPLING = Sampling()
RAINIER_SAMPLING = Sampling(samples=10, max_tokens=32)


def as_prompt(prompt: object) -> str:
    """Without its trailing space, after which models write badly."""
    template = as_text(prompt, "prompt").replace("\r\n", "\n").rstrip()
    if sum(map(template.count, _SLOTS)) != 1:
        raise InputError(f"the prompt needs {' or '.join(_SLOTS)} in it, once")
    return template


def fill(prompt: str, question: Question) -> str:
    if _SLOTS[1] in prompt:
        return prompt.replace(_SLOTS[1], unified(question))
    return prompt.replace(_SLOTS[0], f"{question.context} {question.text}".strip())


def seed_for(sampling: Sampling, filled_prompt: str) -> int:
    """Each question has its own, so that its samples do not depend on the questions before it."""
    digest = hashlib.sha256(f"{sampling.seed} {filled_prompt}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 2


def first_line(sample: str) -> str:
    return sample.partition("\n")[0].strip()
