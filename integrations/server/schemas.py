"""The bodies of requests and answers, as the OpenAPI document shows them."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from veraguard.integrations.server.surrogates import mend
from veraguard.pipeline.report import Action, DropCause

_DEFAULT = "The server's if left out."
_TEXT = "Ice is cold. The moon is made of cheese."


def _example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _mend(cls, body: object) -> object:
        return mend(body) if isinstance(body, dict) else body


class CheckRequest(_Request):
    model_config = _example(
        text=_TEXT, context=[{"role": "user", "content": "Tell me two facts."}], action="drop"
    )

    text: str
    context: str | list[dict[str, Any]] | None = Field(
        None,
        description="The user's question, any premise, or the conversation so far: a list of "
        "OpenAI or Anthropic messages, each with `role` and `content`.",
    )
    action: Action | None = Field(None, description=_DEFAULT)
    threshold: float | None = Field(None, ge=0, le=1, description=_DEFAULT)
    scope: bool | None = Field(
        None, description=f"Leave stories, quotations and the like unchecked. {_DEFAULT}"
    )


class StreamStart(CheckRequest):
    model_config = _example(text=_TEXT, action="drop")

    text: str = ""
    report: bool = Field(False, description="End with the full report, dropped text included.")
    statements: bool = Field(
        False,
        description="Also send a line with each `statement` once it is checked. Needs `report`, "
        "which has the last word: a later sentence can take an earlier one back.",
    )

    @model_validator(mode="after")
    def _statements_need_report(self) -> Self:
        if self.statements and not self.report:
            raise ValueError('statements shows dropped text too, so it needs "report": true')
        return self


class StreamChunk(_Request):
    text: str


class ScoreRequest(_Request):
    model_config = _example(statements=["Ice is cold.", "Ice is hot."])

    statements: list[str] = Field(fail_fast=True)
    context: str | list[str | None] | None = Field(None, description="One for all, or one each.")


class Scores(BaseModel):
    scores: list[float] = Field(description="From 0 (absurd) to 1 (plainly true), in order.")


class RemoteClaim(_Request):
    text: str
    context: str | None = None


class ReadRequest(_Request):
    model_config = _example(claims=[{"text": "Ice is cold."}])

    claims: list[RemoteClaim] = Field(fail_fast=True)


class AssessRequest(ReadRequest):
    scope: bool = Field(
        False, description="Give stories, quotations and the like a reason in place of a score."
    )


class DropRequest(_Request):
    model_config = _example(text=_TEXT, starts=[13], explain=True)

    text: str
    starts: list[int] = Field(description="The `start` of each statement to drop.", fail_fast=True)
    explain: bool = Field(False, description="Add `dropped_because` to the answer.")


class Dropped(BaseModel):
    text: str
    dropped_because: dict[int, DropCause] | None = Field(
        None,
        description="By `start`, for each statement that went. Others may go with a chosen one.",
    )


class Problem(BaseModel):
    message: str = Field(description="The cause, in words.")
    type: str = Field(description="`server_error` for a 5xx status, else `invalid_request_error`.")
    param: None
    code: str = Field(
        description="`invalid_request` (400, 415, 422), `invalid_api_key` (401), `forbidden` "
        "(403), `not_found` (404), `timeout` (408), `too_large` (413), `implausible` (422), "
        "`overloaded` (429), `model_error` or `internal_error` (500), `upstream_error` (502), "
        "`not_ready` (503) or `upstream_timeout` (504)."
    )


class Failure(BaseModel):
    model_config = _example(
        error={
            "message": "text: Field required",
            "type": "invalid_request_error",
            "param": None,
            "code": "invalid_request",
        }
    )

    error: Problem
