"""Anthropic's messages and their event streams."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from veraguard.errors import InputError
from veraguard.formats.content import Json, Seams, is_text, object_in, objects_in, text_of
from veraguard.formats.format import Format, Path
from veraguard.formats.relay import Check, Passage, Relay
from veraguard.formats.rewriting import Offsets, replace_text
from veraguard.pipeline.conversation import Context, Conversation, as_conversation
from veraguard.pipeline.report import Report
from veraguard.pipeline.settings import Settings

# The API refuses a conversation with an empty message or a blank text block in it.
ALL_DROPPED = "[removed]"

_START, _DELTA, _STOP = "content_block_start", "content_block_delta", "content_block_stop"
_ENDINGS = ("message_delta", "message_stop")


def _find_texts(body: Json) -> list[list[Path]]:
    if not isinstance(body.get("content"), list):
        raise InputError("not a message: its 'content' must be a list of blocks")
    return [[("content",)]]


def _says_something(block: Json) -> bool:
    return bool(text_of([block])) or block.get("type") == "tool_use"


def _repair(body: Json) -> None:
    blocks = objects_in(body, "content")
    if not any(map(_says_something, blocks)):
        body["content"] = [*blocks, {"type": "text", "text": ALL_DROPPED}]


def _conversation(request: Json) -> Conversation:
    return as_conversation([("system", request.get("system")), *objects_in(request, "messages")])


@dataclass
class _Block:
    """A text block that has not been sent in full. It is started once it has text to show."""

    source_index: object
    start: int  # in its passage
    end: int
    index: int | None = None


class MessageEventRelay(Relay):
    """Checked text stays in its block. A block that is emptied is left out, and the rest move up.

    A sentence can span blocks, so a block stops only when the text after it has been judged.
    """

    def __init__(self, guard: Settings, context: Context = None) -> None:
        super().__init__(guard, context)
        self._seams = Seams()
        self._starts: dict[object, Json] = {}  # of the text blocks, by the source's index
        self._citations: dict[object, list[Json]] = {}
        self._delta: Json = {"type": _DELTA}  # the last such event, to send pieces in
        self._indexes: dict[object, int] = {}  # of the other blocks
        self._count = 0
        self._has_said = False
        self._blocks: deque[_Block] = deque()
        self._begin_passage()

    def _begin_passage(self) -> None:
        self._passage: Passage | None = None
        self._offsets, self._mapped = Offsets(), 0
        self._unsent, self._sent = "", 0

    def _plan(self, item: Json) -> Iterator[Any]:
        kind, index, delta = item.get("type"), item.get("index"), object_in(item, "delta")
        if not isinstance(kind, str):
            raise InputError("not an event of a message: it has no 'type'")
        if kind == _START and is_text(block := object_in(item, "content_block")):
            self._starts[index] = item
            self._citations[index] = [
                {"type": _DELTA, "delta": {"type": "citations_delta", "citation": citation}}
                for citation in objects_in(block, "citations")
            ]
            yield from self._plan_text(index, block["text"])
        elif kind == _DELTA and (delta.get("type") == "text_delta" or is_text(delta)):
            self._starts.setdefault(index, {"type": _START, "content_block": {"type": "text"}})
            self._delta = item
            yield from self._plan_text(index, text_of(delta.get("text")))
        elif kind == _DELTA and index in self._starts:
            self._citations.setdefault(index, []).append(item)
        elif kind == "message_start":
            yield from self._plan_message(item)
        elif kind != _STOP or index not in self._starts:
            yield from self._plan_other(item, kind, index)

    def _plan_message(self, event: Json) -> Iterator[Any]:
        message, reports = object_in(event, "message"), list[Report]()
        if text_of(message.get("content")):
            yield from self._plan_whole(message["content"], 0, reports)
        cleaned = self._clean(event)
        if reports:
            replace_text(message, cleaned["message"], "content", reports[0])
            _repair(cleaned["message"])
        blocks = objects_in(object_in(cleaned, "message"), "content")
        self._count, self._has_said = len(blocks), any(map(_says_something, blocks))
        yield cleaned

    def _plan_other(self, event: Json, kind: str, index: object) -> Iterator[Any]:
        if kind == _START:
            yield from self._close_passage()
            self._seams = Seams()
            self._starts.pop(index, None)
            self._indexes[index], self._count = self._count, self._count + 1
            self._has_said |= _says_something(object_in(event, "content_block"))
        elif kind in _ENDINGS:
            yield from self._plan_end()
            self.complete |= kind == "message_stop"
        moved = {"index": self._indexes[index]} if index in self._indexes else {}
        yield {**self._clean(event), **moved}

    def _plan_text(self, index: object, text: str) -> Iterator[Any]:
        if not text:
            return
        [(_, ends)] = self._seams.walk([{"text": text, "index": index}])
        if ends:
            yield from self._close_passage()
        passage = self._passage = self._passage or self._open()
        if not self._blocks or self._blocks[-1].source_index != index:
            self._blocks.append(_Block(index, passage.length, passage.length))
        self._blocks[-1].end += len(text)
        yield Check(passage, text, False, lambda piece: self._send(passage, piece))

    def _plan_end(self) -> Iterator[Any]:
        yield from self._close_passage()
        if self._redactor and not self._has_said:
            block = _Block(next(iter(self._starts)), 0, 0)
            self._citations.clear()
            yield from self._write(block, ALL_DROPPED)
            yield from self._stop(block)

    def _close_passage(self) -> Iterator[Any]:
        if passage := self._passage:
            yield Check(passage, "", True, lambda piece: self._send(passage, piece))
            self._offsets.close(passage.length)
            yield from self._send(passage, "", last=True)
            self._begin_passage()

    def _send(self, passage: Passage, piece: str, *, last: bool = False) -> Iterator[Json]:
        """Share released text out among the blocks that it came from."""
        statements = passage.session.statements
        self._offsets.add([] if last else statements[self._mapped :], piece)
        self._mapped, self._unsent = len(statements), self._unsent + piece
        while self._blocks:
            block = self._blocks[0]
            is_over = last or (len(self._blocks) > 1 and block.end < self._offsets.read_to)
            size = max(self._offsets.move(block.end) - self._sent, 0) if is_over else None
            text = self._unsent[:size]
            is_whole = len(text) == block.end - block.start and not self._redactor
            if text.strip() or (text and (block.index is not None or is_whole)):
                self._unsent, self._sent = self._unsent[len(text) :], self._sent + len(text)
                yield from self._write(block, text)
            if not is_over:
                return
            yield from self._stop(self._blocks.popleft())

    def _write(self, block: _Block, text: str) -> Iterator[Json]:
        if block.index is None:
            block.index, self._count, self._has_said = self._count, self._count + 1, True
            start = self._clean(self._starts[block.source_index])
            cleared: Json = {"citations": []} if start["content_block"].get("citations") else {}
            empty = {**start["content_block"], "text": "", **cleared}
            yield {**start, "index": block.index, "content_block": empty}
        event = self._clean(self._delta, text_of(object_in(self._delta, "delta").get("text")))
        yield {**event, "index": block.index, "delta": {"type": "text_delta", "text": text}}

    def _stop(self, block: _Block) -> Iterator[Json]:
        citations = self._citations.pop(block.source_index, [])
        if block.index is not None:
            for event in [*self._redactor.apply(citations), {"type": _STOP}]:
                yield {**event, "index": block.index}


MESSAGES = Format(
    endpoint="/messages",
    is_answer=lambda body: (
        (body.get("type"), body.get("role")) == ("message", "assistant")
        and isinstance(body.get("content"), list)
    ),
    is_event=lambda event: (
        event.get("type") in ("message_start", "ping", _START, _DELTA, _STOP, *_ENDINGS)
    ),
    find_texts=_find_texts,
    relay=MessageEventRelay,
    conversation=_conversation,
    repair=_repair,
)
