import json
import re
from pathlib import Path

import pytest

from benchmarks import negation
from veraguard import Verifier
from veraguard.testing import FakeVerifier

WRITTEN = Path(__file__).parents[2] / "trainer" / "written"


def test_both_sentences_of_every_pair_use_its_wording():
    pairs = negation.read_pairs()
    assert len({text for pair in pairs for text in (pair.true, pair.false)}) == 200
    for pair in pairs:
        assert pair.wording in pair.true.lower() and pair.wording in pair.false.lower()


def test_only_the_reported_training_rows_use_the_wordings():
    wordings = {pair.wording for pair in negation.read_pairs()} | {"nor"}
    # "Equally far from" states a distance and negates nothing.
    held_out = re.compile(rf"(?<!equally )\b(?:{'|'.join(wordings)})\b", re.IGNORECASE)
    found = {
        path.stem: count
        for path in WRITTEN.glob("*.tsv")
        if (count := sum(bool(held_out.search(row)) for row in path.read_text("utf-8").split("\n")))
    }
    # The packaged weights trained on these tables, and docs/results.md gives the total.
    first = {"advice": 12, "answers": 10, "replies": 4, "circumstances": 2, "amounts": 1}
    assert found == first | {"intricate": 5, "weak_answers": 1}


def test_true_and_false_statements_are_counted_apart():
    scores = {"t1": 0.9, "f1": 0.1, "t2": 0.4, "f2": 0.2, "t3": 0.5, "f3": 0.5, "t4": 0, "f4": 0}
    pairs = [negation.Pair("rarely" if i < 3 else "seldom", f"t{i}", f"f{i}") for i in (1, 2, 3, 4)]
    result = negation.measure(FakeVerifier(scores.get), pairs)
    assert (result.true_accepted.value, result.true_accepted.n) == (0.5, 4)
    assert result.false_rejected.value == 0.75
    assert result.both_right.value == 0.25
    assert result.true_scored_higher.value == 0.5
    assert [share.value for share in result.accuracy_by_wording.values()] == [0.75, 0.5]


def test_the_command_scores_only_its_sample(monkeypatch, capsys, cheese, received):
    monkeypatch.setattr(Verifier, "load", lambda model: cheese)
    negation.main(["--limit", "7", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["true_accepted"]["value"], result["false_rejected"]["value"]) == (1, 0)
    assert len(received) == 14
    negation.main([])
    assert "100.0% (96.3% to 100.0%, n=100)" in capsys.readouterr().out


@pytest.mark.parametrize("limit", ["0", "-3", "many"])
def test_a_limit_must_be_positive(limit, capsys):
    with pytest.raises(SystemExit, match="2"):
        negation.main(["--limit", limit])
    assert "whole number above 0" in capsys.readouterr().err
