import operator
import random
from functools import reduce

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk

from veraguard import Guard
from veraguard.decorator import guarded

THINKING = {"type": "thinking", "thinking": "Is it cheese?"}
TOOL = {"type": "tool_use", "id": "t1", "name": "lookup", "input": {}}
USAGE = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}


def text(words, **more):
    return {"type": "text", "text": words, **more}


@pytest.fixture
def reports():
    return []


@pytest.fixture
def through(cheese, reports):
    return guarded(Guard(cheese, "drop"), on_report=reports.append)(lambda value: value)


def test_only_text_blocks_are_scored(through, received):
    content = [THINKING, text("Ice is cold. Rocks are cheese."), TOOL]
    message = AIMessage(content, id="m", response_metadata={"logprobs": "cheese", "model": "x"})
    result = through(message)
    assert result == AIMessage(
        [THINKING, text("Ice is cold."), TOOL], id="m", response_metadata={"model": "x"}
    )
    assert received == ["Ice is cold.", "Rocks are cheese."]
    assert message.text == "Ice is cold. Rocks are cheese."


@pytest.mark.parametrize("content", ["", []])
def test_a_tool_call_alone_is_untouched(through, received, reports, content):
    message = AIMessage(content, id="m", tool_calls=[{"name": "f", "args": {}, "id": "1"}])
    assert through(message) is message
    assert (received, reports[0].statements) == ([], [])


def test_a_sentence_cut_for_a_citation_is_one_statement(through, received):
    cited = text("cold", citations=[{"title": "Ice"}])
    content = [text("Rocks are "), text("cheese"), text(". Ice is "), cited, text(".")]
    assert through(AIMessage(content)).content == [text("Ice is "), cited, text(".")]
    assert received == ["Rocks are cheese.", "Ice is cold."]


@pytest.mark.parametrize("between", [[], [TOOL]])
def test_sentences_in_separate_blocks_are_judged_apart(through, reports, between):
    content = [text("Ice is cold."), *between, text("Rocks are cheese.")]
    assert through(AIMessage(content)).content == content[:-1]
    chunks = [AIMessageChunk([{**block, "index": i}]) for i, block in enumerate(content)]
    assert "".join(chunk.text for chunk in through(iter(chunks))) == "Ice is cold."
    whole, streamed = reports
    assert whole == streamed
    assert [whole.source[s.start : s.end] for s in whole.flagged] == ["Rocks are cheese."]


def test_any_cut_into_blocks_gives_the_same_text(through):
    source = "Ice is **cold**. Rain is cheese.\n\n- Rocks are cheese\n- Fire is hot\n"
    rng = random.Random(0)
    for _ in range(50):
        cuts = sorted(rng.choices(range(len(source)), k=4))
        blocks = [text(source[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert through(AIMessage(blocks)).text == through(source)


def test_streamed_blocks_merge_into_the_guarded_message(through):
    call = {"name": "lookup", "args": "{}", "id": "t1", "index": 2}
    chunks = [
        AIMessageChunk([{**THINKING, "index": 0}], id="m"),
        AIMessageChunk([text("Rocks are cheese. Ice is", index=1)], id="m"),
        AIMessageChunk([text(" cold. Fire is hot. Rain is wet.", index=1)], usage_metadata=USAGE),
        AIMessageChunk([{**TOOL, "index": 2}], tool_call_chunks=[call], id="m"),
        AIMessageChunk([], chunk_position="last", id="m"),
    ]
    result = list(through(iter(chunks)))
    merged = reduce(operator.add, result)
    assert [block["type"] for block in merged.content] == ["thinking", "text", "tool_use"]
    assert merged.text == "Ice is cold. Fire is hot. Rain is wet."
    assert (merged.id, merged.usage_metadata, len(merged.tool_calls)) == ("m", USAGE, 1)
    assert result[-1].chunk_position == "last"


@pytest.mark.parametrize(("word", "tokens"), [("cheese", None), ("hard", ["Rocks are ", "hard."])])
def test_streamed_logprobs_come_only_with_unchanged_text(through, word, tokens):
    chunks = [
        AIMessageChunk(piece, response_metadata={"logprobs": {"content": [piece]}})
        for piece in ("Rocks are ", f"{word}.")
    ]
    result = through(iter([*chunks, AIMessageChunk("", chunk_position="last")]))
    merged = reduce(operator.add, result)
    assert merged.response_metadata.get("logprobs", {}).get("content") == tokens


def test_whole_messages_in_a_stream_stay_whole(through):
    messages = [AIMessage("Ice is cold. Rocks are cheese. Fire is hot."), AIMessage("Rain is wet")]
    assert list(through(iter(messages))) == [AIMessage("Ice is cold. Fire is hot."), messages[1]]
