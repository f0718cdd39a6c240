import asyncio
import json

import pytest
from openai import AsyncOpenAI, OpenAI
from pydantic import BaseModel, Field

from veraguard import Guard, ImplausibleError, guarded

TEXT, KEPT = "Ice is cold. Rocks are cheese. Fire is hot.", "Ice is cold. Fire is hot."
ASK = {"model": "m", "messages": [{"role": "user", "content": "Facts?"}]}
INPUT = {"model": "m", "input": "Facts?"}
JSON = json.dumps({"answer": TEXT, "confidence": 0.9})


class Answer(BaseModel):
    answer: str
    confidence: float


class LongAnswer(Answer):
    answer: str = Field(min_length=40)


def pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def completion(text, **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}}
    return {"object": "chat.completion", "choices": [{**choice, "finish_reason": "stop"}]}


def chunks(text):
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces(text))]
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "stop"}]
    return [{"object": "chat.completion.chunk", "choices": [{"index": 0, **c}]} for c in choices]


def response(text, annotations=()):
    part = {"type": "output_text", "text": text, "annotations": list(annotations)}
    item = {"id": "i", "type": "message", "role": "assistant", "content": [part]}
    return {"id": "r", "object": "response", "output": [item]}


def events(text, annotations=()):
    whole = response(text, annotations)
    [item], at = whole["output"], {"output_index": 0, "content_index": 0, "item_id": "i"}
    [part] = item["content"]
    empty = {**part, "text": "", "annotations": []}
    bodies = [
        ("created", {"response": {**whole, "output": []}}),
        ("output_item.added", {"item": {**item, "content": []}, "output_index": 0}),
        ("content_part.added", {"part": empty, **at}),
        *(
            ("output_text.delta", {"delta": p, "logprobs": [{"token": p}], **at})
            for p in pieces(text)
        ),
        *(("output_text.annotation.added", {"annotation": a, **at}) for a in annotations),
        ("output_text.done", {"text": text, "logprobs": [{"token": text}], **at}),
        ("content_part.done", {"part": part, **at}),
        ("output_item.done", {"item": item, "output_index": 0}),
        ("completed", {"response": whole}),
    ]
    return [
        {"type": f"response.{kind}", "sequence_number": number, **body}
        for number, (kind, body) in enumerate(bodies)
    ]


def test_the_parsed_object_and_the_raw_text_agree(serve, drop):
    call = {"id": "t", "type": "function", "function": {"name": "f", "arguments": JSON}}
    with OpenAI(**serve(completion(JSON, tool_calls=[call]), response(JSON))) as api:
        message = drop(api.chat.completions.parse)(**ASK, response_format=Answer).choices[0].message
        result = drop(api.responses.parse)(**INPUT, text_format=Answer)
    expected = Answer(answer=KEPT, confidence=0.9)
    assert message.parsed == Answer.model_validate_json(message.content) == expected
    assert result.output_parsed == Answer.model_validate_json(result.output_text) == expected
    assert message.tool_calls[0].function.arguments == JSON


def test_json_mode_stays_valid_whole_and_streamed(serve, drop):
    ask = {**ASK, "response_format": {"type": "json_object"}}
    with OpenAI(**serve(completion(JSON), chunks(JSON))) as api:
        create = drop(api.chat.completions.create)
        whole = create(**ask).choices[0].message.content
        streamed = "".join(c.choices[0].delta.content or "" for c in create(**ask, stream=True))
    assert json.loads(whole) == json.loads(streamed) == {"answer": KEPT, "confidence": 0.9}


def test_a_drop_that_breaks_the_schema_raises(serve, drop, reports):
    with OpenAI(**serve(completion(JSON), chunks(JSON), events(JSON))) as api:
        with pytest.raises(ImplausibleError, match="Rocks are cheese"):
            drop(api.chat.completions.parse)(**ASK, response_format=LongAnswer)
        for helper in (
            drop(api.chat.completions.stream)(**ASK, response_format=LongAnswer),
            drop(api.responses.stream)(**INPUT, text_format=LongAnswer),
        ):
            with pytest.raises(ImplausibleError), helper as stream:
                stream.until_done()
    assert len(reports) == 3


def test_the_stream_helpers(serve, drop, reports):
    with OpenAI(**serve(chunks(JSON), events(JSON))) as api:
        with drop(api.chat.completions.stream)(**ASK, response_format=Answer) as stream:
            seen, message = list(stream), stream.get_final_completion().choices[0].message
        with drop(api.responses.stream)(**INPUT, text_format=Answer) as stream:
            seen, result = [*seen, *stream], stream.get_final_response()
    assert message.parsed.answer == result.output_parsed.answer == KEPT
    assert "Rocks" not in repr(seen) and "Fire" in repr(seen)
    assert [len(report.flagged) for report in reports] == [1, 1]


def test_the_async_stream_helpers(serve, drop, reports):
    async def main():
        async with AsyncOpenAI(**serve(chunks(TEXT), events(TEXT), chunks(JSON))) as api:
            async with drop(api.chat.completions.stream)(**ASK) as stream:
                seen = [event async for event in stream]
                chat = await stream.get_final_completion()
            async with drop(api.responses.stream)(**INPUT) as stream:
                result = await stream.get_final_response()
            helper = drop(api.chat.completions.stream)(**ASK, response_format=LongAnswer)
            with pytest.raises(ImplausibleError):
                async with helper as stream:
                    await stream.until_done()
        return seen, chat.choices[0].message.content, result.output_text

    seen, *texts = asyncio.run(main())
    assert (texts, len(reports)) == ([KEPT, KEPT], 3)
    assert "Rocks" not in repr(seen)


def test_a_helper_under_raise_keeps_a_clean_snapshot(serve, cheese):
    with OpenAI(**serve(chunks(TEXT))) as api:
        helper = guarded(Guard(cheese, "raise"))(api.chat.completions.stream)(**ASK)
        with pytest.raises(ImplausibleError), helper as stream:
            stream.until_done()
    assert stream.current_completion_snapshot.choices[0].message.content == "Ice is cold."


@pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")
def test_legacy_completions(serve, drop):
    def body(text, reason):
        choice = {"index": 0, "text": text, "logprobs": {"tokens": [text]}, "finish_reason": reason}
        return {"object": "text_completion", "choices": [choice]}

    with OpenAI(**serve(body(TEXT, "stop"), [body(p, None) for p in pieces(TEXT)])) as api:
        create = drop(api.completions.create)
        whole = create(model="m", prompt="Facts:").choices
        streamed = [each.choices[0] for each in create(model="m", prompt="Facts:", stream=True)]
    for choices in whole, streamed:
        assert "".join(choice.text for choice in choices) == KEPT
        assert {choice.logprobs for choice in choices} == {None}


def test_citations_in_a_stream_follow_their_text(serve, drop):
    def cite(start, end):
        return {"type": "url_citation", "start_index": start, "end_index": end, "title": TEXT}

    with OpenAI(**serve(events(TEXT, [cite(13, 30), cite(31, 35)]))) as api:
        seen = [each.to_dict() for each in drop(api.responses.create)(**INPUT, stream=True)]
    moved = {**cite(13, 17), "title": KEPT}
    assert [event["annotation"] for event in seen if "annotation" in event] == [moved]
    assert seen[-1]["response"] == response(KEPT, [moved])
    numbers = [event["sequence_number"] for event in seen]
    assert numbers == sorted(set(numbers)) and "chee" not in str(seen)


@pytest.mark.parametrize(("text", "sound"), [(TEXT, ""), (KEPT, "UklG")])
def test_dropped_speech_does_not_go_out_as_sound(serve, drop, text, sound):
    whole = completion(None, audio={"id": "a", "data": "UklG", "transcript": text})
    deltas = [{"data": "UklG"}, *({"transcript": piece} for piece in pieces(text))]
    stream = [{"choices": [{"index": 0, "delta": {"audio": each}}]} for each in deltas]
    with OpenAI(**serve(whole, stream)) as api:
        create = drop(api.chat.completions.create)
        audio = create(**ASK).choices[0].message.audio
        sent = [
            c.to_dict()["choices"][0]["delta"].get("audio", {}) for c in create(**ASK, stream=True)
        ]
    assert (audio.transcript, audio.data) == (KEPT, sound)
    assert ["".join(a.get(key, "") for a in sent) for key in ("transcript", "data")] == [
        KEPT,
        sound,
    ]


def test_sound_without_a_transcript_is_reported_as_unchecked(serve, drop, reports):
    stream = [{"choices": [{"index": 0, "delta": {"audio": {"data": "UklG"}}}]}]
    with OpenAI(**serve(completion(None, audio={"data": "UklG"}), stream)) as api:
        create = drop(api.chat.completions.create)
        assert "UklG" in repr(create(**ASK)) and "UklG" in repr(list(create(**ASK, stream=True)))
    assert [[each.reason for each in report.statements] for report in reports] == [["audio"]] * 2
