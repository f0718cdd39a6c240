"""Verifiers and guards travel as their settings."""

import copy
import pickle

import pytest

from tests.integrations.server_helpers import serving
from tests.verifiers.judges import judging, said
from veraguard import Guard, Verifier
from veraguard.integrations.langchain import GuardParser
from veraguard.testing import FakeVerifier

TEXT = "Ice is cold. Rocks are cheese."


def by_length(statement):
    return len(statement) / 30


def by_lengths(statements, contexts):
    return list(map(by_length, statements))


@pytest.fixture(params=["checkpoint", "t5", "chat", "function", "fake", "judge", "served"])
def verifier(request):
    if request.param == "judge":
        with judging(lambda _: said("No. It is not.")) as server:
            yield Verifier.chat("judge", base_url=server.url)
    elif request.param == "served":
        with serving(FakeVerifier(by_length), api_key="secret") as client:
            yield Verifier.load(client.url, api_key="secret")
    elif request.param == "function":
        yield Verifier.from_function(by_lengths)
    elif request.param == "fake":
        yield FakeVerifier(by_length)
    else:
        yield Verifier.load(request.getfixturevalue(f"tiny_{request.param}"))


def test_a_used_guard_and_its_parser_are_copied_without_weights(verifier):
    guard = Guard(verifier, "drop", 0.45, scope=False)
    report = guard.check(TEXT)
    assert len(pickle.dumps(guard)) < 2000
    for duplicate in (copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))):
        assert duplicate(guard).check(TEXT) == report
        assert duplicate(GuardParser(guard)).invoke(TEXT) == report.text


def test_a_deep_copy_shares_its_function():
    class Counting:
        calls = 0

        def __call__(self, statement):
            self.calls += 1
            return 1

    copy.deepcopy(FakeVerifier(score := Counting())).score(["Ice is cold."])
    assert score.calls == 1


def test_a_key_from_the_environment_is_not_pickled(monkeypatch):
    monkeypatch.setenv("VERAGUARD_JUDGE_KEY", "secret")
    assert b"secret" not in pickle.dumps(Verifier.chat("judge", base_url="http://judge.invalid"))
