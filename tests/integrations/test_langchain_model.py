import asyncio
import copy
import pickle

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.language_models import FakeListChatModel, FakeMessagesListChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.output_parsers import StrOutputParser

from tests.integrations.langchain_models import (
    CHUNKS,
    KEPT,
    Flags,
    Scripted,
    recording_verifier,
    saying,
)
from tests.integrations.test_langchain_agent import QUESTION, call_then_answer, lookup
from tests.integrations.test_langchain_parser import STREAMS, every_way, run
from veraguard import Guard, InputError
from veraguard.integrations.langchain import (
    GuardedChatModel,
    GuardMiddleware,
    GuardParser,
    ImplausibleOutputError,
)
from veraguard.testing import FakeVerifier


def merged(outputs):
    return sum(outputs[1:], outputs[0])


@every_way
def test_drops_counts_and_tells_the_callbacks(cheese, way):
    flags, reports = Flags(), []
    usage = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
    end = AIMessageChunk(" Why?", usage_metadata=usage, response_metadata={"model_name": "m"})
    model = GuardedChatModel(saying(*CHUNKS, end), Guard(cheese, "drop"), on_report=reports.append)
    with get_usage_metadata_callback() as spent:
        answer = merged(run(model, way, {"callbacks": [flags]}))
    assert answer.text == reports[0].text == f"{KEPT} Why?"
    assert answer.response_metadata["veraguard"] == {"checked": 3, "unchecked": 1, "flagged": 1}
    assert flags.heard == [("veraguard_flag", "The moon is made of cheese.", 13, 0.02)]
    assert spent.usage_metadata == {"m": usage}


@every_way
def test_raise(cheese, way):
    outputs = []
    with pytest.raises(ImplausibleOutputError):
        run(GuardedChatModel(saying(*CHUNKS), Guard(cheese, "raise")), way, outputs=outputs)
    assert [each.text for each in outputs] == (["Ice is cold."] if way in STREAMS else [])


def test_a_sentence_goes_out_before_the_source_ends_and_stopping_closes_it(cheese):
    log = []

    def reply(messages):
        try:
            yield from CHUNKS
            log.append("ended")
        finally:
            log.append("closed")

    stream = GuardedChatModel(Scripted(reply=reply), Guard(cheese, "drop")).stream("Facts?")
    assert (next(stream).text, log) == ("Ice is cold.", [])
    stream.close()
    assert log == ["closed"]


@every_way
def test_a_model_that_cannot_stream(cheese, way):
    whole = FakeMessagesListChatModel(responses=[AIMessage("".join(CHUNKS))])
    assert merged(run(GuardedChatModel(whole, Guard(cheese, "drop")), way)).text == KEPT


def test_an_agent_calls_its_tools_and_streams_sentences(cheese):
    model = GuardedChatModel(Scripted(reply=call_then_answer), Guard(cheese, "drop"))
    items = create_agent(model, [lookup]).stream(QUESTION, stream_mode="messages")
    texts = [message.text for message, _ in items if message.text]
    assert texts == ["Brie is cheese.", "Ice is cold.", " Fire is hot."]


def test_the_messages_are_the_context():
    contexts, talk = [], [("system", "Suppose that we live on Mars."), ("user", "Facts?")]
    guard = Guard(recording_verifier(contexts))
    guard.check("Ice is cold.", talk)
    model = GuardedChatModel(saying("Ice is cold."), guard)
    asyncio.run(model.ainvoke(talk))
    list(model.stream(talk))
    assert "Mars" in contexts[0] and contexts == contexts[:1] * 3


def test_a_cached_answer_is_checked_again(cheese):
    replies = [CHUNKS]
    cached = Scripted(reply=lambda _: replies.pop(), cache=InMemoryCache())
    assert cached.invoke("Facts?").text == "".join(CHUNKS)
    assert GuardedChatModel(cached, Guard(cheese, "drop")).invoke("Facts?").text == KEPT


def test_bad_arguments(cheese):
    with pytest.raises(InputError, match="not RunnableSequence"):
        GuardedChatModel(saying("Hi.") | StrOutputParser(), Guard(cheese))
    with pytest.raises(InputError, match="treshold"):
        GuardedChatModel(saying("Hi."), verifier=cheese, treshold=0.3)


def score(statement):
    return float("cheese" not in statement)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_copies_work_like_the_original(clone):
    guard = Guard(FakeVerifier(score), "drop")
    model = FakeListChatModel(responses=["".join(CHUNKS)])
    wrapper, parser = GuardedChatModel(model, guard), GuardParser(guard, context="On Earth.")
    assert wrapper.invoke("Facts?").text == clone(wrapper).invoke("Facts?").text == KEPT
    assert clone(model | parser).invoke("Facts?") == KEPT
    agent = create_agent(model, middleware=[clone(GuardMiddleware(guard))])
    assert agent.invoke(QUESTION)["messages"][-1].text == KEPT


@every_way
def test_log_probabilities_do_not_spell_out_a_dropped_sentence(cheese, way):
    class WithTokens(Scripted):
        def _stream(self, *args, **kwargs):
            for chunk in super()._stream(*args, **kwargs):
                chunk.generation_info = {"logprobs": {"content": [{"token": chunk.text}]}}
                yield chunk

    model = WithTokens(reply=lambda _: CHUNKS)
    assert "moon" in repr(merged(run(model, way)).response_metadata)
    assert "moon" not in repr(run(GuardedChatModel(model, Guard(cheese, "drop")), way))
