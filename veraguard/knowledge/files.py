"""Reads questions: a user's table, or a JSON array as GKP and Rainier write it."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from veraguard.arguments import as_text, as_texts
from veraguard.errors import InputError
from veraguard.knowledge.questions import LETTERS, Question, one_line
from veraguard.tables import BadRow, Table

MAX_QUESTIONS = 100_000
MAX_ARRAY_BYTES = 200_000_000

_QUESTION = ("question", "query")
_OPTIONS = ("options", "choices", "cands")
_KNOWLEDGE = ("knowledge", "knowledges")
_OPTION_COLUMN = re.compile(r"(?:option|choice)[ _-]?(\d{1,2}|[a-z])|([a-z])")
_LETTER = re.compile(r"\(?([A-Z])[).]?")
_MASK = "<mask>"
_NUMBERS = "no zero one two three four five six seven eight nine ten".split()  # noqa: SIM905

Fields = dict[str, Any]


class Record(NamedTuple):
    question: Question
    knowledge: list[str] | None


def read_questions(path: str | os.PathLike[str]) -> list[Question]:
    """The questions of a CSV, JSON lines, GKP or Rainier file. One faulty row refuses the file."""
    return [record.question for record in read_records(Path(path))]


def read_records(path: Path) -> list[Record]:
    records: list[Record] = []
    for place, values in _array(path) if _is_array(path) else _table(path):
        if len(records) == MAX_QUESTIONS:
            raise InputError(f"{path} has more than {MAX_QUESTIONS:,} questions; split it")
        try:
            records.append(_record({key.strip().casefold(): each for key, each in values.items()}))
        except InputError as error:
            raise InputError(f"{path}, {place}: {error}") from None
    if not records:
        raise InputError(f"{path} has no questions")
    return records


def _is_array(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return re.match(r"\s*\[\s*[{\]]", file.read(4096)) is not None


def _array(path: Path) -> Iterator[tuple[str, Fields]]:
    if path.stat().st_size > MAX_ARRAY_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_ARRAY_BYTES:,} bytes; split it")
    try:
        items = json.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    for number, item in enumerate(items, start=1):
        if not isinstance(item, dict):
            raise InputError(f"{path}, item {number}: not a JSON object")
        yield f"item {number}", item


def _table(path: Path) -> Iterator[tuple[str, Fields]]:
    with Table(path, *([name] for name in _QUESTION)) as table:
        for row in table:
            if isinstance(row, BadRow):
                raise InputError(f"{path}, line {row.line}: {row.problem}")
            yield f"line {row.line}", row.values


def _record(fields: Fields) -> Record:
    if not any(name in fields for name in _QUESTION):
        raise InputError("it needs the key 'question' or 'query'")
    text = as_text(_first(fields, _QUESTION) or "", "the question")
    context = _first(fields, ("context",)) or ""
    # Rainier's query goes on to list the options, and then any context.
    if len(parts := re.split(r"\\n\s*(?=\([Aa]\) )", text, maxsplit=1)) == 2:
        text = parts[0]
        context = context or parts[1].partition("\\n")[2].replace("\\n", " ")
    options = _options(fields, text)
    answer = _answer(_first(fields, ("answer",)), options)
    # T5 has no token for "<".
    question = Question(text.replace(_MASK, "_"), options, answer, context)
    if not any(name in fields for name in _KNOWLEDGE):
        return Record(question, None)
    return Record(question, _list(_first(fields, _KNOWLEDGE) or [], "knowledge"))


def _first(fields: Fields, names: tuple[str, ...]) -> Any:
    filled = (fields[name] for name in names if fields.get(name) is not None)
    return next((each for each in filled if not isinstance(each, str) or each.strip()), None)


def _options(fields: Fields, text: str) -> list[str]:
    if (listed := _first(fields, _OPTIONS)) is not None:
        options = _list(listed, "options")
        if len(options) == 1 and isinstance(listed, str):
            raise InputError(f"put | between the options in {listed[:80]!r}")
        return options
    if options := _option_columns(fields):
        return options
    # GKP leaves out the options of NumerSense and of CommonsenseQA 2.0.
    if _MASK in text:
        return _NUMBERS
    if "topic_prompt" in fields or str(fields.get("answer")).strip().casefold() in ("yes", "no"):
        return ["yes", "no"]
    raise InputError(
        "there are no options; give them under 'options' with | between them, "
        "or in columns named A, B and so on"
    )


def _option_columns(fields: Fields) -> list[str]:
    """Columns such as A and B, or option 1 and option 2, in the order of their labels."""
    labelled = {
        (found[1] or found[2]).upper(): _word(value)
        for name, value in fields.items()
        if (found := _OPTION_COLUMN.fullmatch(name))
    }
    numbers = map(str, range(0 if "0" in labelled else 1, len(LETTERS) + 2))
    labels = list(LETTERS if "A" in labelled else numbers)
    cells = [labelled.get(label) or "" for label in labels]
    options = [cell.strip() for cell in as_texts(cells, "options")]
    while options and not options[-1]:
        options.pop()
    return options


def _list(value: Any, name: str) -> list[str]:
    """A JSON list, or a cell that holds one, or a cell with | or line breaks between its items."""
    if isinstance(value, str) and re.fullmatch(r"\s*\[.*\]\s*", value, re.DOTALL):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise InputError(f"{name} is not a JSON list; put | between its items") from None
    elif isinstance(value, str):
        value = re.split(r"\|" if "|" in value else r"[\r\n]+", value.strip().strip("|"))
    return as_texts(list(map(_word, value)) if isinstance(value, list) else value, name)


def _word(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value


def _answer(value: Any, options: list[str]) -> str | None:
    """An option's text, else its letter. A position could count from 0 or 1, so it is refused."""
    if value is None:
        return None
    answer = one_line(as_text(_word(value), "the answer"))
    for fold in (str, str.casefold):
        for option in options:
            if fold(one_line(option)) == fold(answer):
                return option
    letter = _LETTER.fullmatch(answer.upper())
    if letter and LETTERS.index(letter[1]) < len(options):
        return options[LETTERS.index(letter[1])]
    raise InputError(f"the answer {answer[:80]!r} is not the text or the letter of an option")
