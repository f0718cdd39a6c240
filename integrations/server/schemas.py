"""The bodies of requests and answers, as the OpenAPI document shows them."""

from pydantic import BaseModel, ConfigDict, Field

from veraguard.pipeline.report import Action

_DEFAULT = "The server's if left out."


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class CheckRequest(_Request):
    text: str = Field(examples=["Ice is cold. The moon is made of cheese."])
    context: str | None = Field(None, description="The user's question, or any premise.")
    action: Action | None = Field(None, description=_DEFAULT)
    threshold: float | None = Field(None, ge=0, le=1, description=_DEFAULT)
    scope: bool | None = Field(
        None, description=f"Leave advice, fiction and the like unchecked. {_DEFAULT}"
    )


class StreamStart(CheckRequest):
    text: str = ""
    report: bool = Field(False, description="End with the full report, dropped text included.")


class StreamChunk(_Request):
    text: str


class ScoreRequest(_Request):
    statements: list[str] = Field(examples=[["Ice is cold.", "Ice is hot."]], fail_fast=True)
    context: str | list[str | None] | None = Field(None, description="One for all, or one each.")


class Scores(BaseModel):
    scores: list[float] = Field(description="From 0 (absurd) to 1 (plainly true), in order.")


class RemoteClaim(_Request):
    text: str
    context: str | None = None


class AssessRequest(_Request):
    claims: list[RemoteClaim] = Field(fail_fast=True)
    scope: bool = Field(False, description="Give advice, fiction and the like a reason, unscored.")


class DropRequest(_Request):
    text: str
    starts: list[int] = Field(description="The `start` of each statement to drop.", fail_fast=True)


class Dropped(BaseModel):
    text: str


class Problem(BaseModel):
    message: str
    type: str
    param: None
    code: str


class Failure(BaseModel):
    error: Problem
