"""Checks a whole value of any supported shape, and gives back the same type."""

import copy
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from pydantic import BaseModel, RootModel

from veraguard.errors import ImplausibleError, InputError, NotTextError
from veraguard.formats.clients import is_from_client, to_json, with_json
from veraguard.formats.content import (
    Json,
    is_changed,
    is_from,
    join_reports,
    object_at,
    passages_of,
    text_of,
    with_unread_audio,
)
from veraguard.formats.data import DataResult, FieldStatement, fields_of, is_prose, with_fields
from veraguard.formats.format import Format, Path
from veraguard.formats.langchain_messages import is_ai_message, is_message, message_body, with_body
from veraguard.formats.langchain_structured import (
    StructuredAnswer,
    after_drop,
    find_structured,
    split_json,
    with_json_text,
)
from veraguard.formats.openai_chat import message_texts
from veraguard.formats.providers import format_of
from veraguard.formats.redaction import Redactor
from veraguard.formats.rewriting import replace_text
from veraguard.formats.schemas import breaks_schema
from veraguard.pipeline.conversation import Context, Conversation, as_conversation, as_conversations
from veraguard.pipeline.report import Report, Statement
from veraguard.pipeline.session import check_whole
from veraguard.pipeline.settings import Settings

_MAX_DEPTH = 200
# What sets a generation off from the error message that quotes it: a colon, quotes, tags, escapes.
_QUOTING = re.compile(r"""(?::\s|["`“”]|(?<!\w)'|'(?!\w)|<[^<>]*>|\\[nrt"])+""")


class Checked(NamedTuple):
    """A value after dropping, and a report on each answer in it.

    Raising is left to the caller: hand `value` on only if `refusal` is None.
    """

    value: Any
    reports: list[Report]
    broken: Report | None = None  # on the answer that no longer fits its schema after a drop

    @property
    def flagged(self) -> list[Statement]:
        return [statement for report in self.reports for statement in report.flagged]

    @property
    def refusal(self) -> Report | None:
        """The report to raise `ImplausibleError` with, if there is cause to."""
        stopped = (each for each in self.reports if each.action == "raise" and not each.ok)
        return self.broken or next(stopped, None)


class _Text(NamedTuple):
    """One content of a value. Those with the same `answer` share a report."""

    passages: list[str]
    answer: int = 0
    path: Path | None = None  # in structured output
    is_unread_audio: bool = False


class _Parts(NamedTuple):
    """The texts in a value, and how to rebuild it from a report on each."""

    texts: list[_Text]
    rebuild: Callable[[list[Report]], Any]


def check_value(
    guard: Settings, value: Any, context: Context = None, format: Format | None = None
) -> Checked:
    """Check a string, a provider's answer, structured output, or a list of those.

    With `format`, the value must be a JSON body in that format.
    """
    if format is not None:
        parts = _body_parts(value, format.find_texts(value), format.repair)
        return _check(guard, [value], [parts], [as_conversation(context)])[0]
    if type(value) not in (list, tuple):
        return check_answer(guard, value, context)
    contexts = as_conversations(context, len(value))
    found = _check(guard, value, [_parts_of(item) for item in value], contexts)
    return Checked(
        type(value)(each.value for each in found),
        [report for each in found for report in each.reports],
        next((each.broken for each in found if each.broken), None),
    )


def check_answer(
    guard: Settings, value: Any, context: Context = None, schema: Any = None
) -> Checked:
    """`check_value` for the output of one call, in which a list is data and not several answers.

    `schema` is a type or a JSON Schema that structured output must still fit after a drop.
    """
    [checked] = _check(guard, [value], [_parts_of(value)], [as_conversation(context)])
    if schema is None or checked.broken or checked.value is value:
        return checked
    has_raw = find_structured(value) is not None
    before, after = (each["parsed"] if has_raw else each for each in (value, checked.value))
    is_broken = breaks_schema(schema, before, after)
    return Checked(None, checked.reports, checked.reports[0]) if is_broken else checked


def check_data(guard: Settings, value: Any, context: Context = None) -> DataResult[Any]:
    """Check the sentences in each field. Raises as `Guard.check_data` describes."""
    if fields_of(value) is None:
        raise NotTextError(
            f"data must be a dict, list, dataclass or pydantic model, not {type(value).__name__}"
        )
    parts = _data_parts(value, ())
    [reports] = _reports(guard, [parts], [as_conversation(context)])
    checked = _conclude(guard, value, parts, reports)
    if checked.refusal:
        raise ImplausibleError(checked.refusal)
    found = [each for report in reports for each in report.statements]
    return DataResult(checked.value, [each for each in found if isinstance(each, FieldStatement)])


def redact_error(
    guard: Settings, body: Any, context: Context = None, reports: Iterable[Report] = ()
) -> Any:
    """An error's JSON or text without what "drop" or "raise" would withhold from an answer.

    Servers quote the generation in errors, so every sentence in it is checked. `reports` are those
    on the stream that the error interrupted.
    """
    if guard.action == "flag":
        return body
    dropping = copy.copy(guard)
    dropping.action = "drop"
    wrapped = {"error": Redactor(reports).apply(body)}
    # An error may look like an answer, whose other fields would then go unread.
    parts = _data_parts(wrapped, (), finds_answers=False)
    [checked] = _check(dropping, [wrapped], [parts], [as_conversation(context)])
    # A guard passes over quotations and code, but here they are the model's own words.
    quoted = check_value(dropping, {"quoted": list(_quoted_in(wrapped))}, context)
    return Redactor([*checked.reports, *quoted.reports]).apply(checked.value)["error"]


def _quoted_in(value: Any) -> Iterator[str]:
    """The pieces of each string in a JSON value that may quote something."""
    if isinstance(value, str) and len(pieces := _QUOTING.split(value)) > 1:
        yield from (piece.strip() for piece in pieces)
    for item in (fields_of(value) or {}).values():
        yield from _quoted_in(item)


def _check(
    guard: Settings, values: Sequence[Any], parts: list[_Parts], contexts: list[Conversation]
) -> list[Checked]:
    work = zip(values, parts, _reports(guard, parts, contexts), strict=True)
    return [_conclude(guard, *each) for each in work]


def _reports(
    guard: Settings, parts: list[_Parts], contexts: list[Conversation]
) -> list[list[Report]]:
    """A report on each text of each value, from shared batches."""
    work = [
        (passage, context)
        for part, context in zip(parts, contexts, strict=True)
        for text in part.texts
        for passage in text.passages
    ]
    found = iter(check_whole(guard, [text for text, _ in work], [context for _, context in work]))

    def report_on(text: _Text) -> Report:
        report = join_reports(list(islice(found, len(text.passages))))
        report = with_unread_audio(report) if text.is_unread_audio else report
        if text.path is None:
            return report
        located = [FieldStatement(**dict(each), path=text.path) for each in report.statements]
        return report.model_copy(update={"statements": located})

    return [[report_on(text) for text in part.texts] for part in parts]


def _conclude(guard: Settings, value: Any, parts: _Parts, reports: list[Report]) -> Checked:
    answers: dict[int, list[Report]] = {}
    for text, report in zip(parts.texts, reports, strict=True):
        answers.setdefault(text.answer, []).append(report)
    joined = [
        join_reports([each for each in own if each.statements or each.source] or own[:1], "\n\n")
        for own in answers.values()
    ] or check_whole(guard, [""], [Conversation()])
    if not any(map(is_changed, reports)):
        return Checked(value, joined)
    try:
        return Checked(parts.rebuild(reports), joined)
    except InputError:
        raise
    except ValueError:  # from the validation of what is left
        return Checked(None, joined, next(filter(is_changed, joined)))


def _parts_of(value: Any) -> _Parts:
    if value is None or isinstance(value, str):
        return _Parts([_Text([value or ""])], lambda reports: reports[0].text)
    if parts := _answer_parts(value):
        return parts
    if fields_of(value) is not None and not is_from_client(value, "types"):
        return _data_parts(value, ())
    raise NotTextError(
        f"cannot guard a {type(value).__name__}: return a string, a LangChain message, an answer "
        "of the OpenAI or Anthropic client, a dict, dataclass or pydantic model, or a list or "
        "stream of one of those"
    )


def _answer_parts(value: Any) -> _Parts | None:
    """The parts of a provider's answer or of one chat message. None for anything else."""
    if isinstance(value, StructuredAnswer):
        return _structured_parts(value)
    if structured := find_structured(value):
        answer, rest, join = structured
        both = _joint_parts([answer, rest], [_structured_parts(answer), _data_parts(rest, ())])
        return _Parts(both.texts, lambda reports: join(*both.rebuild(reports)))
    if is_message(value):
        body = message_body(value)
        parts = _body_parts(body, [message_texts(body)])
        return _Parts(parts.texts, lambda reports: with_body(value, parts.rebuild(reports)))
    is_object = isinstance(value, BaseModel) and (
        is_from_client(value) or "choices" in type(value).model_fields
    )
    if not (is_object or isinstance(value, dict)):
        return None
    body = to_json(value)
    if is_object and is_from_client(value, "types.responses.response"):
        body = {"object": "response", **body}
    if found := format_of(body):
        parts = _body_parts(body, found.find_texts(body), found.repair)
    elif _is_chat_message(value, body):
        parts = _body_parts(body, [message_texts(body)])
    else:
        return None
    if not is_object:
        return parts
    return _Parts(parts.texts, lambda reports: with_json(value, parts.rebuild(reports)))


def _is_chat_message(value: object, body: Json) -> bool:
    is_dict = body.get("role") == "assistant" and bool(body.keys() & {"content", "tool_calls"})
    return is_dict or is_from_client(value, "types.chat.chat_completion_message")


def _body_parts(
    body: Json, answers: list[list[Path]], repair: Callable[[Json], None] = lambda body: None
) -> _Parts:
    places = [(index, at, str(key)) for index, paths in enumerate(answers) for *at, key in paths]
    texts = []
    for index, at, key in places:
        holder = object_at(body, at)
        is_unread = key == "transcript" and not holder.get(key) and bool(holder.get("data"))
        texts.append(_Text(passages_of(holder.get(key)), index, None, is_unread))

    def rebuild(reports: list[Report]) -> Json:
        result: Json = Redactor(reports).apply(body)
        work = list(zip(places, reports, strict=True))
        changed = {index for (index, _, _), report in work if is_changed(report)}
        for (index, at, key), report in work:
            if report.source:
                replace_text(object_at(body, at), object_at(result, at), key, report)
            # The tokens of an answer that lost nothing are harmless.
            for depth in range(2, len(at) + 1, 2) if index not in changed else ():
                old = object_at(body, at[:depth])
                tokens: Json = {key: old[key] for key in ("logprobs", "token_ids") if key in old}
                object_at(result, at[:depth]).update(tokens)
        repair(result)
        return result

    return _Parts(texts, rebuild)


def _structured_parts(answer: StructuredAnswer) -> _Parts:
    """The parts of a parsed object, of the JSON that it came from, and of any prose beside it."""
    message, extras = answer.message, answer.message.additional_kwargs
    if is_from(answer.parsed, "pydantic.v1.main"):
        raise NotTextError("cannot guard a pydantic 1 model: use pydantic 2 for the schema")
    text = None if answer.tools else split_json(text_of(message.content))
    raw = [text.data] if text else answer.arguments
    data = [answer.parsed, extras.get("parsed") if text else None, *raw]
    prose = [text.before, text.after] if text else [message]
    parts = [*(_data_parts(each, ()) for each in data), *map(_parts_of, prose)]
    joint = _joint_parts([*data, *prose], parts)

    def rebuild(reports: list[Report]) -> StructuredAnswer:
        parsed, twin, *rest = joint.rebuild(reports)
        schema = answer.schema or type(answer.parsed)
        if any(breaks_schema(schema, *pair) for pair in zip(raw, rest, strict=False)):
            raise ValueError("what is left does not fit the schema")
        if not text:
            return after_drop(answer, rest[-1], parsed, rest[:-1], Redactor(reports))
        new = with_json_text(message, text._replace(data=rest[0], before=rest[1], after=rest[2]))
        new.additional_kwargs = extras if twin is None else {**extras, "parsed": twin}
        return after_drop(answer, new, parsed, [], Redactor(reports))

    return _Parts(joint.texts, rebuild)


def _joint_parts(values: list[Any], parts: list[_Parts]) -> _Parts:
    """The parts of values that repeat each other. A text that they share is checked once."""
    texts: list[_Text] = []
    known: dict[tuple[str, ...], int] = {}
    places: list[list[int]] = []
    for part in parts:
        start = len(texts)
        places.append([])
        for text in part.texts:
            if (place := known.setdefault(tuple(text.passages), len(texts))) >= start:
                place = len(texts)
                texts.append(text)
            places[-1].append(place)

    def rebuild(reports: list[Report]) -> list[Any]:
        owns = ([reports[place] for place in own] for own in places)
        work = zip(values, parts, owns, strict=True)
        return [part.rebuild(own) if any(map(is_changed, own)) else v for v, part, own in work]

    return _Parts(texts, rebuild)


def _data_parts(value: Any, path: Path, depth: int = 0, finds_answers: bool = True) -> _Parts:
    """The parts of structured output. An answer inside it is read as an answer."""
    if depth > _MAX_DEPTH:
        raise InputError(f"the data contains itself, or is nested over {_MAX_DEPTH} levels deep")
    if isinstance(value, Iterator | AsyncIterator):
        raise NotTextError(f"cannot check a stream inside data, at {path}")
    if isinstance(value, str) and is_prose(path[-1] if path else "", value):
        return _Parts([_Text([value], 0, path)], lambda reports: reports[0].text)
    if is_message(value) and not is_ai_message(value):
        return _Parts([], lambda reports: value)
    if finds_answers and (answer := _answer_parts(value)):
        texts = [text._replace(answer=0, path=(*path, *(text.path or ()))) for text in answer.texts]
        return _Parts(texts, answer.rebuild)
    children = {
        key: _data_parts(
            item, path if isinstance(value, RootModel) else (*path, key), depth + 1, finds_answers
        )
        for key, item in (fields_of(value) or {}).items()
    }

    def rebuild(reports: list[Report]) -> Any:
        remaining, changes = iter(reports), {}
        for key, child in children.items():
            if any(map(is_changed, own := list(islice(remaining, len(child.texts))))):
                changes[key] = child.rebuild(own)
        return with_fields(value, changes)

    return _Parts([text for child in children.values() for text in child.texts], rebuild)
