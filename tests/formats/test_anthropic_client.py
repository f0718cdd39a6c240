import asyncio
import json
import random

import anthropic
import pytest
from anthropic import Anthropic, AsyncAnthropic
from pydantic import BaseModel

from veraguard import Guard, ImplausibleError, guarded
from veraguard.formats import FORMATS, check_value

TEXT, KEPT = "Ice is cold. Rocks are cheese. Fire is hot.", "Ice is cold. Fire is hot."
ASK = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Facts?"}]}
THINKING = {"type": "thinking", "thinking": "Rocks are cheese.", "signature": "s"}
TOOL = {"type": "tool_use", "id": "t", "name": "note", "input": {"text": "Rocks are cheese."}}
MESSAGES = FORMATS["/messages"]


class Answer(BaseModel):
    answer: str


def text(words, *quotes):
    cited = [{"type": "char_location", "cited_text": quote} for quote in quotes]
    return {"type": "text", "text": words, **({"citations": cited} if cited else {})}


def message(*blocks):
    usage = {"input_tokens": 1, "output_tokens": 2}
    return {"id": "m", "type": "message", "role": "assistant", "content": [*blocks], "usage": usage}


def events(*blocks):
    sent = [{"type": "message_start", "message": message()}]
    for index, block in enumerate(blocks):
        start, deltas, words = block, [], block.get("text", "")
        if block["type"] == "text":
            start = text("")
            deltas = [
                {"type": "citations_delta", "citation": c} for c in block.get("citations", [])
            ]
            deltas += [
                {"type": "text_delta", "text": words[i : i + 5]} for i in range(0, len(words), 5)
            ]
        elif block["type"] == "tool_use":
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        sent.append({"type": "content_block_start", "index": index, "content_block": start})
        sent += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        sent.append({"type": "content_block_stop", "index": index})
    end = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}}
    return [*sent, {"type": "message_delta", **end}, {"type": "message_stop"}]


def blocks_of(result):
    return [block.to_dict(exclude_none=True) for block in result.content]


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([THINKING, text(TEXT), TOOL], [THINKING, text(KEPT), TOOL]),
        ([text("Rocks are cheese."), TOOL], [TOOL]),
        ([text("Rocks are cheese."), text("Rocks are cheese.")], [text("[removed]")]),
        ([THINKING, text("Rocks are cheese.")], [THINKING, text("[removed]")]),
        ([text("Rocks are cheese"), TOOL, text("Ice is cold")], [TOOL, text("Ice is cold")]),
        (
            [
                text("Rocks are "),
                text("cheese", "x"),
                text(". Ice is "),
                text("cold", "y"),
                text("."),
            ],
            [text("Ice is "), text("cold", "y"), text(".")],
        ),
        ([text(TEXT, "So: Rocks are cheese.")], [text(KEPT, "So: ")]),
    ],
)
def test_a_message_and_its_stream_come_out_alike(serve, drop, reports, blocks, expected):
    with Anthropic(**serve(message(*blocks), events(*blocks))) as api:
        whole = drop(api.messages.create)(**ASK)
        with drop(api.messages.stream)(**ASK) as stream:
            streamed = stream.get_final_message()
    assert type(whole) is anthropic.types.Message
    assert blocks_of(whole) == blocks_of(streamed) == expected
    assert reports[0] == reports[1]


def test_a_raw_stream_stays_the_clients_stream(serve, drop):
    api = Anthropic(**serve(events(text(TEXT))))
    with api, drop(api.messages.create)(**ASK, stream=True) as stream:
        seen = list(stream)
    assert isinstance(stream, anthropic.Stream) and stream.response.is_closed
    assert [e.delta.text for e in seen if e.type == "content_block_delta"] == [KEPT[:12], KEPT[12:]]


def test_the_async_client(serve, drop):
    async def main():
        async with AsyncAnthropic(**serve(message(text(TEXT)), *[events(text(TEXT))] * 3)) as api:
            whole = await drop(api.messages.create)(**ASK)
            raw = [event async for event in await drop(api.messages.create)(**ASK, stream=True)]
            async with drop(api.messages.stream)(**ASK) as stream:
                pieces = [piece async for piece in stream.text_stream]
            async with drop(api.beta.messages.stream)(**ASK) as stream:
                final = await stream.get_final_text()
        return (
            whole.content[0].text,
            "".join(e.delta.text for e in raw[2:-3]),
            "".join(pieces),
            final,
        )

    assert asyncio.run(main()) == (KEPT,) * 4


def test_parsed_output_agrees_with_the_text(serve, drop):
    block = text(json.dumps([{"answer": TEXT}]))
    with Anthropic(**serve(message(block), events(block))) as api:
        whole = drop(api.messages.parse)(**ASK, output_format=list[Answer])
        with drop(api.messages.stream)(**ASK, output_format=list[Answer]) as stream:
            streamed = stream.get_final_message()
    for result in whole, streamed:
        assert result.parsed_output == [Answer(answer=KEPT)]
        assert json.loads(result.content[0].text) == [{"answer": KEPT}]


def test_raise_stops_before_the_sentence(serve, cheese):
    with Anthropic(**serve(events(text(TEXT, "Rocks are cheese.")))) as api:
        helper, seen = guarded(Guard(cheese, "raise"))(api.messages.stream)(**ASK), []
        with pytest.raises(ImplausibleError), helper as stream:
            seen.extend(stream)
    assert "Ice is cold." in repr(seen) and "Rocks" not in repr(seen)


def test_the_events_of_an_unguarded_helper_are_refused(serve, drop):
    api = Anthropic(**serve(events(text(TEXT))))
    with api, api.messages.stream(**ASK) as stream, pytest.raises(TypeError, match="snapshots"):
        list(drop(lambda: stream)())


@pytest.mark.parametrize("action", ["flag", "drop"])
def test_any_cut_into_blocks_gives_the_same_blocks_whole_and_streamed(cheese, action):
    source = "Ice is **cold**. Rain is cheese.\n\n- Rocks are cheese\n- Fire is hot\n\nRain is wet."
    rng, guard = random.Random(0), Guard(cheese, action)
    for _ in range(30):
        cuts = sorted(rng.sample(range(1, len(source)), k=5))
        blocks = [text(source[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        relay, streamed = MESSAGES.relay(guard), []
        for event in (out for each in events(*blocks) for out in relay.feed(each)):
            if event["type"] == "content_block_start":
                streamed.append("")
            elif event["type"] == "content_block_delta":
                streamed[event["index"]] += event["delta"]["text"]
        whole = [block["text"] for block in check_value(guard, message(*blocks)).value["content"]]
        assert "".join(whole) == "".join(streamed) == guard.check(source).text
        assert relay.complete and (action == "drop" or streamed == whole)
