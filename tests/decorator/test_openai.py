"""The real client, over a transport that never leaves the process."""

import asyncio
import json

import httpx2
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from veraguard import Guard, ImplausibleError
from veraguard.decorator import guarded

CHUNKS = ["Ice is cold. The moon", " is made of", " cheese. Fire", " is hot."]
TEXT, KEPT = "".join(CHUNKS), "Ice is cold. Fire is hot."
ASK = {"model": "m", "messages": [{"role": "user", "content": "Facts?"}]}
CALL = {"id": "t", "type": "function", "function": {"name": "f", "arguments": "{}"}}


def completion(*messages):
    logprobs = {"content": [{"token": "cheese", "logprob": -1.0, "top_logprobs": []}]}
    choices = [
        {"index": index, "message": message, "finish_reason": "stop", "logprobs": logprobs}
        for index, message in enumerate(messages)
    ]
    return {"id": "c", "object": "chat.completion", "choices": choices, "vendor": 1}


def chat_events():
    deltas = [{"role": "assistant"}, {"reasoning": "Hm."}, *({"content": c} for c in CHUNKS)]
    choices = [[{"index": 0, "delta": delta}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": "stop"}])
    return [
        *({"id": "c", "object": "chat.completion.chunk", "choices": c} for c in choices),
        {"choices": [], "usage": {"total_tokens": 3}},
    ]


def response_events():
    place = {"output_index": 1, "content_index": 0}
    part = {"type": "output_text", "text": TEXT, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [part]}
    response = {"id": "r", "output": [{"type": "reasoning", "summary": []}, item]}
    return [
        {"type": "response.created", "response": {"id": "r", "output": []}},
        {"type": "response.content_part.added", "part": {**part, "text": ""}, **place},
        *({"type": "response.output_text.delta", "delta": c, **place} for c in CHUNKS),
        {"type": "response.output_text.done", "text": TEXT, **place},
        {"type": "response.content_part.done", "part": part, **place},
        {"type": "response.output_item.done", "item": item, "output_index": 1},
        {"type": "response.completed", "response": response},
    ]


class Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, events):
        self.unsent = [f"data: {json.dumps(event)}\n\n".encode() for event in events]

    def __iter__(self):
        while self.unsent:
            yield self.unsent.pop(0)

    async def __aiter__(self):
        for line in self:
            yield line


def client(*replies, is_async=False):
    replies = list(replies)

    def reply(request):
        body = replies.pop(0)
        if isinstance(body, Body):
            return httpx2.Response(200, stream=body, headers={"content-type": "text/event-stream"})
        return httpx2.Response(200, json=body, headers={"x-request-id": "req"})

    kind, http = (
        (openai.AsyncOpenAI, httpx2.AsyncClient) if is_async else (openai.OpenAI, httpx2.Client)
    )
    transport = httpx2.MockTransport(reply)
    return kind(
        api_key="none", base_url="http://mock.invalid", http_client=http(transport=transport)
    )


def spoken(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


@pytest.fixture
def drop(cheese):
    return guarded(Guard(cheese, "drop"))


def test_a_completion_keeps_all_but_the_dropped_text(drop):
    body = completion({"content": TEXT}, {"content": None, "tool_calls": [CALL]})
    result = drop(client(body).chat.completions.create)(**ASK)
    first, second = result.choices
    assert type(result) is ChatCompletion
    assert (first.message.content, first.logprobs) == (KEPT, None)
    assert second.to_dict() == body["choices"][1]
    assert second.message.tool_calls[0].function.name == "f"
    assert (result.id, result.vendor, result._request_id) == ("c", 1, "req")


def test_a_bare_message(drop):
    message = (
        client(completion({"content": TEXT})).chat.completions.create(**ASK).choices[0].message
    )
    result = drop(lambda: message)()
    assert (type(result), result.content) == (type(message), KEPT)


def test_the_async_clients_method_is_retried(cheese):
    api = client(
        completion({"content": TEXT}), completion({"content": "Rain is wet."}), is_async=True
    )
    create = guarded(Guard(cheese), retries=1, context="messages")(api.chat.completions.create)
    assert asyncio.run(create(**ASK)).choices[0].message.content == "Rain is wet."


def test_a_stream_stays_the_clients_stream(drop):
    stream = drop(client(Body(chat_events())).chat.completions.create)(**ASK, stream=True)
    assert isinstance(stream, openai.Stream)
    with stream:
        chunks = [next(stream), *stream]
    assert {type(chunk) for chunk in chunks} == {ChatCompletionChunk}
    assert spoken(chunks) == KEPT
    assert chunks[1].choices[0].delta.reasoning == "Hm."
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens) == ("stop", 3)


@pytest.mark.parametrize("read", [0, 3])
def test_leaving_a_stream_closes_the_connection(drop, read):
    body = Body(chat_events())
    with drop(client(body).chat.completions.create)(**ASK, stream=True) as stream:
        assert spoken([next(stream) for _ in range(read)]) == ("Ice is cold." if read else "")
    assert stream.response.is_closed and body.unsent


def test_raise_closes_the_connection(cheese):
    create = client(Body(chat_events())).chat.completions.create
    stream, chunks = guarded(Guard(cheese, "raise"))(create)(**ASK, stream=True), []
    with pytest.raises(ImplausibleError):
        chunks.extend(stream)
    assert (spoken(chunks), stream.response.is_closed) == ("Ice is cold.", True)


def test_async_streams(drop):
    api = client(Body(chat_events()), Body(chat_events()), is_async=True)

    @drop
    async def ask():
        return await api.chat.completions.create(**ASK, stream=True)

    async def main():
        async with await ask() as stream:
            await anext(stream)
        assert isinstance(stream, openai.AsyncStream) and stream.response.is_closed
        return [chunk async for chunk in await ask()]

    assert spoken(asyncio.run(main())) == KEPT


def test_a_response(drop):
    api = client(response_events()[-1]["response"])
    result = drop(api.responses.create)(model="m", input="Facts?")
    assert (result.output_text, result.output[0].type) == (KEPT, "reasoning")


def test_no_event_of_a_response_repeats_dropped_text(drop, received):
    create = drop(client(Body(response_events())).responses.create)
    events = list(create(model="m", input="Facts?", stream=True))
    assert [event.delta for event in events[2:4]] == ["Ice is cold.", " Fire is hot."]
    assert (events[4].text, events[-1].response.output_text) == (KEPT, KEPT)
    assert "moon" not in repr(events)
    assert len(received) == 3


def test_the_events_of_an_unguarded_helper_are_refused_since_they_carry_snapshots(drop):
    with client(Body(chat_events())).chat.completions.stream(**ASK) as helper:
        stream = drop(lambda: iter(helper))()
        with pytest.raises(TypeError, match=r"create\(stream=True\)"):
            next(stream)
