"""OpenAI's and Anthropic's real chat models, against a server on the loopback interface."""

import asyncio
import json
import threading
from dataclasses import dataclass
from http.server import HTTPServer
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, Field, TypeAdapter
from typing_extensions import TypedDict

from tests.formats import test_anthropic_client as anthropic_wire
from tests.formats import test_openai_client as openai_wire
from tests.formats.conftest import Playback
from veraguard import Guard, ImplausibleError, guarded
from veraguard.integrations.langchain import (
    GuardedChatModel,
    GuardMiddleware,
    GuardParser,
    ask_again,
)

TEXT, KEPT = "Ice is cold. Rocks are cheese. Fire is hot.", "Ice is cold. Fire is hot."
DATA, CHECKED = {"answer": TEXT, "confidence": 0.9}, {"answer": KEPT, "confidence": 0.9}
QUESTION = {"messages": [("user", "Facts?")]}


class Answer(BaseModel):
    answer: str
    confidence: float


class LongAnswer(Answer):
    answer: str = Field(min_length=40)


@dataclass
class AnswerClass:
    answer: str
    confidence: float


class AnswerDict(TypedDict):
    answer: str
    confidence: float


class LongAnswerDict(TypedDict):
    answer: Annotated[str, Field(min_length=40)]
    confidence: float


LONG_SCHEMA = TypeAdapter(LongAnswerDict).json_schema()


def openai_reply(said, streams):
    if isinstance(said, str):
        reply = openai_wire.chunks(said) if streams else openai_wire.completion(said)
    else:
        function = {"name": said[0], "arguments": json.dumps(said[1])}
        call = {"index": 0, "id": said[0], "type": "function", "function": function}
        reply = openai_wire.completion(None, tool_calls=[call])
        if streams:
            reply = openai_wire.chunks("")
            reply[0]["choices"][0]["delta"]["tool_calls"] = [call]
    head = {"id": f"r{hash(repr(said))}", "model": "m", "created": 1}
    return [{**each, **head} for each in reply] if streams else {**reply, **head}


def anthropic_reply(said, streams):
    block = anthropic_wire.text(said)
    if not isinstance(said, str):
        block = {"type": "tool_use", "id": said[0], "name": said[0], "input": said[1]}
    reply = anthropic_wire.events(block) if streams else anthropic_wire.message(block)
    (reply[0]["message"] if streams else reply).update(model="m", id=f"r{hash(repr(said))}")
    return reply


def responses_reply(said, streams):
    reply = openai_wire.events(said) if streams else openai_wire.response(said)
    for each in [e["response"] for e in reply if "response" in e] if streams else [reply]:
        each.update(model="m", created_at=1, status="completed")
        if said.startswith("{"):
            each["text"] = {"format": {"type": "json_schema", "name": "Answer", "schema": {}}}
    return reply


class Provider(Playback):
    """Says the next thing in its script: a text, or a tool's name and arguments."""

    def reply_to(self, request):
        writers = {"/v1/messages": anthropic_reply, "/responses": responses_reply}
        write = writers.get(self.path, openai_reply)
        return write(self.server.script.pop(0), request.get("stream"))


@pytest.fixture(scope="module")
def model_saying():
    with HTTPServer(("127.0.0.1", 0), Provider) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        options = {"base_url": url, "api_key": "none", "max_retries": 0}
        models = {
            "openai": ChatOpenAI(model="gpt-4o", **options),
            "responses": ChatOpenAI(model="gpt-4o", use_responses_api=True, **options),
            "anthropic": ChatAnthropic(model="claude-haiku-4-5", max_tokens=99, **options),
        }

        def start(provider, *script):
            server.script = list(script)
            return models[provider]

        yield start
        server.shutdown()


@pytest.fixture
def guard(cheese):
    return Guard(cheese, "drop")


every_provider = pytest.mark.parametrize("provider", ["openai", "anthropic"])
every_method = pytest.mark.parametrize(
    ("provider", "method"),
    [
        *(("openai", each) for each in ("json_schema", "function_calling", "json_mode")),
        *(("anthropic", each) for each in ("json_schema", "function_calling")),
    ],
)
every_guard = pytest.mark.parametrize("way", ["wrapper", "parser", "stream", "decorator"])


def said_for(schema, as_call):
    name = schema["title"] if isinstance(schema, dict) else schema.__name__
    return (name, DATA) if as_call else json.dumps(DATA)


def structured(way, model, guard, reports, schema, **options):
    if way == "wrapper":
        wrapper = GuardedChatModel(model, guard, on_report=reports.append)
        return wrapper.with_structured_output(schema, **options).invoke("Facts?")
    chain = model.with_structured_output(schema, **options)
    if way == "decorator":
        return guarded(guard, on_report=reports.append)(chain.invoke)("Facts?")
    chain |= GuardParser(guard, on_report=reports.append)
    [result] = chain.stream("Facts?") if way == "stream" else [chain.invoke("Facts?")]
    return result


def json_in(message):
    return message.tool_calls[0]["args"] if message.tool_calls else json.loads(message.text)


def paths_in(reports):
    return [each.path for report in reports for each in report.flagged]


# ChatOpenAI causes this warning by itself when it streams a parsed object.
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@every_method
@every_guard
@pytest.mark.parametrize(("schema", "raw"), [(Answer, False), (Answer, True), (AnswerDict, True)])
def test_structured_output(model_saying, guard, received, provider, method, way, schema, raw):
    model, reports = model_saying(provider, said_for(schema, method == "function_calling")), []
    result = structured(way, model, guard, reports, schema, method=method, include_raw=raw)
    assert (result["parsed"] if raw else result) == schema(**CHECKED)
    assert not raw or (json_in(result["raw"]), result["parsing_error"]) == (CHECKED, None)
    assert "cheese" not in repr(result)
    assert (paths_in(reports), len(received)) == ([("answer",)], 3)


@every_method
@pytest.mark.parametrize("raw", [False, True])
def test_a_drop_that_breaks_the_schema(model_saying, guard, provider, method, raw):
    model = model_saying(provider, said_for(LongAnswer, method == "function_calling"))
    with pytest.raises(ImplausibleError):
        structured("wrapper", model, guard, [], LongAnswer, method=method, include_raw=raw)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "schema",
    [LONG_SCHEMA, {"name": "LongAnswerDict", "parameters": LONG_SCHEMA}],
)
def test_a_schema_for_a_dict_is_validated_after_a_drop(model_saying, guard, schema, raw):
    def ask(text):
        model = model_saying("openai", ("LongAnswerDict", {**DATA, "answer": text}))
        options = {"method": "function_calling", "include_raw": raw}
        result = structured("wrapper", model, guard, [], schema, **options)
        return (result["parsed"] if raw else result)["answer"]

    assert ask(f"{TEXT} {KEPT}") == f"{KEPT} {KEPT}"
    with pytest.raises(ImplausibleError):
        ask(TEXT)


def test_json_in_a_fence_among_prose(model_saying, guard):
    model = model_saying("openai", f"Mud is cheese.\n```json\n{json.dumps(DATA)}\n```\nMud is wet.")
    result = structured("parser", model, guard, [], Answer, method="json_mode", include_raw=True)
    assert result["raw"].text.strip() == f"```json\n{json.dumps(CHECKED)}\n```\nMud is wet."


@pytest.mark.parametrize("method", ["json_mode", "function_calling"])
def test_a_parsing_error_does_not_quote_dropped_text(model_saying, guard, method):
    data = {"answer": "Ice is cold. Fire is hot. Rocks are made of cheese."}
    model = model_saying("openai", json.dumps(data) if method == "json_mode" else ("Answer", data))
    result = structured("parser", model, guard, [], Answer, method=method, include_raw=True)
    assert "confidence" in str(result["parsing_error"]) and "cheese" not in repr(result)


def test_structured_output_is_asked_for_again(model_saying, guard):
    model = model_saying("openai", json.dumps(DATA), json.dumps({**DATA, "answer": "Mud is wet."}))
    answer = ask_again(model.with_structured_output(Answer), guard).invoke("Facts?")
    assert answer == Answer(answer="Mud is wet.", confidence=0.9)


def note(text: str) -> str:
    """Write a note."""
    return "Noted."


every_strategy = pytest.mark.parametrize("strategy", [ProviderStrategy, ToolStrategy])


@every_provider
@every_strategy
@pytest.mark.parametrize(
    ("way", "schema"),
    [
        *(("middleware", each) for each in (Answer, AnswerClass, AnswerDict)),
        ("wrapper", Answer),
        ("decorator", Answer),
    ],
)
def test_an_agents_response(model_saying, guard, provider, strategy, way, schema):
    script = ("note", {"text": TEXT}), said_for(schema, strategy is ToolStrategy)
    model, reports = model_saying(provider, *script), []
    agent = create_agent(
        GuardedChatModel(model, guard, on_report=reports.append) if way == "wrapper" else model,
        [note],
        response_format=strategy(schema),
        middleware=[GuardMiddleware(guard, on_report=reports.append)] * (way == "middleware"),
    )
    decorate = guarded(guard, on_report=reports.append)
    state = (decorate(agent.invoke) if way == "decorator" else agent.invoke)(QUESTION)
    _, call, _, answer, *replies = state["messages"]
    assert state["structured_response"] == schema(**CHECKED)
    assert (json_in(call), json_in(answer)) == ({"text": TEXT}, CHECKED)
    assert [KEPT in each.text for each in replies] == [True] * (strategy is ToolStrategy)
    assert "cheese" not in repr([answer, replies])
    assert paths_in(reports) == [("answer",)]


@every_strategy
@pytest.mark.parametrize("schema", [LongAnswer, LongAnswerDict, LONG_SCHEMA])
def test_a_drop_that_breaks_an_agents_schema(model_saying, guard, strategy, schema):
    model = model_saying("anthropic", said_for(schema, strategy is ToolStrategy))
    agent = create_agent(
        model, response_format=strategy(schema), middleware=[GuardMiddleware(guard)]
    )
    with pytest.raises(ImplausibleError):
        agent.invoke(QUESTION)


@every_provider
def test_an_invalid_response_is_checked_before_the_agent_retries(model_saying, guard, provider):
    invalid = {"answer": "Ice is cold. Fire is hot. Rocks are made of cheese."}
    model = model_saying(provider, ("Answer", invalid), ("Answer", DATA))
    agent = create_agent(
        model, response_format=ToolStrategy(Answer), middleware=[GuardMiddleware(guard)]
    )
    streamed = repr(list(agent.stream(QUESTION, stream_mode=["messages", "values"])))
    assert "Field required" in streamed and "cheese" not in streamed


@every_provider
def test_the_wrapper_streams_sentences_and_leaves_tool_calls(model_saying, guard, provider):
    model = GuardedChatModel(model_saying(provider, ("note", {"text": TEXT}), TEXT), guard)
    items = list(create_agent(model, [note]).stream(QUESTION, stream_mode=["messages", "values"]))
    texts = [item[0].text for mode, item in items if mode == "messages" and item[0].text]
    assert texts == ["Noted.", "Ice is cold.", " Fire is hot."]
    _, call, _, answer = items[-1][1]["messages"]
    assert (json_in(call), answer.text) == ({"text": TEXT}, KEPT)
    assert answer.response_metadata["veraguard"]["flagged"] == 1


@every_provider
def test_the_wrapper_with_an_async_client(model_saying, guard, provider):
    model = GuardedChatModel(model_saying(provider, TEXT, TEXT).bind_tools([note]), guard)

    async def main():
        pieces = [chunk.text async for chunk in model.astream("Facts?")]
        return "".join(pieces), (await model.ainvoke("Facts?")).text

    assert asyncio.run(main()) == (KEPT, KEPT)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("version", [None, "v1"])
@pytest.mark.parametrize(
    ("provider", "method"), [("responses", "json_schema"), ("anthropic", "function_calling")]
)
def test_content_blocks(model_saying, guard, provider, method, version):
    said = said_for(Answer, method == "function_calling")
    model = model_saying(provider, TEXT, TEXT, said, said)
    model = model.model_copy(update={"output_version": version}) if version else model
    first, *others = GuardedChatModel(model, guard).stream("Facts?")
    for answer in sum(others, first), GuardedChatModel(model, guard).invoke("Facts?"):
        assert answer.text == KEPT and "cheese" not in repr(answer)
        assert [block["text"] for block in answer.content_blocks] == [KEPT]
    for way in "wrapper", "stream":
        result = structured(way, model, guard, [], Answer, method=method, include_raw=True)
        assert (result["parsed"], json_in(result["raw"])) == (Answer(**CHECKED), CHECKED)
        assert "cheese" not in repr(result)


@pytest.mark.parametrize("strategy", [None, ToolStrategy])
def test_no_event_shows_unchecked_structured_output(model_saying, guard, strategy):
    model = model_saying("anthropic", said_for(Answer, True))
    runnable, question = GuardedChatModel(model, guard).with_structured_output(Answer), "Facts?"
    if strategy:
        options = {"response_format": strategy(Answer), "middleware": [GuardMiddleware(guard)]}
        runnable, question = create_agent(model, **options), QUESTION

    async def main():
        return [each async for each in runnable.astream_events(question)]

    events = asyncio.run(main())
    [flag] = [each for each in events if "cheese" in repr(each)]
    assert (flag["name"], flag["data"]["path"]) == ("veraguard_flag", ("answer",))
    assert KEPT in repr(events[-1])
