"""What a graph's live streams show of a guarded model."""

import asyncio
import subprocess
import sys

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import dispatch_custom_event
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langgraph.graph import START, MessagesState, StateGraph

from tests.integrations.langchain_models import CHUNKS, KEPT, Flags, Scripted, saying
from veraguard import Guard, ImplausibleError, guarded
from veraguard.integrations.langchain import (
    GuardedChatModel,
    GuardMiddleware,
    GuardParser,
    ask_again,
)

QUESTION = {"messages": [("user", "Facts?")]}
MODEL = saying(*CHUNKS)


def graph_of(answer):
    """A graph whose node calls `answer(messages, config)`, and stores a message or a string."""

    def update(value):
        return {"messages": [value if isinstance(value, AIMessage) else ("ai", value)]}

    def node(state, config):
        return update(answer(state["messages"], config))

    async def anode(state, config):
        return update(await answer(state["messages"], config))

    chosen = anode if asyncio.iscoroutinefunction(answer) else node
    return StateGraph(MessagesState).add_node("n", chosen).add_edge(START, "n").compile()


def events_of(graph):
    async def collect():
        return [each async for each in graph.astream_events(QUESTION)]

    return asyncio.run(collect())


def shown(graph, how):
    """The text that a user interface shows, and all else that the stream holds besides flags."""
    if how == "events":
        events = [each for each in events_of(graph) if each["event"] != "on_custom_event"]
        chunks = [e["data"]["chunk"] for e in events if e["event"] == "on_chat_model_stream"]
        return "".join(each.text for each in chunks), repr(events)

    async def collect():
        return [each async for each in graph.astream(QUESTION, stream_mode="messages")]

    items = asyncio.run(collect())
    return "".join(message.text for message, _ in items), repr(items)


def answers(guard):
    drop = guarded(guard)

    @drop
    def inherits(messages, config):
        return MODEL.invoke(messages)

    @drop
    async def is_async(messages, config):
        return await MODEL.ainvoke(messages, config)

    @drop
    def generator(messages):
        yield from MODEL.stream(messages)

    @drop
    async def agenerator(messages, config):
        async for chunk in MODEL.astream(messages, config):
            yield chunk.text

    async def joins(messages, config):
        return "".join([piece async for piece in agenerator(messages, config)])

    async def asks(messages, config):
        return await ask_again(MODEL, guard).ainvoke(messages, config)

    async def wraps(messages, config):
        return await GuardedChatModel(MODEL, guard).ainvoke(messages, config)

    return {
        "wrapper": GuardedChatModel(MODEL, guard).invoke,
        "wrapper, async": wraps,
        "wrapper in a chain": (GuardedChatModel(MODEL, guard) | StrOutputParser()).invoke,
        "ask_again": ask_again(MODEL, guard).invoke,
        "ask_again, async": asks,
        "ask_again, chain": ask_again(MODEL.bind(x=1) | StrOutputParser(), guard).invoke,
        "decorator": inherits,
        "decorator, async": is_async,
        "decorator, config given": guarded(guard, retries=1)(MODEL.bind(x=1).invoke),
        "decorator, config enclosed": lambda m, config: drop(lambda: MODEL.invoke(m, config))(),
        "decorator, nested": drop(ask_again(MODEL, guard).invoke),
        "generator": lambda m, _: "".join(chunk.text for chunk in generator(m)),
        "generator, async": joins,
        "returned stream": lambda m, c: "".join(each.text for each in drop(MODEL.stream)(m, c)),
    }


every_stream = pytest.mark.parametrize("how", ["messages", "events"])


@every_stream
def test_an_unguarded_node_shows_everything(how):
    assert shown(graph_of(MODEL.invoke), how)[0] == "".join(CHUNKS)


@every_stream
@pytest.mark.parametrize("name", answers(Guard()))
def test_only_checked_text_is_shown_and_only_once(cheese, name, how):
    text, everything = shown(graph_of(answers(Guard(cheese, "drop"))[name]), how)
    assert text == KEPT
    assert "moon" not in everything


@pytest.mark.parametrize("name", ["wrapper", "ask_again", "decorator", "generator"])
def test_raise_shows_nothing_of_the_sentence(cheese, name):
    graph, texts = graph_of(answers(Guard(cheese, "raise"))[name]), []
    with pytest.raises(ImplausibleError):
        for message, _ in graph.stream(QUESTION, stream_mode="messages"):
            texts.append(message.text)
    assert "".join(texts) == ("Ice is cold." if name in ("wrapper", "generator") else "")


@every_stream
def test_a_rejected_attempt_is_never_shown(cheese, how):
    learner = Scripted(reply=lambda messages: ["Rain is wet."] if messages[1:] else CHUNKS)
    text, everything = shown(graph_of(ask_again(learner, Guard(cheese)).invoke), how)
    assert text == "Rain is wet." and "moon" not in everything


@every_stream
def test_a_guarded_node_and_an_agent(cheese, how):
    @guarded(Guard(cheese, "drop"))
    def node(state):
        return {"messages": [MODEL.invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
    agent = create_agent(MODEL, middleware=[GuardMiddleware(Guard(cheese, "drop"))])
    for each in graph, agent:
        text, everything = shown(each, how)
        assert text == KEPT and "moon" not in everything


@pytest.mark.filterwarnings("ignore:.*v3")
@pytest.mark.parametrize("name", ["wrapper", "ask_again", "decorator"])
def test_the_event_protocol_of_version_3(cheese, name):
    graph = graph_of(answers(Guard(cheese, "drop"))[name])
    events = [e for e in graph.stream_events(QUESTION, version="v3") if e["method"] == "messages"]
    assert KEPT in repr(events) and "moon" not in repr(events)


def test_the_models_tags_still_select_what_is_shown(cheese):
    def streamed(*tags):
        chain = ask_again(
            MODEL.with_config(tags=[*tags]) | StrOutputParser(), Guard(cheese, "drop")
        )
        return list(graph_of(chain.invoke).stream(QUESTION, stream_mode="messages"))

    assert streamed("nostream") == []
    [(_, metadata)] = streamed("final")
    assert "final" in metadata["tags"] and metadata["langgraph_node"] == "n"


def test_other_events_and_other_models_are_not_hidden(cheese):
    @guarded(Guard(cheese, "drop"))
    def inner(messages):
        dispatch_custom_event("progress", 1)
        return MODEL.invoke(messages)

    graph = graph_of(lambda m, _: inner(m).text + saying(" Brie is cheese.").invoke(m).text)
    assert shown(graph, "messages")[0] == f"{KEPT} Brie is cheese."
    assert [e["name"] for e in events_of(graph) if e["event"] == "on_custom_event"] == ["progress"]


def test_a_tracer_sees_each_real_call_once(cheese):
    class Tracer(Flags):
        def on_llm_end(self, response, **kwargs):
            self.events.append(response.generations[0][0].text)

    tracer, graph = Tracer(), graph_of(answers(Guard(cheese, "drop"))["decorator"])
    list(graph.stream(QUESTION, {"callbacks": [tracer]}, stream_mode="messages"))
    assert tracer.events == ["".join(CHUNKS)]


@every_stream
@pytest.mark.parametrize("streams", [False, True])
def test_the_parser_says_that_it_cannot_hide_the_model(cheese, caplog, how, streams):
    guard = Guard(cheese, "drop")

    def warnings_after(model):
        chain = model | GuardParser(guard)
        shown(
            graph_of((lambda m, c: "".join(chain.stream(m, c))) if streams else chain.invoke), how
        )
        return [each.message for each in caplog.records]

    assert warnings_after(GuardedChatModel(MODEL, guard)) == []
    [warning] = warnings_after(MODEL)
    assert "GuardedChatModel" in warning and "moon" not in warning


def test_the_decorator_does_not_import_langchain():
    program = (
        "import sys, veraguard, veraguard.testing as t\n"
        "assert veraguard.guarded(verifier=t.FakeVerifier(lambda s: 1))(str)('Ice is cold.')\n"
        "assert not [name for name in sys.modules if name.startswith('lang')]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
