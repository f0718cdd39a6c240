import numpy as np
import pytest

from veraguard import Guard, InputError, ModelError, Verifier
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Reading
from veraguard.verifiers.reading import LocalReader

TWO = ["Ice is cold.", "Rocks are cheese."]


def test_the_function_gets_each_statement_once_with_its_context():
    calls = []

    def mine(statements, contexts):
        calls.append((statements, contexts))
        return np.array([0.25 if "cheese" in each else 0.75 for each in statements], np.float32)

    verifier = Verifier.from_function(mine)
    assert verifier.score([*TWO, TWO[0]], [None, "Why?", None]) == [0.75, 0.25, 0.75]
    assert calls == [(TWO, [None, "Why?"])]
    report = Guard(verifier, "drop", scope=False).check(" ".join(TWO))
    assert (verifier.name, report.text, report.calibrated) == ("mine", TWO[0], False)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (None, "list of numbers, not NoneType"),
        (0.5, "list of numbers, not float"),
        ({0: 0.5, 1: 0.5}, "list of numbers, not dict"),
        ([0.5], "1 scores for 2 statements"),
        ([0.5, 2.5], "2.5 in place of a probability"),
        ([0.5, float("nan")], "nan in place"),
        ([0.5, None], "None in place"),
        ([0.5, "1"], "'1' in place"),
        (np.full((2, 2), 0.5), "in place of a probability"),
    ],
)
def test_what_it_returns_is_checked(returned, cause):
    with pytest.raises(ModelError, match=cause):
        Verifier.from_function(lambda *_: returned).score(TWO)


def test_only_a_plain_function_is_taken():
    async def later(statements, contexts): ...

    for score in (later, "judge"):
        with pytest.raises(InputError, match="plain function"):
            Verifier.from_function(score)


def test_every_kind_but_the_fake_has_scope(monkeypatch, tiny_t5):
    reading = Reading({"fiction": 1}, {}, [1])
    monkeypatch.setattr(LocalReader, "__call__", lambda _, texts: [reading] * len(texts))
    chat = Verifier.chat("judge", base_url="http://judge.invalid")
    for verifier in (Verifier.from_function(max), chat, Verifier.load(tiny_t5)):
        assert verifier.read(TWO) == dict.fromkeys(TWO, reading)
    assert FakeVerifier(len).read(TWO) == {}
