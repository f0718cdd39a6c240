"""A multiple-choice question, and UnifiedQA's way of writing one."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from veraguard.arguments import as_text, as_texts
from veraguard.errors import InputError

LETTERS = ascii_uppercase
# A backslash and an n, not a line break.
SEPARATOR = " \\n "
MAX_QUESTION_CHARACTERS = 10_000


@dataclass(frozen=True)
class Question:
    """`answer`, if known, is the text of the right option. No model ever sees it."""

    text: str
    options: Sequence[str]
    answer: str | None = None
    context: str = ""

    def __post_init__(self) -> None:
        text = one_line(as_text(self.text, "the question"))
        context = one_line(as_text(self.context, "the context"))
        options = tuple(map(one_line, as_texts(self.options, "options")))
        answer = None if self.answer is None else one_line(as_text(self.answer, "the answer"))
        if not text:
            raise InputError("the question is empty")
        if not 2 <= len(options) <= len(LETTERS):
            raise InputError(f"a question needs 2 to {len(LETTERS)} options, not {len(options)}")
        if "" in options:
            raise InputError(f"option {LETTERS[options.index('')]} is empty")
        if sum(map(len, (text, context, *options))) > MAX_QUESTION_CHARACTERS:
            raise InputError(
                f"a question with its options and context may have {MAX_QUESTION_CHARACTERS:,} "
                "characters"
            )
        if answer is not None and answer not in options:
            raise InputError(f"the answer {answer[:80]!r} is not one of the options")
        tidied = {"text": text, "options": options, "answer": answer, "context": context}
        for name, value in tidied.items():
            object.__setattr__(self, name, value)


def one_line(text: str) -> str:
    return " ".join(text.split())


def unified(question: Question, knowledge: str = "") -> str:
    options = " ".join(
        f"({letter}) {option}" for letter, option in zip(LETTERS, question.options, strict=False)
    )
    return SEPARATOR.join(filter(None, [question.text, options, question.context, knowledge]))
