"""The load benchmark must notice the faults that it looks for."""

import pytest

from benchmarks.load import distinct_sentences, run_round
from tests.integrations.server_helpers import serving
from veraguard import Guard, InputError
from veraguard.testing import FakeVerifier

SENTENCES = [f"Box {i} is {'cheese' if i % 4 == 0 else 'red'}." for i in range(64)]


def test_a_round_counts_errors_and_wrong_answers(cheese):
    def faults(verifier):
        with serving(verifier) as client:
            found = run_round(Guard(cheese), client.base_url.port, SENTENCES, clients=32, size=1)
        return found.errors, found.crossed

    assert faults(cheese) == (0, 0)
    assert faults(FakeVerifier(lambda text: float("nan") if "Box 1 " in text else 0.98)) == (1, 16)


def test_no_sentence_is_used_twice():
    answers = ["Ice is cold. Is it?", "Ice is **cold**. Fire is hot."]
    assert sorted(distinct_sentences(answers, 2)) == ["Fire is hot.", "Ice is cold."]
    with pytest.raises(InputError, match="needs 3"):
        distinct_sentences(answers, 3)
