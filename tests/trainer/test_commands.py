import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from veraguard import Verifier
from veraguard.errors import InputError
from veraguard.testing import FakeVerifier
from veraguard.trainer import commands, display, evaluation, metrics
from veraguard.trainer.data.groups import Group, read_groups
from veraguard.trainer.scoring import score_groups
from veraguard.verifiers.claims import Assessment

app = typer.Typer()
app.command()(commands.train)
app.command()(commands.calibrate)
app.command("eval")(commands.evaluate)


def call(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_the_commands_import_no_torch():
    script = "import sys, veraguard.trainer.commands; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_train_stop_resume_and_calibrate(recipe_file):
    out = recipe_file.parent / "run"
    command = ["train", recipe_file, "--out", out, "--cpu", "--override", "stages.1.steps=2"]
    first = call(*command, "--stop-at", 2)
    assert "Stopped at step 2 of 5" in first.stdout
    assert "step 1/5 (first): loss" in first.stderr
    assert "left" in first.stderr
    assert "from step 2" in call(*command).stderr
    again = call(*command)
    assert "Finished" in again.stdout
    assert "training" not in again.stderr
    fitted = call("calibrate", "--model", out / "best", "--recipe", recipe_file, "--out", out / "c")
    assert "Temperature" in fitted.stdout
    assert len(Verifier.load(out / "c").score(["ice is cold."])) == 1


@pytest.mark.parametrize("model", ["tiny_checkpoint", "tiny_vera"])
@pytest.mark.parametrize("bias", [False, True])
def test_a_calibrated_checkpoint_has_the_promised_error(request, recipe_file, model, bias):
    model, rows = request.getfixturevalue(model), recipe_file.parent / "mine.jsonl"
    out, flags = recipe_file.parent / "out", ["--bias"] * bias
    said = call("calibrate", rows, "--model", model, "--out", out, "--precision", "fp32", *flags)
    before, after = (
        score_groups(Verifier.load(each, precision="fp32"), read_groups(rows))
        for each in (model, out)
    )
    assert f"{metrics.ece(before):.1%} before, {metrics.ece(after):.1%} after" in said.stdout
    assert metrics.ece(after) < metrics.ece(before)
    assert bias or np.array_equal(before.logits >= 0, after.logits >= 0)


def test_calibration_overwrites_only_its_own_model(tiny_checkpoint, built_folder, tmp_path):
    own = shutil.copytree(tiny_checkpoint, tmp_path / "own")
    with pytest.raises(InputError, match="new or empty folder"):
        call("calibrate", "--data", built_folder, "--model", tiny_checkpoint, "--out", own)
    said = call("calibrate", "--data", built_folder, "--model", own, "--out", own)
    held = [group for path in built_folder.glob("*/holdout.jsonl") for group in read_groups(path)]
    assert f"these {sum(len(group.statements) for group in held)} statements" in said.stdout
    assert json.loads((own / "verifier.json").read_text())["temperature"] != 1.3


def test_eval_writes_json_and_a_diagram(tiny_checkpoint, built_folder, tmp_path):
    options = ["--model", tiny_checkpoint, "--data", built_folder, "--limit", 10, "--json"]
    sets = ["--set", "quiz", "--set", "claims"]
    report = json.loads(call("eval", *options, *sets, "--diagram", tmp_path / "d.png").stdout)
    assert report["format_version"] == 1
    assert {name: each["groups"] for name, each in report["sets"].items()} == {
        "quiz": 10,
        "claims": 10,
    }
    assert list(report["paper_groups"]) == ["seen", "unseen2"]
    assert "choice_accuracy" not in report["sets"]["claims"]["measures"]
    assert (tmp_path / "d.png").read_bytes().startswith(b"\x89PNG")


def test_choosing_and_judging_alone_are_told_apart(built_folder):
    # It ranks perfectly, but accepts everything.
    lenient = FakeVerifier(lambda statement: 0.6 if "cheese" in statement else 0.9)
    sets = evaluation.read_sets([], built_folder, [], "dev", 2000)
    result = evaluation.summarise_scores("x", sets, evaluation.score_sets(lenient, sets), rounds=20)
    seen = result.paper_groups["seen"]
    assert (seen.sets, seen.groups) == (["quiz", "private"], 40)
    values = {name: each.value for name, each in seen.measures.items()}
    assert (values["choice_accuracy"], values["auroc"], values["balanced_accuracy"]) == (1, 1, 0.5)
    assert "| seen (2 sets) " in display.evaluation_table(result)


def test_eval_counts_what_is_too_long(tiny_checkpoint, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text(f"statement,label\nice is cold.,1\nice is hot.,0\n{'very ' * 200}cold.,1\n")
    table = call("eval", rows, "--model", tiny_checkpoint).stdout
    assert "1 groups over the model's token limit" in table


def test_eval_tells_an_unreadable_reply_from_a_long_statement():
    class Judge:
        def assess(self, claims):
            found = {"long": Assessment(reason="too_long"), "odd": Assessment(reason="unreadable")}
            return [found.get(each.text, Assessment(0.5)) for each in claims]

    def measure(*texts):
        sets = [evaluation.LabelledSet("mine", "file", [Group((each,), ()) for each in texts])]
        scored = evaluation.score_sets(Verifier(Judge, "judge"), sets)
        return evaluation.summarise_scores("judge", sets, scored, rounds=5)

    table = display.evaluation_table(measure("fine", "long", "odd", "odd"))
    assert "1 groups over the model's token limit" in table
    assert "2 groups with a reply that was neither yes nor no" in table
    with pytest.raises(InputError, match="neither yes nor no in 1 of 1"):
        measure("odd")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eval"], "give a file of labelled statements"),
        (["eval", "--set", "quiz"], "give --data too"),
        (["eval", "--data", "BUILT", "--set", "facts"], "no dev rows of facts; use quiz"),
        (["eval", "--data", "BUILT", "--diagram", "out.docx"], "not a .png"),
        (["train", "nothing"], "not a file, nor one of"),
    ],
)
def test_mistakes_are_named(built_folder, arguments, message):
    with pytest.raises(InputError, match=message):
        call(*(built_folder if each == "BUILT" else each for each in arguments))
