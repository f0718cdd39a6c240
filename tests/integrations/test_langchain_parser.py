import asyncio
import pickle
import subprocess
import sys
import threading

import pytest
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessageChunk, HumanMessage, convert_to_openai_messages
from langchain_core.output_parsers import (
    CommaSeparatedListOutputParser,
    JsonOutputParser,
    StrOutputParser,
)
from langchain_core.prompts import ChatPromptTemplate

from tests.integrations import smol
from tests.integrations.langchain_models import (
    CHUNKS,
    KEPT,
    Flags,
    Scripted,
    recording_verifier,
    saying,
)
from veraguard import Guard, ImplausibleError, InputError, Verifier
from veraguard.integrations.langchain import GuardParser
from veraguard.testing import FakeVerifier

STREAMS = ["stream", "astream"]
every_way = pytest.mark.parametrize("way", ["invoke", "ainvoke", "batch", "abatch", *STREAMS])


def run(chain, way, config=None, outputs=None):
    """What a chain puts out, as a list."""
    outputs = [] if outputs is None else outputs
    result = getattr(chain, way)(["Facts?"] if "batch" in way else "Facts?", config)

    async def wait():
        if way != "astream":
            return await result
        async for piece in result:
            outputs.append(piece)
        return []

    found = asyncio.run(wait()) if way.startswith("a") else result
    outputs.extend([found] if "invoke" in way else found)
    return outputs


@every_way
def test_drops_and_tells_the_callbacks(cheese, way):
    flags, reports = Flags(), []
    chain = saying(*CHUNKS) | GuardParser(guard=Guard(cheese, "drop"), on_report=reports.append)
    assert "".join(run(chain, way, {"callbacks": [flags]})) == KEPT
    assert flags.heard == [("veraguard_flag", "The moon is made of cheese.", 13, 0.02)]
    assert [report.text for report in reports] == [KEPT]


@every_way
def test_the_report_on_request(cheese, way, caplog):
    chain = saying(*CHUNKS) | GuardParser(verifier=cheese, output="report")
    assert run(chain, way) == [Guard(cheese).check("".join(CHUNKS))]
    assert not caplog.records


@every_way
def test_unheard_flags_are_logged_without_their_text(cheese, way, caplog):
    assert "".join(run(saying(*CHUNKS) | GuardParser(Guard(cheese)), way)) == "".join(CHUNKS)
    assert "13-40" in caplog.text and "moon" not in caplog.text


@every_way
def test_raise_can_be_sent_back_to_the_model(cheese, way):
    flags, outputs = Flags(), []
    chain = saying(*CHUNKS) | GuardParser(Guard(cheese, "raise"))
    with pytest.raises(OutputParserException) as caught:
        run(chain, way, {"callbacks": [flags]}, outputs)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, ImplausibleError) and error.send_to_llm
    assert "- The moon is made of cheese." in error.observation
    assert error.llm_output.startswith("Ice is cold. The moon is made of cheese.")
    assert outputs == (["Ice is cold."] if way in STREAMS else [])
    assert len(flags.heard) == 1


@pytest.mark.parametrize("way", STREAMS)
def test_a_sentence_goes_out_before_the_source_ends(cheese, way):
    log = []

    def reply(messages):
        yield from CHUNKS
        log.append("<end>")

    run(Scripted(reply=reply) | GuardParser(Guard(cheese, "drop")), way, outputs=log)
    assert log == ["Ice is cold.", "<end>", " Fire is hot."]


@pytest.mark.parametrize("way", STREAMS)
def test_a_failing_verifier_releases_nothing_more(way):
    outputs, verifier = [], FakeVerifier(lambda statement: 1 / ("moon" not in statement))
    with pytest.raises(ZeroDivisionError):
        run(saying(*CHUNKS) | GuardParser(verifier=verifier), way, outputs=outputs)
    assert outputs == ["Ice is cold."]


@every_way
def test_only_text_blocks_are_scored(cheese, received, way):
    model = saying(
        [{"type": "thinking", "thinking": "Is it cheese?", "index": 0}],
        [{"type": "text", "text": "Ice is cold. Rocks", "index": 1}],
        [{"type": "text", "text": " are cheese.", "index": 1}],
        [{"type": "tool_use", "id": "t1", "name": "lookup", "input": {}, "index": 2}],
    )
    assert "".join(run(model | GuardParser(Guard(cheese, "drop")), way)) == "Ice is cold."
    assert received == ["Ice is cold.", "Rocks are cheese."]


@every_way
def test_nothing_to_check(cheese, received, way):
    call = AIMessageChunk("", tool_call_chunks=[{"name": "f", "args": "{}", "id": "1"}])
    for content, expected in [("", ""), (" \n", " \n"), ([], ""), (call, "")]:
        assert run(saying(content) | GuardParser(Guard(cheese, "raise")), way) == [expected]
    assert received == []


@every_way
def test_context_from_the_parser_or_the_call(way):
    contexts = []
    parser = GuardParser(verifier=recording_verifier(contexts), context="On Earth.")
    run(saying("Ice is cold.") | parser, way)
    run(saying("Ice is cold.") | parser, way, {"configurable": {"veraguard_context": "On Mars."}})
    assert contexts == ["On Earth.", "On Mars."]


@pytest.mark.parametrize("options", [{"treshold": 0.3}, {"output": "json"}, {"action": "remove"}])
def test_misspelt_arguments_are_errors(cheese, options):
    with pytest.raises(InputError, match=next(iter(options))):
        GuardParser(verifier=cheese, **options)


def test_other_input_is_refused(cheese):
    parser = GuardParser(Guard(cheese, "drop"))
    assert parser.parse("".join(CHUNKS)) == KEPT
    for call in parser.invoke, lambda value: list(parser.stream(value)):
        with pytest.raises(TypeError, match="cannot guard a bytes"):
            call(b"Rocks are cheese.")


@every_way
@pytest.mark.parametrize(
    ("chunks", "parser", "expected"),
    [
        (['{"a": "', *CHUNKS, '", "n": 1}'], JsonOutputParser(), {"a": KEPT, "n": 1}),
        (
            ['["Rocks are ', 'cheese.", "Ice is', ' cold.", 2]'],
            JsonOutputParser(),
            ["Ice is cold.", 2],
        ),
        (
            ["red, blue, Rocks are", " cheese., tan"],
            CommaSeparatedListOutputParser(),
            ["red", "blue", "tan"],
        ),
        (CHUNKS, {"text": StrOutputParser()}, {"text": KEPT}),
    ],
)
def test_data_keeps_its_type_and_comes_whole(cheese, way, chunks, parser, expected):
    assert run(saying(*chunks) | parser | GuardParser(Guard(cheese, "drop")), way) == [expected]


@every_way
def test_messages_as_context(way):
    contexts = []
    verifier = recording_verifier(contexts)
    talk = [("system", "On Mars."), HumanMessage("Facts?")]
    Guard(verifier).check("Ice is cold.", talk)
    run(saying("Ice is cold.") | GuardParser(verifier=verifier, context=talk), way)
    config = {"configurable": {"veraguard_context": talk}}
    run(saying("Ice is cold.") | GuardParser(verifier=verifier), way, config)
    assert contexts[0] and contexts == contexts[:1] * 3


@every_way
def test_a_flag_comes_with_the_counts(cheese, way):
    flags = Flags()
    chain = saying("Is ice cold? Rocks are cheese.") | GuardParser(Guard(cheese, "drop"))
    run(chain, way, {"callbacks": [flags]})
    assert [(each["checked"], each["unchecked"]) for each in flags.events] == [(1, 1)]


@pytest.mark.parametrize("way", ["ainvoke", "astream"])
def test_the_event_loop_stays_free(way):
    entered, event = threading.Event(), threading.Event()
    verifier = FakeVerifier(lambda _: entered.set() or float(event.wait(10)))
    parser = GuardParser(verifier=verifier, action="drop")

    async def answer():
        if way == "ainvoke":
            return await parser.ainvoke("Ice is cold.")
        return "".join([piece async for piece in parser.astream("Ice is cold.")])

    async def main():
        task = asyncio.create_task(answer())
        await asyncio.to_thread(entered.wait, 10)
        event.set()
        return await task, parser.invoke("Fire is hot.")

    assert asyncio.run(main()) == ("Ice is cold.", "Fire is hot.")


def test_many_calls_load_once(cheese):
    loads = []
    parser = GuardParser(Guard(Verifier(lambda: loads.append(1) or cheese, "counted"), "drop"))
    texts = [f"Box {i} is red. Box {i} is cheese." for i in range(100)]
    assert parser.batch(texts, {"max_concurrency": 8}) == [f"Box {i} is red." for i in range(100)]
    assert loads == [1]


def test_a_missing_extra_names_its_install_command():
    program = "import sys; sys.modules['langchain'] = None; import veraguard.integrations.langchain"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install '.[langchain]'" in result.stderr


@pytest.mark.pretrained
def test_a_real_chat_model_behind_a_chain():
    tokens, scored, reports = [], [], []

    def reply(messages):
        for token in smol.generate(convert_to_openai_messages(messages), max_tokens=39):
            tokens.append(token)
            yield token

    # Whatever the model says, its second statement is rejected.
    verifier = FakeVerifier(lambda statement: scored.append(statement) or float(len(scored) != 2))
    chain = (
        ChatPromptTemplate([("user", "Write three very short sentences about {topic}.")])
        | Scripted(reply=reply)
        | GuardParser(verifier=verifier, action="drop", on_report=reports.append)
    )
    pieces = [(piece, len(tokens)) for piece in chain.stream({"topic": "cats"})]
    [report], output = reports, "".join(piece for piece, _ in pieces)
    [flagged] = report.flagged
    assert (report.source, report.text) == ("".join(tokens), output)
    assert scored[0] in output and flagged.text not in output
    assert pieces[0][1] < len(tokens)
