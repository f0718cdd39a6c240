"""OpenAI's chat completions and legacy completions, which both answer with a list of choices."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from veraguard.errors import InputError
from veraguard.formats.content import Json, is_changed, is_text, object_in, objects_in, text_of
from veraguard.formats.format import Format, Path
from veraguard.formats.relay import Check, Passage, Relay
from veraguard.formats.rewriting import Offsets, move_annotations
from veraguard.pipeline.conversation import Context, Conversation, as_conversation
from veraguard.pipeline.settings import Settings

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")
# Structured output can have "choices" too. These keys tell a provider's from those.
_MESSAGE_KEYS = {"role", "content", "tool_calls", "function_call", "audio", "refusal"}
_CHOICE_KEYS = {"delta", "message", "index", "finish_reason"}


def message_texts(message: Json, *at: str | int) -> list[Path]:
    """The paths to the content and the transcript of a message, which lies at the path `at`."""
    speech = [(*at, "audio", "transcript")] if object_in(message, "audio") else []
    return [(*at, "content"), *speech]


def _chat_texts(body: Json) -> list[list[Path]]:
    answers = []
    for index, choice in enumerate(_choices_with(body, "message", dict)):
        answers.append(message_texts(choice["message"], "choices", index, "message"))
        if choice.get("text") and not choice["message"].get("content"):
            answers[-1].append(("choices", index, "text"))
    return answers


def _completion_texts(body: Json) -> list[list[Path]]:
    return [[("choices", index, "text")] for index in range(len(_choices_with(body, "text", str)))]


def _choices_with(body: Json, key: str, kind: type) -> list[Json]:
    choices = objects_in(body, "choices")
    if "choices" not in body or not all(isinstance(each.get(key), kind) for each in choices):
        name = "chat completion" if key == "message" else "completion"
        raise InputError(f"not a {name}: it needs choices that each have a {key!r}")
    return choices


def _first_choice(body: Json) -> Json:
    choices = body.get("choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    return first if isinstance(first, dict) else {}


def _is_chat(body: Json) -> bool:
    message = _first_choice(body).get("message")
    has_shape = isinstance(message, dict) and bool(message.keys() & _MESSAGE_KEYS)
    return body.get("object") == "chat.completion" or has_shape


def _is_chat_chunk(event: Json) -> bool:
    keys = _first_choice(event).keys()
    has_shape = bool(keys & _CHOICE_KEYS) or event.get("choices") in ([], None)
    return "choices" in event and has_shape and not _is_completion(event)


def _is_completion(body: Json) -> bool:
    keys = _first_choice(body).keys()
    has_shape = keys >= {"text", "finish_reason"} and "delta" not in keys
    return body.get("object") == "text_completion" or has_shape


def _prompt(request: Json) -> Conversation:
    """Token ids are no context, and neither are several prompts, each with its own choices."""
    prompt = request.get("prompt")
    if isinstance(prompt, list) and len(prompt) == 1:
        prompt = prompt[0]
    return as_conversation(prompt if isinstance(prompt, str) else None)


@dataclass
class _Choice:
    """One choice of a stream. Tokens, citations and sound wait for its last verdict."""

    text: Passage
    speech: Passage | None = None
    released: list[str] = field(default_factory=list)
    spoken: list[str] = field(default_factory=list)
    logprobs: Json = field(default_factory=dict)
    token_ids: list[int] = field(default_factory=list)
    annotations: list[Json] = field(default_factory=list)
    sound: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether it has ended with nothing dropped."""
        passages = filter(None, (self.text, self.speech))
        return all(each.final and not is_changed(each.final) for each in passages)


class ChatRelay(Relay):
    """Each chunk comes back once, holding the text that has been checked by then."""

    def __init__(self, guard: Settings, context: Context = None) -> None:
        super().__init__(guard, context)
        self._choices: dict[int, _Choice] = {}
        self._envelope: Json = {}

    def _plan(self, item: Json, closing: bool = False) -> Iterator[Any]:
        choices, texts = objects_in(item, "choices"), []
        if choices:
            self._envelope = {key: item[key] for key in _ENVELOPE if key in item}
        for choice in choices:
            index = choice.get("index") or 0
            if index not in self._choices:
                self._choices[index] = _Choice(self._open(index))
            state = self._choices[index]
            text, speech = self._read(choice, state), text_of(_audio(choice).get("transcript"))
            texts += [text, speech]
            if state.text.final and (text or speech):
                raise InputError(f"choice {index} sent more text after its finish_reason")
            last = not state.text.final and (closing or bool(choice.get("finish_reason")))
            if speech and not state.speech:
                state.speech = self._open(index)
            if text or last:
                yield Check(state.text, text, last, state.released.append)
            if state.speech and (speech or last):
                yield Check(state.speech, speech, last, state.spoken.append)
        self.complete = bool(self._choices) and all(c.text.final for c in self._choices.values())
        chunk = self._clean(item, *texts)
        for old, new in zip(choices, chunk.get("choices") or [], strict=True):
            yield from self._fill(old, new)
        yield chunk

    def _plan_end(self) -> Iterator[Any]:
        for index, state in self._choices.items():
            if not state.text.final:
                yield from self._plan(self._chunk(index), closing=True)

    def _salvage(self) -> list[Any]:
        chunks = []
        for index, state in self._choices.items():
            if state.released or state.spoken:
                chunks.append(self._chunk(index))
                self._write({}, chunks[-1]["choices"][0], state)
        return chunks

    def _fill(self, old: Json, new: Json) -> Iterator[Json]:
        """Complete `new`, the cleaned copy of a choice. Yields the chunks that go before it."""
        index = old.get("index") or 0
        state = self._choices[index]
        self._write(old, new, state)
        self._hold(old, new, state)
        if _audio(old).get("data") and not state.speech:
            self._unread_audio.add(index)
        elif state.speech:
            self._unread_audio.discard(index)
        if state.text.final and state.annotations:
            cited = self._redactor.apply(state.annotations)
            annotations = move_annotations(cited, Offsets.of(state.text.final))
            new["delta"] = {**object_in(new, "delta"), "annotations": annotations}
            state.annotations = []
        if state.passed:
            yield from (self._chunk(index, audio={"data": data}) for data in state.sound)
            new |= {"logprobs": state.logprobs} if state.logprobs else {}
            new |= {"token_ids": state.token_ids} if state.token_ids else {}
            state.logprobs, state.token_ids, state.sound = {}, [], []

    def _hold(self, old: Json, new: Json, state: _Choice) -> None:
        for key, values in object_in(old, "logprobs").items():
            if isinstance(values, list):
                state.logprobs.setdefault(key, []).extend(values)
        state.token_ids += old.get("token_ids") or []
        new |= {key: None for key in ("logprobs", "token_ids") if old.get(key)}
        if annotations := objects_in(object_in(old, "delta"), "annotations"):
            state.annotations += annotations
            del new["delta"]["annotations"]
        if _audio(old).get("data") and self._guard.action != "flag":
            state.sound.append(_audio(old)["data"])
            del new["delta"]["audio"]["data"]

    def _read(self, choice: Json, state: _Choice) -> str:
        text = text_of(object_in(choice, "delta").get("content"))
        other = choice.get("text") or object_in(choice, "message").get("content")
        if other and not (text or state.text.length):
            raise InputError("not a chat completion chunk: its text must be in a 'delta' object")
        return text

    def _write(self, old: Json, new: Json, state: _Choice) -> None:
        text, speech, delta = _take(state.released), _take(state.spoken), object_in(new, "delta")
        content = object_in(old, "delta").get("content")
        if isinstance(content, list):
            others = [part for part in delta["content"] if not is_text(part)]
            delta["content"] = [*others, {"type": "text", "text": text}] if text else others
        elif content or text:
            delta["content"] = text
        if speech or _audio(old).get("transcript"):
            delta["audio"] = {**object_in(delta, "audio"), "transcript": speech}
        if old.get("text") == text_of(content):  # some gateways repeat each delta here
            new["text"] = text
        if delta:
            new["delta"] = delta

    def _chunk(self, index: int, **delta: Any) -> Json:
        choice = {"index": index, "delta": delta, "finish_reason": None}
        return {**self._envelope, "choices": [choice]}


class CompletionRelay(ChatRelay):
    """Chunks of a legacy completion, whose text is in the choice itself."""

    def _read(self, choice: Json, state: _Choice) -> str:
        if choice.get("delta") or choice.get("message"):
            raise InputError("not a completion chunk: its text must be in 'text'")
        return text_of(choice.get("text"))

    def _write(self, old: Json, new: Json, state: _Choice) -> None:
        new["text"] = _take(state.released)

    def _chunk(self, index: int, **delta: Any) -> Json:
        return {**self._envelope, "choices": [{"index": index, "text": "", "finish_reason": None}]}


def _audio(choice: Json) -> Json:
    return object_in(object_in(choice, "delta"), "audio")


def _take(pieces: list[str]) -> str:
    text = "".join(pieces)
    pieces.clear()
    return text


CHAT = Format(
    endpoint="/chat/completions",
    is_answer=_is_chat,
    is_event=_is_chat_chunk,
    find_texts=_chat_texts,
    relay=ChatRelay,
    conversation=lambda request: as_conversation(request.get("messages")),
)
COMPLETIONS = Format(
    endpoint="/completions",
    is_answer=_is_completion,
    is_event=_is_completion,
    find_texts=_completion_texts,
    relay=CompletionRelay,
    conversation=_prompt,
)
