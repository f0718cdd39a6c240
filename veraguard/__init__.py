"""Catches commonsense errors in what language models write."""

from veraguard.decorator import guarded
from veraguard.errors import ImplausibleError, InputError, ModelError, VeraguardError
from veraguard.formats import DataResult, Guard
from veraguard.pipeline.report import Report, Statement
from veraguard.verifiers.verifier import Verifier

__all__ = [
    "DataResult",
    "Guard",
    "ImplausibleError",
    "InputError",
    "ModelError",
    "Report",
    "Statement",
    "VeraguardError",
    "Verifier",
    "guarded",
]
