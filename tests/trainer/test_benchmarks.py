import json
from statistics import fmean, stdev

import pytest

from benchmarks import ablations, accuracy
from veraguard.trainer import evaluation
from veraguard.trainer.data import Group


def cells(output, label):
    line = next(line for line in output.splitlines() if line.startswith(f"| {label}"))
    return [cell.strip() for cell in line.strip("|").split("|")]


def test_accuracy_puts_models_side_by_side(recipe_file, tiny_checkpoint, built_folder, capsys):
    kept = recipe_file.parent / "figures.jsonl"
    options = ["--untrained", recipe_file, "--groups", built_folder, "--rounds", 10, "--json", kept]
    accuracy.main(list(map(str, [tiny_checkpoint, *options])))
    output = capsys.readouterr().out
    results = map(evaluation.Evaluation.model_validate_json, kept.read_text().splitlines())
    figures = [str(each.paper_groups["seen"].measures["accuracy"]) for each in results]
    assert cells(output, "seen") == ["seen (2 sets)", "40", *figures, "85.5", "83.0"]
    assert cells(output, "set")[3] == "recipe, untrained"


def test_accuracy_leaves_out_what_the_written_pairs_taught():
    new = Group(("Zorbs are round.",), ("Zorbs are square.",))
    taught = Group(("Zorbs can roll.",), ("a goldfish can climb a ladder",))
    (kept,) = accuracy.without_written([evaluation.LabelledSet("quiz", "seen", [taught, new])])
    assert kept.groups == [new]


def test_ablations_state_seed_noise_and_redo_nothing(
    tiny_t5, built_folder, tmp_path, capsys, monkeypatch
):
    options = ["--groups", built_folder, "--out", tmp_path, "--seeds", 2, "--rounds", 10]
    options += ["--only", "ablation"]
    for override in (
        f"model.backbone={tiny_t5}",
        "stages.0.steps=1",
        "stages.1.steps=2",
        "stages.1.learning_rate=0.05",
        'stages.0.sources=[{set="facts"}]',
    ):
        options += ["--override", override]
    ablations.main(list(map(str, options)))
    output = capsys.readouterr().out
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("*/dev-*.json")]
    seen = [100 * each["paper_groups"]["seen"]["measures"]["accuracy"]["value"] for each in reports]
    assert cells(output, "whole method")[1:3] == ["2", f"{fmean(seen):.1f} ± {stdev(seen):.1f}"]
    assert cells(output, "recipe")[-2:] == ["multiple choice", "boolean"]

    monkeypatch.setattr(evaluation, "score_sets", lambda *_: pytest.fail("scored again"))
    ablations.main(list(map(str, options)))
    assert capsys.readouterr().out == output
