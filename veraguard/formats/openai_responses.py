"""OpenAI's Responses API. Each text part of its output is an answer of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from veraguard.errors import InputError
from veraguard.formats.content import (
    Json,
    is_changed,
    is_text,
    object_at,
    object_in,
    objects_in,
    text_of,
)
from veraguard.formats.format import Format, Path
from veraguard.formats.relay import Check, Passage, Relay
from veraguard.formats.rewriting import Offsets, move_annotations, replace_text
from veraguard.pipeline.conversation import Context, Conversation, as_conversation
from veraguard.pipeline.report import Report
from veraguard.pipeline.settings import Settings

_Place = tuple[int, int]  # of a text: its output item, and its part in that

_SPEECH: _Place = (-1, 0)
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def _item_texts(item: Json) -> Iterator[tuple[int, Path]]:
    """The position of each part of an output item that is answer text, and its path there."""
    if item.get("type") not in ("message", None):
        return
    if isinstance(item.get("content"), str):
        yield 0, ("content",)
        return
    for index, part in enumerate(objects_in(item, "content")):
        if is_text(part) or "transcript" in part:
            yield index, ("content", index, "text" if is_text(part) else "transcript")


def _response_texts(response: Json) -> Iterator[tuple[_Place, Path]]:
    for position, item in enumerate(objects_in(response, "output")):
        for index, path in _item_texts(item):
            yield (position, index), ("output", position, *path)


def _find_texts(body: Json) -> list[list[Path]]:
    if "output" not in body:
        raise InputError("not a response: it has no 'output'")
    return [[path] for _, path in _response_texts(body)]


def _event_texts(event: Json, place: _Place) -> Iterator[tuple[_Place, Path]]:
    """Every whole text in an event. Several closing events repeat each one."""
    if event.get("type") == "response.output_text.done":
        yield place, ("text",)
    if is_text(object_in(event, "part")):
        yield place, ("part", "text")
    for index, path in _item_texts(object_in(event, "item")):
        yield (place[0], index), ("item", *path)
    for found, path in _response_texts(object_in(event, "response")):
        yield found, ("response", *path)


def _is_response(body: Json) -> bool:
    output = body.get("output")
    return isinstance(output, list) and (
        body.get("object") == "response"
        or any(isinstance(i, dict) and i.get("type") == "message" and "role" in i for i in output)
    )


def _conversation(request: Json) -> Conversation:
    said = request.get("input")
    # Tool calls, their results and references to stored items have no role.
    turns = [("user", said)] if isinstance(said, str) else objects_in(request, "input")
    messages = [turn for turn in turns if not isinstance(turn, dict) or turn.get("role")]
    return as_conversation([("system", request.get("instructions")), *messages])


@dataclass
class _Text:
    """A text that is still arriving. Its citations and sound wait for its last verdict."""

    passage: Passage
    delta: Json = field(default_factory=dict)  # the last such event, to send pieces in
    held: list[Json] = field(default_factory=list)


class ResponseRelay(Relay):
    """Text deltas come back as whole sentences. Other events follow the text that they repeat."""

    def __init__(self, guard: Settings, context: Context = None) -> None:
        super().__init__(guard, context)
        self._texts: dict[_Place, _Text] = {}
        self._checked: dict[str, Report] = {}  # by source
        self._number = -1

    def _plan(self, item: Json) -> Iterator[Any]:
        kind = item.get("type")
        if not isinstance(kind, str):
            raise InputError("not an event of a response: it has no 'type'")
        place = (item.get("output_index") or 0, item.get("content_index") or 0)
        if kind.startswith("response.audio."):
            place = _SPEECH
        if kind in ("response.output_text.delta", "response.audio.transcript.delta"):
            text, piece = self._text_at(place), text_of(item.get("delta"))
            text.delta = item
            yield self._check(text, piece, last=False)
        elif place == _SPEECH and self._guard.action != "flag":
            self._text_at(place).held.append(item)
        elif kind == "response.output_text.annotation.added" and place in self._texts:
            self._texts[place].held.append(item)
        else:
            yield from self._plan_other(item, kind, place)

    def _plan_other(self, event: Json, kind: str, place: _Place) -> Iterator[Any]:
        paths = []
        for found, (*at, key) in _event_texts(event, place):
            if not (source := text_of(object_at(event, at).get(str(key)))):
                continue
            paths.append((at, str(key), source))
            if found in self._texts and (kind.endswith(".done") or kind in _ENDINGS):
                yield from self._close(found, source)
            if source not in self._checked:
                reports: list[Report] = []
                yield from self._plan_whole(source, len(self._answers), reports)
                self._checked[source] = reports[0]
        if kind in _ENDINGS:
            yield from self._plan_end()
            self.complete = True
        cleaned = self._clean(event)
        for at, key, source in paths:
            old, new = object_at(event, at), object_at(cleaned, at)
            replace_text(old, new, key, self._checked[source])
            if "logprobs" in old and not is_changed(self._checked[source]):
                new["logprobs"] = old["logprobs"]
        yield self._numbered(cleaned)

    def _plan_end(self) -> Iterator[Any]:
        for place in list(self._texts):
            yield from self._close(place, "")

    def _close(self, place: _Place, whole: str) -> Iterator[Any]:
        text = self._texts.pop(place)
        yield self._check(text, whole[text.passage.length :], last=True)
        report = text.passage.report
        self._checked[report.source] = report
        if place == _SPEECH and not report.source:
            self._unread_audio |= {i for i, own in self._answers.items() if text.passage in own}
        offsets, kept = Offsets.of(report), 0
        for event in self._redactor.apply(text.held):
            if "annotation" in event:
                for moved in move_annotations([object_in(event, "annotation")], offsets):
                    yield self._numbered({**event, "annotation": moved, "annotation_index": kept})
                    kept += 1
            elif event["type"] != "response.audio.delta" or not is_changed(report):
                yield self._numbered(event)

    def _text_at(self, place: _Place) -> _Text:
        if place not in self._texts:
            self._texts[place] = _Text(self._open(len(self._answers)))
        return self._texts[place]

    def _check(self, text: _Text, piece: str, *, last: bool) -> Check:
        def send(released: str) -> list[Json]:
            event = self._clean(text.delta, text_of(text.delta.get("delta")))
            tokens: Json = {"logprobs": []} if "logprobs" in event else {}
            return [self._numbered({**event, **tokens, "delta": released})]

        return Check(text.passage, piece, last, send)

    def _numbered(self, event: Json) -> Json:
        """One event can become several, and their numbers must still rise."""
        if isinstance(number := event.get("sequence_number"), int):
            self._number = event["sequence_number"] = max(number, self._number + 1)
        return event


RESPONSES = Format(
    endpoint="/responses",
    is_answer=_is_response,
    is_event=lambda event: str(event.get("type")).startswith("response."),
    find_texts=_find_texts,
    relay=ResponseRelay,
    conversation=_conversation,
)
