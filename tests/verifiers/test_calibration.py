import csv
import json
import pickle

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from tests.integrations.server_helpers import serving
from tests.verifiers.judges import asked, judging, labelled, overconfident, said
from veraguard import InputError, ModelError, Verifier
from veraguard.testing import FakeVerifier
from veraguard.trainer import commands
from veraguard.verifiers.scale import SCALE_FILE, Scale, logit

STATEMENTS, LABELS = labelled()
PROBES = ["Box -1", "Box 0", "Box 1"]
HONEST = [0.27, 0.5, 0.73]

app = typer.Typer()
app.command()(commands.calibrate)


def function(statements, contexts):
    return map(overconfident, statements)


def chat(body):
    yes = overconfident(asked(body)["statement"])
    return said("Yes", {"Yes": yes, "No": 1 - yes})


@pytest.fixture
def calibrate(tmp_path):
    def run(statements, labels, *arguments):
        with (tmp_path / "rows.csv").open("w", newline="") as file:
            csv.writer(file).writerows(
                [("statement", "label"), *zip(statements, labels, strict=True)]
            )
        command = [tmp_path / "rows.csv", "--out", tmp_path / "out", *arguments]
        result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return tmp_path / "out"

    return run


def test_a_function_is_calibrated_into_a_new_verifier():
    raw = Verifier.from_function(function)
    fitted = pickle.loads(pickle.dumps(raw.calibrate(STATEMENTS, np.array(LABELS))))
    assert fitted.score(PROBES) == pytest.approx(HONEST, abs=0.06)
    assert (raw.calibrated, fitted.calibrated) == (False, True)
    assert raw.score(PROBES) == list(map(overconfident, PROBES))


def test_certain_verdicts_become_the_share_that_was_true():
    verifier = FakeVerifier(lambda statement: "red" in statement)
    statements = [f"Box {index} is {'red' if index < 100 else 'wet'}." for index in range(200)]
    fitted = verifier.calibrate(statements, [1] * 80 + [0] * 110 + [1] * 10)
    assert fitted.score(["It is red.", "It is wet."]) == pytest.approx([0.8, 0.1], abs=0.01)
    flawless = verifier.calibrate(statements, [1] * 100 + [0] * 100)
    assert flawless.score(["It is red.", "It is wet."]) == pytest.approx([0.99, 0.01], abs=0.001)


@pytest.mark.parametrize(
    ("statements", "labels", "cause"),
    [
        (STATEMENTS, [not each for each in LABELS], "labels look inverted"),
        (STATEMENTS[:49], LABELS[:49], "at least 50"),
        (STATEMENTS, [True] * 400, "every statement is true"),
        (STATEMENTS, LABELS[1:], "399 labels for 400"),
        (STATEMENTS, ["false"] * 400, r"labels\[0\] must be True or False"),
        (["Box 1"] * 400, LABELS, "nothing to calibrate"),
    ],
)
def test_labels_that_cannot_calibrate_are_refused(statements, labels, cause):
    with pytest.raises(InputError, match=cause):
        Verifier.from_function(function).calibrate(statements, labels)


def test_a_chat_models_folder_holds_no_key(calibrate, monkeypatch):
    monkeypatch.setenv("VERAGUARD_JUDGE_KEY", "secret")
    with judging(chat) as server:
        out = calibrate(STATEMENTS[:200], LABELS[:200], "--model", "m", "--base-url", server.url)
        verifier = Verifier.load(out, api_key="later")
        assert verifier.score(PROBES) == pytest.approx(HONEST, abs=0.1)
    assert verifier.calibrated
    assert server.requests[-1].headers["Authorization"] == "Bearer later"
    (file,) = out.iterdir()
    assert "secret" not in file.read_text()


def test_a_served_verifier_is_calibrated_unless_the_labels_are_inverted(calibrate, tmp_path):
    with serving(FakeVerifier(lambda each: "Box" in each and overconfident(each))) as client:
        with pytest.raises(InputError, match="labels look inverted"):
            calibrate(STATEMENTS, [not each for each in LABELS], "--model", client.url)
        assert not (tmp_path / "out").exists()
        out = calibrate(STATEMENTS, LABELS, "--model", client.url, "--bias")
        assert Verifier.load(out).score(PROBES) == pytest.approx(HONEST, abs=0.1)
        calibrate(STATEMENTS, LABELS, "--model", out)
        assert Verifier.load(out).score(PROBES) == pytest.approx(HONEST, abs=0.1)


def test_an_instruction_tuned_models_folder_opens_from_anywhere(calibrate, tiny_t5, monkeypatch):
    raw = Verifier.load(tiny_t5, precision="fp32").score(STATEMENTS[:60])
    labels = [each > np.median(raw) for each in raw]
    monkeypatch.chdir(tiny_t5.parent)
    out = calibrate(STATEMENTS[:60], labels, "--model", tiny_t5.name, "--precision", "fp32")
    monkeypatch.chdir(out)
    saved = json.loads((out / SCALE_FILE).read_text())
    expected = [(logit(each) + saved["bias"]) / saved["temperature"] for each in raw]
    scores = Verifier.load(out, precision="fp32").score(STATEMENTS[:60])
    assert scores == pytest.approx(1 / (1 + np.exp(-np.array(expected))), abs=1e-3)
    assert np.mean((np.array(scores) > 0.5) == labels) > 0.8


def test_two_scales_make_one():
    first, second = Scale(2, -3), Scale(0.7, 0.4)
    assert first.then(second).apply(0.9) == pytest.approx(second.apply(first.apply(0.9)))


@pytest.mark.parametrize(
    ("change", "cause"), [({"format_version": 2}, "upgrade"), ({"temperature": 0}, "temperature")]
)
def test_a_broken_folder_is_named(tmp_path, change, cause):
    (tmp_path / SCALE_FILE).write_text(json.dumps({"format_version": 1, "model": "fast"} | change))
    with pytest.raises(ModelError, match=cause):
        Verifier.load(tmp_path)
