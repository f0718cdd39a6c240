"""A checkpoint's optional reviewer: `review.json` and `review.safetensors`, beside its own files.

The weights are a linear head on a frozen language model's states: `weight`, of the shape
[layers, width], and `bias`.
"""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from veraguard.model.checkpoint import REVIEW_FILES, read_versioned
from veraguard.model.request import Request

FORMAT_VERSION = 1
SPEC_FILE, HEAD_FILE = REVIEW_FILES


class Reading(BaseModel):
    """Which model reads a statement, laid out how, and which of its states are taken.

    It reads the `preamble`, then a line each for the context, the statement and the `question`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    backbone: str
    revision: str | None = None
    # Counted from 1. Those above the highest are never loaded.
    layers: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
    preamble: str = Field(min_length=1, max_length=8192)
    context_label: str = "Context:"
    statement_label: str = "Sentence:"
    question: str = "Correct and sensible:"
    max_tokens: int = Field(default=128, ge=16, le=2048)


class ReviewSpec(BaseModel):
    """A checkpoint's logit z that is under `below` becomes `first_weight * z + head(states)`.

    The checkpoint's bias and temperature apply after that, so calibrating it keeps the reviewer.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    reading: Reading
    below: float
    first_weight: float


def find_review(folder: Path, request: Request) -> ReviewSpec | None:
    """The reviewer in a request's folder, unless there is none or the request leaves it out."""
    path = folder / SPEC_FILE
    if not (request.wants_review and path.exists()):
        return None
    return read_versioned(ReviewSpec, path, FORMAT_VERSION)
