import asyncio
import copy
import dataclasses
import enum
from collections import OrderedDict
from typing import Annotated, Literal, NamedTuple

import pydantic
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel, ConfigDict, Field, RootModel, field_validator

from veraguard import Guard, ImplausibleError, InputError, guarded

MIXED, KEPT, WRONG = "Ice is cold. Rocks are cheese.", "Ice is cold.", "Rocks are cheese."


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")
    answer: str = Field(alias="Answer")
    doubled: int = 0

    @field_validator("doubled")
    @classmethod
    def _double(cls, number):
        return 2 * number


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    answer: str
    steps: list = dataclasses.field(default_factory=list)


class Pair(NamedTuple):
    answer: str
    confidence: float


class Raw(BaseModel):
    """Its validators take only what the model wrote, and fail on their own result."""

    answer: str = Field(min_length=5)
    tags: list[str]
    numbers: pydantic.Json[list[int]] = []

    @field_validator("tags", mode="before")
    @classmethod
    def _split(cls, tags):
        return tags.split(",")


@dataclasses.dataclass
class Price:
    answer: Annotated[str, Field(min_length=5)]
    cents: int

    def __post_init__(self):
        self.cents *= 100
        assert not self.answer.startswith("Mud")


@dataclasses.dataclass
class Seeded:
    answer: str
    seed: dataclasses.InitVar[int]


@pydantic.dataclasses.dataclass(frozen=True)
class Aliased:
    answer: str = Field(alias="Answer")


class Strict(BaseModel):
    steps: list[str] = Field(min_length=2)
    label: Literal["Rain is cheese.", "other"] = "other"


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (lambda text: {"answer": text, "confidence": 0.9}, ("answer",)),
        (lambda text: OrderedDict(answer=text), ("answer",)),
        (lambda text: {"question": "Why?", "choices": [{"text": text}]}, ("choices", 0, "text")),
        (lambda text: Model(Answer=text, doubled=1), ("answer",)),
        (lambda text: Model(Answer="Rain is wet.", note=text), ("note",)),
        (lambda text: RootModel[list[str]]([text]), (0,)),
        (lambda text: Raw(answer=text, tags="a,b", numbers="[1]"), ("answer",)),
        (lambda text: Price(text, 1), ("answer",)),
        (lambda text: Seeded(text, 1), ("answer",)),
        (lambda text: Aliased(Answer=text), ("answer",)),
        (lambda text: {"choices": [{"message": {"t": text}}]}, ("choices", 0, "message", "t")),
        (lambda text: Pair(text, 0.9), ("answer",)),
        (lambda text: Record("", [1, None, {"text": text}]), ("steps", 2, "text")),
        (lambda text: {"all": [HumanMessage(WRONG), AIMessage(text)]}, ("all", 1)),
    ],
)
def test_the_same_type_comes_back_and_each_flag_names_its_field(cheese, drop, reports, make, path):
    value = make(MIXED)
    result = Guard(cheese, "drop").check_data(value)
    assert (result.value, type(result.value)) == (make(KEPT), type(value))
    assert [(f.path, f.text, f.start) for f in result.flagged] == [(path, WRONG, 13)]
    assert drop(lambda: value)() == make(KEPT)
    assert [[each.path for each in report.flagged] for report in reports] == [[path]]
    assert value == make(MIXED) and not result.ok


def test_an_array_loses_an_emptied_string_and_a_field_keeps_it(cheese):
    result = Guard(cheese, "drop").check_data({"a": WRONG, "b": [WRONG, "", KEPT], "c": (WRONG,)})
    assert result.value == {"a": "", "b": ["", KEPT], "c": ()}
    assert Guard(cheese, "drop").check_data((WRONG, 0.9)).value == ("", 0.9)


def test_keys_ids_and_labels_are_never_scored(cheese, received):
    choice = enum.StrEnum("Choice", {"a": WRONG}).a
    value = {
        WRONG: ["cheese", "blue cheese"],
        "user_id": WRONG,
        "kind": choice,
        "a": KEPT,
        "b": "Is it cheese?",
    }
    result = asyncio.run(Guard(cheese, "drop").acheck_data(value))
    assert (received, result.ok, result.checked, result.unchecked) == ([KEPT], True, 1, 1)
    assert result.value is value


def test_flag_changes_nothing_and_raise_names_the_field(cheese):
    value = {"steps": [KEPT, MIXED]}
    assert Guard(cheese).check_data(copy.deepcopy(value)).value == value
    with pytest.raises(ImplausibleError) as caught:
        Guard(cheese, "raise").check_data(value)
    [flag] = caught.value.report.flagged
    assert (flag.path, caught.value.report.source[flag.start : flag.end]) == (("steps", 1), WRONG)


@pytest.mark.parametrize(
    "value",
    [
        Strict(steps=[KEPT, WRONG]),
        Strict(steps=[KEPT] * 2, label="Rain is cheese."),
        Raw(answer=WRONG, tags="a"),
        Price(WRONG, 1),
        Price(f"{WRONG} Mud is wet.", 1),
    ],
)
def test_a_drop_that_breaks_the_schema_raises(cheese, drop, value):
    for check in Guard(cheese, "drop").check_data, drop(lambda value: value):
        with pytest.raises(ImplausibleError, match="cheese"):
            check({"nested": value})


def test_a_retry_prefers_an_attempt_that_fits_its_schema(cheese):
    attempts = [Strict(steps=[MIXED, MIXED]), Strict(steps=[KEPT, WRONG])]
    assert guarded(Guard(cheese, "drop"), retries=1)(attempts.pop)().steps == [KEPT, KEPT]


def test_what_cannot_be_checked_is_refused(cheese):
    circle = []
    circle += [circle, circle]
    for value, cause in (circle, "itself"), (MIXED, "not str"), ({"a": iter([MIXED])}, "stream"):
        with pytest.raises(InputError, match=cause):
            Guard(cheese).check_data(value)


def test_a_stream_of_data_with_choices_is_not_taken_for_a_chat(drop):
    with pytest.raises(InputError, match="cannot guard a stream"):
        list(drop(lambda: iter([{"choices": [{"label": WRONG}]}]))())


def test_a_message_keeps_its_parsed_object_in_step(drop):
    record = Record(MIXED)
    message = AIMessage(f'{{"answer": "{MIXED}"}}', additional_kwargs={"parsed": record})
    assert drop(lambda: message)().additional_kwargs == {"parsed": Record(KEPT)}
