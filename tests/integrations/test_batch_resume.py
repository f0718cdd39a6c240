"""A job that is interrupted, at any point, ends as one that never was."""

import random

import pytest

from tests.integrations.batch_helpers import numbered, run, write_lines
from veraguard.errors import InputError, ModelError
from veraguard.integrations.batch.checking import CHUNK_ROWS
from veraguard.integrations.batch.journal import open_journal
from veraguard.testing import FakeVerifier
from veraguard.verifiers.verifier import Verifier

ROWS = numbered(2 * CHUNK_ROWS + 10)


@pytest.fixture
def progress(tmp_path, monkeypatch, cheese):
    """The progress file of a job from in.jsonl to out.csv whose model failed in the last chunk."""

    def failing(statement):
        if statement == ROWS[-1]["text"]:
            raise ModelError("out of memory")
        return 0.02 if "cheese" in statement else 0.98

    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "in.jsonl", ROWS)
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: FakeVerifier(failing))
    assert "out of memory" in run("in.jsonl", "out.csv").stderr
    assert not (tmp_path / "out.csv").exists()
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)
    return tmp_path / "out.csv.progress"


def test_only_the_rows_that_are_left_are_checked(progress, received):
    result = run("in.jsonl", "out.csv", "--device", "cpu")
    assert received == [row["text"] for row in ROWS[-10:]]
    assert "Resuming after row 256 of 266." in result.stderr
    assert "Rows: 266. Flagged: 38." in result.stderr
    assert not progress.exists()


def test_a_progress_file_cut_anywhere_gives_the_same_output(progress, tmp_path):
    run("in.jsonl", "whole.csv")
    saved = progress.read_bytes()
    ends = [index for index, byte in enumerate(saved) if byte == ord("\n")]
    cuts = [0, 5, *ends, *(end + 1 for end in ends), *random.Random(0).sample(range(len(saved)), 4)]
    doubled = saved + saved.splitlines(keepends=True)[-1]
    for content in [*(saved[:cut] for cut in cuts), saved + b"\0" * 100, doubled]:
        progress.write_bytes(content)
        assert run("in.jsonl", "out.csv", "--overwrite").exit_code == 1
        assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_failure_while_writing_costs_no_checking(progress, received, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(type(progress), "replace", full)
        assert run("in.jsonl", "out.csv").exit_code == 2
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", progress.name}
    received.clear()
    assert "Rows: 266." in run("in.jsonl", "out.csv").stderr
    assert received == []


@pytest.mark.parametrize(
    "change",
    [
        "--threshold 0.4",
        "--action drop",
        "--context dream",
        "--context-column text",
        "--model other/model",
        "--precision bf16",
        "--second-opinion other/model",
    ],
)
def test_other_settings_are_refused(progress, change):
    saved = progress.read_bytes()
    result = run("in.jsonl", "out.csv", *change.split())
    assert result.exit_code == 2
    assert f"{change.split()[0]} changed" in result.stderr
    assert progress.read_bytes() == saved


def test_a_retrained_model_is_refused(progress, tmp_path):
    (tmp_path / "model").mkdir()
    weights = tmp_path / "model" / "weights.safetensors"
    weights.write_bytes(b"old")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(progress), "unlink", lambda *_, **__: None)
        run("in.jsonl", "other.csv", "--model", "model")
    weights.write_bytes(b"newer")
    assert "the model's files changed" in run("in.jsonl", "other.csv", "--model", "model").stderr


def test_an_edited_input_is_refused_until_restart(progress, tmp_path, received):
    write_lines(tmp_path / "in.jsonl", ROWS[::-1])
    assert "the input changed" in run("in.jsonl", "out.csv").stderr
    assert run("in.jsonl", "out.csv", "--restart").exit_code == 1
    assert len(received) == len(ROWS)


def test_an_input_edited_during_the_run_is_noticed(progress, tmp_path, monkeypatch):
    def editing(_):
        write_lines(tmp_path / "in.jsonl", ROWS[::-1])
        return 0.9

    monkeypatch.setattr(Verifier, "load", lambda *_, **__: FakeVerifier(editing))
    assert "changed during the run" in run("in.jsonl", "out.csv").stderr
    assert not (tmp_path / "out.csv").exists()


def test_a_newer_format_is_refused(progress):
    progress.write_text(progress.read_text().replace('"format_version": 1', '"format_version": 2'))
    assert "has format 2; upgrade veraguard" in run("in.jsonl", "out.csv").stderr


def test_another_file_of_that_name_is_left_alone(progress):
    progress.write_text("my notes")
    assert "not a progress file" in run("in.jsonl", "out.csv", "--restart").stderr
    assert progress.read_text() == "my notes"


def test_two_runs_cannot_share_an_output(progress, monkeypatch):
    refusals = []

    def intruding(_):
        with pytest.raises(InputError, match="another run") as refusal:
            open_journal(progress, {}, restart=True).__enter__()
        refusals.append(refusal)
        return 0.9

    monkeypatch.setattr(Verifier, "load", lambda *_, **__: FakeVerifier(intruding))
    assert "Rows: 266." in run("in.jsonl", "out.csv").stderr
    assert refusals


def test_what_a_killed_run_left_is_gone_after_the_next(progress, tmp_path):
    for name in ("out.csv.partial", "out.csv.progress.lock"):
        (tmp_path / name).touch()
    assert "Resuming" in run("in.jsonl", "out.csv").stderr
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", "out.csv"}
