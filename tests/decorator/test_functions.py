import asyncio
import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from veraguard import Guard, ImplausibleError, InputError, Verifier
from veraguard.decorator import guarded
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Assessment

MIXED = "Ice is cold. Rocks are cheese."


@pytest.fixture
def drop(cheese):
    return Guard(cheese, "drop")


def recording_verifier(contexts):
    class Backend:
        def assess(self, claims):
            contexts.extend(claim.context for claim in claims)
            return [Assessment(0.9) for _ in claims]

    return Verifier(Backend, "recording")


def test_every_spelling_of_the_decorator(cheese, drop, monkeypatch):
    monkeypatch.setattr(Verifier, "load", lambda: cheese)
    assert guarded(lambda: MIXED)() == MIXED
    assert guarded()(lambda: MIXED)() == MIXED
    for decorator in guarded(drop), guarded(guard=drop), guarded(action="drop"):
        assert decorator(lambda: MIXED)() == "Ice is cold."
    assert guarded(verifier=cheese, action="drop", threshold=0.01)(lambda: MIXED)() == MIXED


def test_each_kind_of_function_keeps_its_kind_and_signature(drop):
    def plain(question: str, *, n: int = 1) -> str:
        """Answer."""

    async def coroutine(question: str): ...

    def generator(question: str):
        yield

    async def async_generator(question: str):
        yield

    kinds = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    for function in plain, coroutine, generator, async_generator:
        wrapped = guarded(drop)(function)
        assert inspect.signature(wrapped) == inspect.signature(function)
        assert (wrapped.__name__, wrapped.__doc__) == (function.__name__, function.__doc__)
        assert [kind(wrapped) for kind in kinds] == [kind(function) for kind in kinds]


def test_methods_of_all_kinds(drop):
    class Bot:
        @guarded(drop, context="question")
        def method(self, question):
            return MIXED

        @guarded(drop)
        @classmethod
        def of_class(cls):
            return MIXED

        @guarded(drop)
        @staticmethod
        def static():
            return MIXED

    assert {Bot().method("Why?"), Bot.of_class(), Bot().static()} == {"Ice is cold."}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([MIXED, "Rain is cheese.", None], ["Ice is cold.", "", None]),
        ((MIXED,), ("Ice is cold.",)),
        ([], []),
        (
            {"choices": [{"message": {"content": MIXED}}]},
            {"choices": [{"message": {"content": "Ice is cold."}}]},
        ),
    ],
)
def test_the_same_type_comes_back(drop, value, expected):
    assert guarded(drop)(lambda: value)() == expected


@pytest.mark.parametrize("value", [3, b"Ice is cold.", object(), [MIXED, 3]])
def test_a_value_that_cannot_be_checked_is_refused(drop, value):
    with pytest.raises(TypeError, match="cannot guard a"):
        guarded(drop)(lambda: value)()


@pytest.mark.parametrize("empty", ["", " \n", None])
def test_nothing_to_check_is_no_failure(cheese, received, empty):
    reports = []
    answer = guarded(Guard(cheese, "raise"), retries=2, on_report=reports.append)([empty].pop)
    assert answer() == empty
    assert (received, reports[0].statements) == ([], [])


def test_raise_still_reports(cheese):
    reports = []
    with pytest.raises(ImplausibleError, match="Rocks are cheese") as caught:
        guarded(Guard(cheese, "raise"), on_report=reports.append)(lambda: MIXED)()
    assert reports == [caught.value.report]
    assert reports[0].action == "raise"


def test_unheard_flags_are_logged_without_their_text(cheese, caplog):
    @guarded(Guard(cheese))
    def answer(text):
        return text

    answer("Ice is cold.")
    guarded(Guard(cheese), on_report=print)(lambda: MIXED)()
    assert not caplog.records
    assert answer(MIXED) == MIXED
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert "answer()" in caplog.text and "13-30" in caplog.text
    assert "cheese" not in caplog.text and "Ice" not in caplog.text


def test_context_comes_from_the_named_argument():
    contexts = []
    decorator = guarded(verifier=recording_verifier(contexts), context="question")
    answer = decorator(lambda prefix, question="Default?": "Ice is cold.")
    answer(1, "First?")
    answer(1, question="Second?")
    answer(1)
    answer(1, [{"role": "user", "content": "Old?"}, ("human", "New?"), ("ai", "Well")])
    answer(1, [{"role": "user", "content": [{"type": "input_text", "text": "Block?"}]}])
    decorator(lambda **kwargs: "Ice is cold.")(question="Loose?")
    decorator(lambda question: ["Ice is cold."] * 2)(["One?", "Two?"])
    assert " ".join(contexts) == "First? Second? Default? Old? New? Block? Loose? One? Two?"


def test_the_system_argument_is_read_beside_the_messages():
    contexts = []
    create = guarded(verifier=recording_verifier(contexts), context="messages")(lambda **_: MIXED)
    create(messages=[{"role": "user", "content": "Why?"}], system="We are on Mars.")
    assert "Mars" in contexts[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treshold": 0.3}, "treshold"),
        ({"guard": Guard(FakeVerifier(len)), "action": "drop"}, "not both"),
        ({"guard": "drop"}, "must be a Guard"),
        ({"context": "qestion"}, r"name an argument .*\(question\)"),
        ({"retries": -1}, "retries"),
        ({"feedback": "question"}, "needs retries"),
        ({"on_report": asyncio.sleep}, "not async"),
    ],
)
def test_bad_options_fail_at_decoration(cheese, monkeypatch, options, message):
    monkeypatch.setattr(Verifier, "load", lambda: cheese)
    with pytest.raises(InputError, match=message):
        guarded(**options)(lambda question: "")


@pytest.mark.parametrize("is_async", [False, True])
def test_retries_pass_the_flagged_sentences_and_stop_at_a_pass(drop, is_async):
    answers, heard = [MIXED, "Rain is cheese.", "Fire is hot.", "unused"], []

    def answer(question, avoid=()):
        heard.append(avoid)
        return answers.pop(0)

    async def coroutine(question, avoid=()):
        return answer(question, avoid)

    result = guarded(drop, retries=5, feedback="avoid")(coroutine if is_async else answer)("Why?")
    assert (asyncio.run(result) if is_async else result) == "Fire is hot."
    assert heard == [(), ["Rocks are cheese."], ["Rain is cheese."]]


def test_a_required_feedback_argument_starts_empty(drop):
    answer = guarded(drop, retries=1, feedback="avoid")(lambda avoid: f"There are {len(avoid)}.")
    assert answer() == "There are 0."


def test_the_best_attempt_gets_the_action():
    scores = {"Rocks are soft.": 0.1, "Rain is dry.": 0.4, "Fish are birds.": 0.3}
    guard = Guard(FakeVerifier(lambda statement: scores.get(statement, 0.9)), "drop")
    answers = [
        "Rain is dry. Rain is dry. Box one is red.",
        "Fish are birds. Box two is red.",
        "Rocks are soft. Box three is red.",
    ]
    reports = []
    answer = guarded(guard, retries=2, on_report=reports.append)(lambda: answers.pop(0))
    assert answer() == "Box two is red."
    assert (answers, len(reports)) == ([], 1)


def test_own_exceptions_pass_through_and_are_not_retried(drop):
    calls, failure = [], KeyError("mine")

    @guarded(drop, retries=5)
    def answer():
        calls.append(1)
        if len(calls) == 2:
            raise failure
        return MIXED

    with pytest.raises(KeyError) as caught:
        answer()
    assert (caught.value, len(calls)) == (failure, 2)


def test_the_event_loop_stays_free():
    entered, event = threading.Event(), threading.Event()
    verifier = FakeVerifier(lambda _: entered.set() or float(event.wait(10)))

    @guarded(verifier=verifier, action="drop")
    async def answer():
        return "Ice is cold."

    async def main():
        task = asyncio.create_task(answer())
        await asyncio.to_thread(entered.wait, 10)
        event.set()
        return await task, guarded(verifier=verifier)(lambda: "Fire is hot.")()

    assert asyncio.run(main()) == ("Ice is cold.", "Fire is hot.")


def test_many_calls_load_once(cheese):
    loads = []
    verifier = Verifier(lambda: loads.append(1) or cheese, "counted")
    answer = guarded(verifier=verifier, action="drop")(lambda i: f"Box {i} is red. Box is cheese.")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, range(100))) == [f"Box {i} is red." for i in range(100)]
    assert loads == [1]


def test_strings_need_no_other_library():
    program = """
import sys
from veraguard.decorator import guarded
from veraguard.testing import FakeVerifier
guard = guarded(verifier=FakeVerifier(lambda _: 0.9))
guard(lambda: ["Ice is cold."])(), list(guard(lambda: iter("Ice is cold."))())
sys.exit(str({"openai", "langchain_core", "torch"} & set(sys.modules) or "") or 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
