import asyncio
import copy

import pytest

from veraguard import Guard, ImplausibleError, InputError
from veraguard.formats import FORMATS, check_value

CHAT = FORMATS["/chat/completions"]


def chunk(content=None, index=0, finish=None, logprobs=None, **delta):
    choice = {"index": index, "delta": {"content": content, **delta}, "finish_reason": finish}
    return {"id": "c", "choices": [{**choice, "logprobs": logprobs}]}


def spoken(chunks, index=0):
    choices = [choice for each in chunks for choice in each["choices"]]
    return "".join(c["delta"].get("content") or "" for c in choices if c["index"] == index)


@pytest.fixture(params=["sync", "async"])
def relay(request):
    def sync(guard, chunks, sent):
        stream = CHAT.relay(guard)
        for each in chunks:
            sent.extend(stream.feed(each))
        sent.extend(stream.finish())
        return sent

    async def asynchronous(guard, chunks, sent):
        stream = CHAT.relay(guard)
        for each in chunks:
            async for guarded in stream.afeed(each):
                sent.append(guarded)
        return sent + [each async for each in stream.afinish()]

    return sync if request.param == "sync" else lambda *a: asyncio.run(asynchronous(*a))


def test_interleaved_choices_finish_with_their_finish_reason(relay, cheese):
    chunks = [
        chunk("Ice is", 0),
        chunk("Rocks are", 1),
        chunk(" cold.", 0),
        chunk(" cheese. Fire is hot.", 1, finish="stop"),
        chunk(None, 0, finish="length"),
    ]
    before = copy.deepcopy(chunks)
    sent = relay(Guard(cheese, "drop"), chunks, [])
    assert sent[3:] == [chunk("Fire is hot.", 1, "stop"), chunk("Ice is cold.", 0, "length")]
    assert chunks == before


def test_all_but_the_answer_passes_unchecked(relay, cheese, received):
    chunks = [
        chunk("", role="assistant"),
        chunk(reasoning="Rocks are cheese.", reasoning_content="Rocks are cheese."),
        chunk(refusal="Rocks are cheese."),
        chunk(tool_calls=[{"index": 0, "function": {"arguments": '{"a": "cheese'}}]),
        chunk(finish="tool_calls"),
        {"choices": [{"index": 0, "content_filter_results": {}}]},
        {"choices": [], "usage": {"total_tokens": 3}},
        {"error": {"message": "gone"}},
    ]
    assert relay(Guard(cheese, "drop"), chunks, []) == chunks
    assert received == []


def test_a_stream_without_a_finish_reason_loses_nothing(relay, cheese):
    sent = relay(Guard(cheese), [{**chunk("Ice is cold"), "usage": {"total_tokens": 3}}], [])
    assert spoken(sent) == "Ice is cold"
    assert [(each["id"], "usage" in each) for each in sent] == [("c", True), ("c", False)]


@pytest.mark.parametrize("word", ["cheese", "hard"])
def test_logprobs_wait_for_the_last_verdict(relay, cheese, word):
    tokens = ["Rocks are ", word, "."]
    chunks = [chunk(token, logprobs={"content": [{"token": token}]}) for token in tokens]
    *early, last = relay(Guard(cheese, "drop"), [*chunks, chunk(finish="stop")], [])
    assert word not in str(early)
    expected = {"content": [{"token": token} for token in tokens]} if word == "hard" else None
    assert last["choices"][0]["logprobs"] == expected


def test_raise_first_sends_what_had_passed(relay, cheese):
    sent = []
    with pytest.raises(ImplausibleError):
        relay(Guard(cheese, "raise"), [chunk("Ice is cold. Rain is cheese.", finish="stop")], sent)
    assert spoken(sent) == "Ice is cold."
    assert sent[0]["choices"][0]["finish_reason"] is None


@pytest.mark.parametrize(
    "chunks",
    [
        [{"choices": [{"text": "Rocks are cheese."}]}],
        [{"choices": "none"}],
        [chunk(3)],
        [chunk(finish="stop"), chunk("Rocks are cheese.")],
    ],
)
def test_other_shapes_are_refused(relay, cheese, chunks):
    with pytest.raises(InputError):
        relay(Guard(cheese), chunks, [])


def test_citations_follow_their_text(cheese):
    def cite(start, end):
        return {"type": "url_citation", "url_citation": {"start_index": start, "end_index": end}}

    message = {
        "content": "Rocks are cheese. Ice is cold.",
        "annotations": [cite(0, 5), cite(25, 29)],
    }
    completion = {"choices": [{"message": message, "token_ids": [1, 2]}]}
    guarded = check_value(Guard(cheese, "drop"), completion).value
    assert guarded["choices"] == [
        {"message": {"content": "Ice is cold.", "annotations": [cite(7, 11)]}, "token_ids": None}
    ]
