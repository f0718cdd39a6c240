"""LangChain's messages and chunks, and the streams of plain strings that they can be read as."""

from collections.abc import Iterator
from typing import Any

from veraguard.errors import NotTextError
from veraguard.formats.content import Json, Seams, is_changed, is_from, is_text, text_of
from veraguard.formats.relay import Check, Passage, Relay, Sink
from veraguard.formats.rewriting import parse_like, replace_text
from veraguard.pipeline.conversation import Context
from veraguard.pipeline.report import Report
from veraguard.pipeline.settings import Settings


def is_message(value: object) -> bool:
    """Whether a value is a LangChain message or chunk. Its `text` is a string from that module."""
    return is_from(value, "langchain_core.messages") and not isinstance(value, str)


def is_ai_message(value: Any) -> bool:
    """Whether a value is a LangChain message or chunk that a model wrote."""
    return is_message(value) and value.type in ("ai", "AIMessageChunk")


def message_body(message: Any) -> Json:
    """A message as a chat message's dict: its audio and parsed object lie beside its content."""
    metadata = message.response_metadata
    return {**message.additional_kwargs, "content": message.content, "response_metadata": metadata}


def with_body(message: Any, body: Json) -> Any:
    """A copy of a message, from its `message_body` after a drop."""
    extras = dict(body)
    metadata = {k: v for k, v in extras.pop("response_metadata").items() if k != "logprobs"}
    fields = {"content": extras.pop("content"), "response_metadata": metadata}
    return message.model_copy(update={**fields, "additional_kwargs": extras})


class TextRelay(Relay):
    """Strings or LangChain messages in, strings out. The whole stream is one answer."""

    def __init__(self, guard: Settings, context: Context = None) -> None:
        super().__init__(guard, context)
        self._seams = Seams()
        self._passage: Passage | None = None
        self._sink: Sink = lambda piece: [piece]

    def _plan(self, item: Any) -> Iterator[Any]:
        if not (isinstance(item, str) or is_message(item)):
            raise NotTextError(f"expected a string or a message, not {type(item).__name__}")
        for block, ends in self._seams.walk(item if isinstance(item, str) else item.content):
            if ends:
                yield from self._plan_end()
            yield from self._plan_text(text_of([block]))

    def _plan_text(self, text: str) -> Iterator[Check]:
        if text:
            self._passage = self._passage or self._open()
            yield Check(self._passage, text, False, self._sink)

    def _plan_end(self) -> Iterator[Any]:
        if self._passage:
            yield Check(self._passage, "", True, self._sink)
            self._passage = None


class MessageRelay(TextRelay):
    """LangChain messages in and out. All but the text and its citations is passed on at once."""

    def __init__(self, guard: Settings, context: Context = None) -> None:
        super().__init__(guard, context)
        self._logprobs: list[Any] = []
        self._cited: list[tuple[Any, Json]] = []

    def _plan(self, item: Any) -> Iterator[Any]:
        if not is_message(item):
            raise NotTextError(f"a stream of messages cannot go on with a {type(item).__name__}")
        if item.additional_kwargs.get("audio"):
            self._unread_audio.add(0)
        return self._plan_chunk(item) if item.type.endswith("Chunk") else self._plan_message(item)

    def _plan_end(self) -> Iterator[Any]:
        yield from super()._plan_end()
        cited, self._cited = self._cited, []
        for chunk, block in cited:
            yield _bare(chunk, [self._redactor.apply(block)])

    def _plan_message(self, message: Any) -> Iterator[Any]:
        yield from self._plan_end()
        self._seams, reports = Seams(), list[Report]()
        yield from self._plan_whole(message.content, 0, reports)
        if is_changed(reports[0]):
            body = message_body(message)
            replace_text(body, cleaned := self._clean(body), "content", reports[0])
            message = with_body(message, cleaned)
        yield message

    def _plan_chunk(self, chunk: Any) -> Iterator[Any]:
        others: list[Any] = []
        for block, ends in self._seams.walk(chunk.content):
            if ends:
                yield from self._plan_end()
            if text := text_of([block]):
                if others:
                    yield _bare(chunk, others)
                    others = []
                self._sink = _sink(chunk, block)
                yield from self._plan_text(text)
            if not is_text(block):
                others.append(block)
            elif isinstance(block, dict) and block.keys() - {"type", "text", "index"}:
                if "index" in block and (block.get("citations") or block.get("annotations")):
                    self._cited.append((chunk, {**block, "text": ""}))
                else:
                    others.append({**self._clean(block, text), "text": ""})
        is_last = getattr(chunk, "chunk_position", None) == "last"
        if is_last or chunk.additional_kwargs.get("parsed") is not None:
            yield from self._plan_end()
        content = others if isinstance(chunk.content, list) else ""
        rest = chunk.model_copy(update={"content": content, **self._fields(chunk, is_last)})
        if rest != _bare(chunk, content[:0]) or not chunk.content:
            yield rest

    def _fields(self, chunk: Any, is_last: bool) -> Json:
        """The chunk's other fields, as far as they may go out."""
        metadata, text = dict(chunk.response_metadata), text_of(chunk.content)
        self._logprobs += (metadata.pop("logprobs", None) or {}).get("content") or []
        metadata, extras = self._clean(metadata, text), self._clean(chunk.additional_kwargs, text)
        if is_last:
            if self._logprobs and not self._redactor:
                metadata["logprobs"] = {"content": self._logprobs}
            self._logprobs = []
        if (parsed := chunk.additional_kwargs.get("parsed")) is not None and self._redactor:
            [report] = self.reports
            extras["parsed"] = parse_like(parsed, report.text, report)
        return {"response_metadata": metadata, "additional_kwargs": extras}


def _bare(chunk: Any, content: str | list[Any]) -> Any:
    """A chunk of the same message, without the fields that add up when chunks are merged."""
    required = {name for name, field in type(chunk).model_fields.items() if field.is_required()}
    fields = {name: getattr(chunk, name) for name in required | {"id", "name"}}
    # These two say how to read the content's blocks, and LangChain does not add them up.
    keys = chunk.response_metadata.keys() & {"model_provider", "output_version"}
    metadata = {key: chunk.response_metadata[key] for key in keys}
    return type(chunk)(**{**fields, "content": content, "response_metadata": metadata})


def _sink(chunk: Any, block: Any) -> Sink:
    """Sends each piece in the shape that its text came in."""
    if isinstance(chunk.content, str):
        return lambda piece: [_bare(chunk, piece)]
    if isinstance(block, str):
        return lambda piece: [_bare(chunk, [piece])]
    place = {key: block[key] for key in ("type", "index") if key in block}
    return lambda piece: [_bare(chunk, [{**place, "text": piece}])]
