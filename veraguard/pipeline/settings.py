"""What the steps of the pipeline need to know of a guard."""

from typing import Protocol

from veraguard.pipeline.report import Action
from veraguard.verifiers.verifier import Verifier


class Settings(Protocol):
    verifier: Verifier
    action: Action
    threshold: float
    scope: bool
    second_opinion: Verifier | None
    reasoning_tags: tuple[tuple[str, str], ...]
    starts_in_reasoning: bool
