import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import answer_speed, engines, memory, speed
from benchmarks.inputs import load_judge
from benchmarks.planting import Answer
from tests.verifiers.judges import judging, said
from veraguard import Guard, Verifier
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Reading
from veraguard.verifiers.reading import LocalReader

ROLES = {"request": 1, "belief": 0, "circumstance": 0, "asks_fiction": 0}
STATEMENTS = ["Ice is cold.", "The moon is red cheese and rocks are wet.", "Fire is hot."]


@pytest.mark.parametrize("name", [engines.OURS, "transformers fp32, padded to 128"])
def test_engines_score_the_same_weights(tiny_checkpoint, name):
    reference, other = (
        engines.ENGINES[each](str(tiny_checkpoint), "cpu", Path())(STATEMENTS)
        for each in (engines.REFERENCE, name)
    )
    assert other == pytest.approx(reference, abs=0.02)
    assert len(set(reference)) == 3


def test_the_baseline_reads_contexts_and_passes_what_is_too_long(tiny_checkpoint):
    baseline = engines.ENGINES[engines.REFERENCE](str(tiny_checkpoint), "cpu", Path())
    contexts = [None, "Rocks are wet.", "Ice is cold."]
    expected = Verifier.load(tiny_checkpoint, precision="fp32").score(STATEMENTS, contexts)
    found = baseline(["Ice is cold " * 99, *STATEMENTS], [None, *contexts])
    assert found == pytest.approx([1, *expected], abs=1e-4)


def test_a_flag_is_kept_only_if_it_is_on_the_same_sentence():
    text = "Ice is cold. Fire is hot. Rocks are hard."
    baseline, ours = (
        Guard(FakeVerifier(lambda each, passed=passed: float(passed in each))).check(text)
        for passed in ("Ice", "Fire")
    )
    kept = answer_speed.flags_kept([baseline], [ours])
    assert (kept.value, kept.n) == (0.5, 2)


def test_whole_answers_are_timed_against_the_baseline(tiny_checkpoint, monkeypatch):
    reading = Reading({"claim": 1, "conversation": 0, "fragment": 0, "fiction": 0}, ROLES, [1])
    monkeypatch.setattr(LocalReader, "__call__", lambda _, texts: [reading] * len(texts))
    monkeypatch.setattr(answer_speed, "find_spec", lambda _: None)
    answers = [Answer(n, " ".join(STATEMENTS[n:]), "What is cold?") for n in range(3)]
    found = answer_speed.measure(str(tiny_checkpoint), answers, 2)
    assert found["baseline"]["answers"] == 2
    assert found["baseline"]["one_statement"]["n"] == found["veraguard"]["stream_delay"]["n"] == 5
    assert list(found["ms_a_sentence_after_history"]) == ["1_turns", "10_turns", "100_turns"]


@pytest.mark.pretrained
def test_only_a_checkpoint_without_a_reviewer_is_compared_with_other_engines():
    assert engines.has_peers("light")
    assert not engines.has_peers("builtin")


def test_a_chat_model_is_named_with_its_server():
    with judging(lambda _: said("No")) as server:
        assert load_judge(f"llama3:8b@{server.url}").score(["Ice is hot."]) == [0.01]
    assert load_judge("fast").request.model == "fast"


def test_agreement_covers_only_what_both_engines_scored():
    found = speed.compare([0.9, 0.45], [0.8, 0.55, 0.1], [True, True, False])
    assert found["same_verdict"].startswith("50.0%") and "n=2" in found["same_verdict"]
    assert found["mean_shift"] == pytest.approx(0.1)


def test_memory_is_read_after_a_tenth_and_at_the_end(
    cheese, received, tmp_path, monkeypatch, capsys
):
    (tmp_path / "comve").mkdir()
    rows = [f"{n},Ice is cold {n}.,Ice is hot {n}." for n in range(20)]
    (tmp_path / "comve" / "train.csv").write_text("\n".join(["id,sent0,sent1", *rows]))
    monkeypatch.setattr(Verifier, "load", lambda _: cheese)
    monkeypatch.setattr(memory, "peak_gigabytes", lambda: len(received))
    memory.main(["--data", str(tmp_path), "--json"])
    assert json.loads(capsys.readouterr().out) == {"4": 4, "40": 40}


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_the_peak_counts_memory_that_has_been_freed_again():
    script = (
        "from benchmarks.speed_worker import peak_gigabytes as peak\n"
        "before = peak(); len(b'x' * 400_000_000); print(peak() - before)"
    )
    rise = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    assert float(rise) == pytest.approx(0.4, abs=0.08)
