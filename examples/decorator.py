"""`@guarded` on a function, a stream, an object and retries. Fixed texts stand in for a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from veraguard import Report, guarded

DRAFT = "Ice melts in the sun. Fish ride bicycles to school. Rain makes the ground wet."


def show_flags(report: Report) -> None:
    for statement in report.flagged:
        print(f"  flagged ({statement.score:.2f}): {statement.text}")


@guarded(action="drop", on_report=show_flags)
def answer() -> str:
    return DRAFT


@guarded(action="drop")
def stream_answer() -> Iterator[str]:
    for start in range(0, len(DRAFT), 4):
        yield DRAFT[start : start + 4]


@dataclass
class Facts:
    topic: str
    facts: list[str]


@guarded(action="drop")
def answer_as_object() -> Facts:
    return Facts("nature", ["Ice melts in the sun.", "Fish ride bicycles to school."])


@guarded(action="drop", retries=2, feedback="avoid")
def answer_carefully(avoid: Sequence[str] = ()) -> str:
    print(f"  generating, told to avoid {list(avoid)}")
    return DRAFT.replace("ride bicycles to school", "swim in water") if avoid else DRAFT


if __name__ == "__main__":
    print("A whole answer:")
    print(" ", answer())
    print("A stream, released a sentence at a time:")
    for piece in stream_answer():
        print(" ", repr(piece))
    print("Structured output:")
    print(" ", answer_as_object())
    print("With retries:")
    print(" ", answer_carefully())
