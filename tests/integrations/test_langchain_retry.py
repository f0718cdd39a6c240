import asyncio

import pytest
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda

from tests.integrations.langchain_models import (
    CHUNKS,
    KEPT,
    Flags,
    Scripted,
    recording_verifier,
    saying,
)
from veraguard import Guard, InputError, Verifier
from veraguard.integrations.langchain import ask_again
from veraguard.verifiers.claims import Assessment


@pytest.fixture
def asked():
    return []


@pytest.fixture
def learner(asked):
    """Answers badly until it is told which sentence was wrong."""

    def reply(messages):
        asked.append(messages)
        return ["Rain is wet."] if "- The moon is made of cheese." in messages[-1].text else CHUNKS

    return Scripted(reply=reply)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "question",
    [
        "Facts?",
        [("system", "Be brief."), ("user", "Facts?")],
        ChatPromptTemplate([("user", "Facts?")]).invoke({}),
        PromptTemplate.from_template("Facts?").invoke({}),
    ],
)
def test_feedback_and_context_for_a_model(learner, asked, question, is_async):
    contexts = []
    chain = ask_again(learner, verifier=recording_verifier(contexts), action="raise")
    answer = asyncio.run(chain.ainvoke(question)) if is_async else chain.invoke(question)
    assert isinstance(answer, AIMessage) and answer.text == "Rain is wet."
    assert (len(asked), {each.removeprefix("Be brief. ") for each in contexts}) == (2, {"Facts?"})


def test_a_conversation_gains_the_answer_and_the_feedback(learner, asked, cheese):
    ask_again(learner, Guard(cheese)).invoke([("user", "Facts?")])
    assert [message.type for message in asked[1]] == ["human", "ai", "human"]
    assert asked[1][1].text == "".join(CHUNKS)


def test_the_question_in_a_dict(learner, cheese):
    def chain(template, **options):
        prompt = ChatPromptTemplate([("user", template)])
        return ask_again(prompt | learner | StrOutputParser(), Guard(cheese), **options)

    assert chain("{topic}").invoke({"topic": "Facts?"}) == "Rain is wet."
    assert chain("{a} {question}").invoke({"a": "Hi.", "question": "Facts?"}) == "Rain is wet."
    assert chain("{a} {b}", question_key="b").invoke({"a": "Hi.", "b": "Facts?"}) == "Rain is wet."
    with pytest.raises(InputError, match=r"question_key .* \['a', 'b'\]"):
        chain("{a} {b}").invoke({"a": "Hi.", "b": "Facts?"})


def test_the_action_applies_when_the_tries_run_out(cheese, received):
    flags = Flags()
    chain = ask_again(saying(*CHUNKS), Guard(cheese, "drop"), retries=3)
    assert [each.text for each in chain.stream("Facts?", {"callbacks": [flags]})] == [KEPT]
    assert (received.count("Ice is cold."), len(flags.heard)) == (4, 1)


@pytest.mark.parametrize("is_async", [False, True])
def test_no_answer_crosses_between_the_inputs_of_a_batch(cheese, is_async):
    def reply(messages):
        name, is_retry = messages[0].text[0], len(messages[0].text) > 1
        fails = name == "c" or (name == "a" and not is_retry)
        return [f"Box {name} is {'cheese' if fails else 'red'}."]

    chain = ask_again(Scripted(reply=reply) | StrOutputParser(), Guard(cheese, "raise"), retries=1)
    results = (chain.abatch if is_async else chain.batch)(list("abcd"), return_exceptions=True)
    a, b, c, d = asyncio.run(results) if is_async else results
    assert (a, b, d) == ("Box a is red.", "Box b is red.", "Box d is red.")
    assert isinstance(c, OutputParserException)


def test_a_tool_call_is_not_retried(cheese, received):
    replies = [[AIMessageChunk("", tool_call_chunks=[{"name": "f", "args": "{}", "id": "1"}])]]
    answer = ask_again(Scripted(reply=lambda _: replies.pop()), Guard(cheese)).invoke("Facts?")
    assert (answer.tool_calls[0]["id"], received) == ("1", [])


def test_a_judges_reason_is_part_of_the_feedback(learner, asked):
    class Judge:
        def assess(self, claims):
            reason = "The moon\nis rock."
            return [Assessment(float("moon" not in c.text), explanation=reason) for c in claims]

    ask_again(learner, verifier=Verifier(Judge, "judge")).invoke("Facts?")
    assert "- The moon is made of cheese. (Why: The moon is rock.)\n" in asked[1][-1].text


def test_the_prompt_and_the_history_are_the_context():
    contexts, model = [], saying("Ice is cold.")
    guard = Guard(recording_verifier(contexts))
    history = [HumanMessage("Suppose that we live on Mars.")]
    prompt = ChatPromptTemplate([("system", "Be brief."), ("placeholder", "{h}"), "{question}"])
    question = {"h": history, "question": "Facts?"}
    guard.check("Ice is cold.", prompt.invoke(question))
    ask_again(prompt | model, guard).invoke(question)
    guard.check("Ice is cold.", [*history, ("user", "Facts?")])
    answer = ask_again(RunnableLambda(lambda _: "Hi.") | model, guard).invoke(question)
    assert contexts[0] == contexts[1] and contexts[2] == contexts[3] and "Mars" in contexts[3]
    assert answer.response_metadata["veraguard"] == {"checked": 1, "unchecked": 0, "flagged": 0}
