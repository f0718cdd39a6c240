"""A verifier that runs in another process, behind `veraguard serve`."""

import json
from collections.abc import Iterator, Sequence
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from veraguard.errors import ModelError
from veraguard.http_client import Client, Refused, Unanswered
from veraguard.stored import check_format
from veraguard.verifiers.claims import Assessment, Claim, Reading

FORMAT_VERSION = 1
KEY_VARIABLE = "VERAGUARD_API_KEY"

_CLAIMS_A_REQUEST = 256

Answer = TypeVar("Answer", bound=BaseModel)


class ServerInfo(BaseModel):
    format_version: int = Field(description="The version of the requests and answers.")
    model: str
    action: str
    threshold: float
    scope: bool
    max_body_bytes: int
    calibrated: bool = Field(default=True, description="Whether scores read as probabilities.")


class RemoteAssessment(BaseModel):
    score: float | None = Field(description="From 0 to 1, or null if there is a reason.")
    reason: str | None
    explanation: str | None = Field(default=None, description="A judge's reason for its score.")


class Assessments(BaseModel):
    assessments: list[RemoteAssessment]


class RemoteReading(BaseModel):
    kinds: dict[str, float] = Field(description="How likely it is a claim, advice, fiction, ...")
    roles: dict[str, float] = Field(description="In a message: a circumstance, a belief, ...")
    topic: list[float] = Field(description="A unit vector, near those of related sentences.")


class Readings(BaseModel):
    readings: list[RemoteReading] = Field(description="Empty if the server has no scope model.")


class RemoteBackend:
    """Sends claims to a server. The first one opens the connection."""

    def __init__(self, url: str, api_key: str | None = None) -> None:
        self._client = Client(url, api_key, KEY_VARIABLE)
        self._name = f"the server at {self._client.url}"
        self._known: ServerInfo | None = None

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        found: list[Assessment] = []
        for count, body in _bodies(claims, self._info().max_body_bytes):
            answer = self._call("/v1/assess", body, Assessments).assessments
            if len(answer) != count:
                raise ModelError(f"{self._name} gave {len(answer)} answers to {count} statements")
            found += [Assessment(each.score, each.reason, each.explanation) for each in answer]
        return found

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        return [
            Reading(each.kinds, each.roles, each.topic)
            for _, body in _bodies(list(map(Claim, sentences)), self._info().max_body_bytes)
            for each in self._call("/v1/read", body, Readings).readings
        ]

    def is_calibrated(self) -> bool:
        return self._info().calibrated

    def _info(self) -> ServerInfo:
        info = self._known or self._call("/v1/info", None, ServerInfo)
        check_format(info.format_version, FORMAT_VERSION, self._name, ModelError)
        self._known = info
        return info

    def _call(self, path: str, body: bytes | None, shape: type[Answer]) -> Answer:
        try:
            return shape.model_validate_json(self._client.request(path, body))
        except ValidationError:
            raise ModelError(f"{self._name} does not answer as `veraguard serve` does") from None
        except Unanswered as error:
            self._known = None  # It may come back with another model,
            raise ModelError(f"{error}; is `veraguard serve` running?") from error
        except Refused:
            self._known = None  # or with a lower limit.
            raise


def _bodies(claims: Sequence[Claim], limit: int) -> Iterator[tuple[int, bytes]]:
    """Request bodies of at most `limit` bytes, each with the number of claims in it."""
    frame = b'{"claims":[%s]}'
    items: list[bytes] = []
    size = len(frame)
    for text, context in claims:
        fields = {"text": text, "context": context}
        item = json.dumps(fields, ensure_ascii=False).encode()
        if len(frame) + len(item) > limit:
            raise ModelError(
                f"a statement and its context take {len(item):,} bytes, and the server takes "
                f"{limit:,} a request; shorten them, or raise its --max-body-bytes"
            )
        if size + len(item) > limit or len(items) == _CLAIMS_A_REQUEST:
            yield len(items), frame % b",".join(items)
            items, size = [], len(frame)
        items.append(item)
        size += len(item) + 1
    if items:
        yield len(items), frame % b",".join(items)
