import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessageChunk
from langgraph.checkpoint.memory import InMemorySaver

from tests.integrations.langchain_models import (
    CHUNKS,
    KEPT,
    Flags,
    Scripted,
    recording_verifier,
    saying,
)
from veraguard import Guard
from veraguard.integrations.langchain import GuardMiddleware

QUESTION = {"messages": [("user", "Facts?")]}


def lookup(food: str) -> str:
    """Look a food up."""
    return f"Brie is {food}."


def call_then_answer(messages):
    if messages[-1].type == "tool":
        return CHUNKS
    call = {"name": "lookup", "args": '{"food": "cheese"}', "id": "t1", "index": 0}
    return [AIMessageChunk("", tool_call_chunks=[call])]


@pytest.fixture(params=["sync", "async"])
def streamed(request):
    """The model's text, as an agent streams it."""

    async def collect(agent, config):
        return [each async for each in agent.astream(QUESTION, config, stream_mode="messages")]

    def stream(agent, config=None):
        if request.param == "sync":
            items = agent.stream(QUESTION, config, stream_mode="messages")
        else:
            items = asyncio.run(collect(agent, config))
        return "".join(message.text for message, _ in items if message.type != "tool")

    return stream


def test_an_unguarded_agent_does_stream_its_tokens(streamed):
    assert streamed(create_agent(saying(*CHUNKS))) == "".join(CHUNKS)


@pytest.mark.parametrize(
    ("model", "tools"),
    [
        (saying(*CHUNKS), []),
        (Scripted(reply=call_then_answer), [lookup]),
        (Scripted(reply=call_then_answer, tags=["own"]).with_config(tags=["bound"]), [lookup]),
    ],
)
def test_no_token_leaks(streamed, cheese, model, tools):
    flags = Flags()
    agent = create_agent(model, tools, middleware=[GuardMiddleware(Guard(cheese, "drop"))])
    assert streamed(agent, {"callbacks": [flags]}) == KEPT
    assert [text for _, text, *_ in flags.heard] == ["The moon is made of cheese."]


@pytest.mark.parametrize("order", [1, -1])
def test_no_token_of_a_fallback_model_leaks(streamed, cheese, order):
    middleware = [GuardMiddleware(Guard(cheese, "drop")), ModelFallbackMiddleware(saying(*CHUNKS))]
    agent = create_agent(Scripted(reply=lambda _: 1 / 0), [lookup], middleware=middleware[::order])
    assert streamed(agent) == KEPT


def test_tools_run_and_only_guarded_text_is_stored():
    contexts, config = [], {"configurable": {"thread_id": "1"}}
    agent = create_agent(
        Scripted(reply=call_then_answer),
        [lookup],
        middleware=[GuardMiddleware(verifier=recording_verifier(contexts), action="drop")],
        checkpointer=InMemorySaver(),
    )
    _, call, result, answer = agent.invoke(QUESTION, config)["messages"]
    assert (call.tool_calls[0]["id"], result.text, answer.text) == ("t1", "Brie is cheese.", KEPT)
    assert contexts == ["Facts?"] * 3
    assert "moon" not in repr(list(agent.get_state_history(config)))


def test_raise(streamed, cheese):
    agent = create_agent(saying(*CHUNKS), middleware=[GuardMiddleware(Guard(cheese, "raise"))])
    with pytest.raises(OutputParserException, match="made of cheese"):
        streamed(agent)


def test_flag_logs_and_the_question_is_optional(streamed, caplog):
    contexts = []
    middleware = GuardMiddleware(verifier=recording_verifier(contexts), use_question=False)
    assert streamed(create_agent(saying(*CHUNKS), middleware=[middleware])) == "".join(CHUNKS)
    assert set(contexts) == {None}
    assert "GuardMiddleware" in caplog.text and "moon" not in caplog.text


def test_the_system_prompt_and_earlier_turns_are_the_context():
    contexts, system = [], "Suppose that we live on Mars."
    guard = Guard(recording_verifier(contexts))
    talk = [("user", "Assume it is noon."), ("assistant", "Fine."), ("user", "Facts?")]
    guard.check("Ice is cold.", [("system", system), *talk])
    middleware = [GuardMiddleware(guard)]
    agent = create_agent(saying("Ice is cold."), system_prompt=system, middleware=middleware)
    answer = agent.invoke({"messages": talk})["messages"][-1]
    assert contexts[0] == contexts[1] and "Mars" in contexts[1]
    assert answer.response_metadata["veraguard"] == {"checked": 1, "unchecked": 0, "flagged": 0}
