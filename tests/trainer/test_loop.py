import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from veraguard import Verifier
from veraguard.errors import InputError, ModelError
from veraguard.model.checkpoint import read_checkpoint
from veraguard.trainer import load_recipe, metrics, sources, state, train
from veraguard.trainer.monitor import Monitor
from veraguard.trainer.scoring import score_groups

TRUE, FALSE = "the moon is red water.", "the moon is red cheese."


def run(recipe_file, name, *overrides, **options):
    return train(
        load_recipe(recipe_file, overrides), recipe_file.parent / name, cpu=True, **options
    )


def saved(recipe_file, name):
    return load_file(recipe_file.parent / name / state.STATE_FILE)


def load(folder):
    return Verifier.load(folder, device="cpu", precision="fp32")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def holdout_loss(recipe_file, folder):
    pools = sources.read_pools(load_recipe(recipe_file), None)[-1]
    (groups,) = sources.holdouts(pools, 12, lambda *_: True).values()
    return metrics.binary_loss(score_groups(load(folder), groups))


@pytest.mark.parametrize("lora", [True, False])
@pytest.mark.parametrize(
    ("backbone", "readout"),
    [("tiny_t5", "yes_no"), ("tiny_t5", "last_token"), ("tiny_llama", "last_token")],
)
def test_it_learns_and_exports_what_it_validated(request, recipe_file, backbone, readout, lora):
    if not lora:
        edit(recipe_file, "[lora]\nrank = 4\n", "")
    progress = run(
        recipe_file,
        "out",
        f"model.backbone={request.getfixturevalue(backbone)}",
        f"model.readout={readout}",
        "model.dropout=false",
        "stages.1.steps=50",
        "validation.every=1000",
        "save_every=1000",
    )
    result = progress.validations[-1].mean
    assert progress.finished
    assert result["statement_accuracy"] > 0.9
    moved = (recipe_file.parent / "out" / "best").rename(recipe_file.parent / "moved")
    assert holdout_loss(recipe_file, moved) == pytest.approx(result["binary_loss"], abs=2e-3)


@pytest.mark.parametrize("measure", ["binary_loss", "choice_accuracy"])
def test_best_is_the_best_on_the_holdout_and_last_the_latest(recipe_file, measure):
    # The second stage's rate is so high that it undoes the first's learning.
    harm = ["stages.0.steps=20", "stages.1.learning_rate=0.7", "stages.1.steps=5"]
    progress = run(recipe_file, "out", *harm, f"validation.measure={measure}")
    results = {each.step: each.mean for each in progress.validations}
    assert list(results) == [5, 10, 15, 20, 25]
    assert progress.best_step != 25
    pick = min if measure == "binary_loss" else max
    assert results[progress.best_step][measure] == pick(each[measure] for each in results.values())
    for name, step in (("best", progress.best_step), ("last", 25)):
        loss = holdout_loss(recipe_file, recipe_file.parent / "out" / name)
        assert loss == pytest.approx(results[step]["binary_loss"], rel=0.02)


def test_only_the_top_layers_get_adapters_and_only_they_are_saved(recipe_file):
    top = ["lora.encoder_layers=1", "lora.decoder_layers=0", 'lora.modules=["q", "wo"]']
    run(recipe_file, "out", *top, stop_at=1)
    _, weights = read_checkpoint(recipe_file.parent / "out" / "last")
    adapters = {
        f"backbone.encoder.block.1.layer.{module}.lora_{side}"
        for module in ("0.SelfAttention.q", "1.DenseReluDense.wo")
        for side in "AB"
    }
    assert set(weights) == adapters | {"head.weight", "head.bias"}
    assert {weights[name].dtype for name in adapters} == {torch.float16}
    assert len(saved(recipe_file, "out")) == 4 * len(weights)  # each, and Adam's three values


@pytest.mark.parametrize(
    ("override", "message"),
    [('lora.modules=["query"]', "no module 'query'; use k, o"), ("lora.encoder_layers=3", "has 2")],
)
def test_adapters_that_fit_nothing_are_refused(recipe_file, override, message):
    with pytest.raises(InputError, match=message):
        run(recipe_file, "out", override)


@pytest.mark.parametrize("lora", [True, False])
def test_stopping_and_crashing_change_nothing(recipe_file, monkeypatch, lora):
    if not lora:
        edit(recipe_file, "[lora]\nrank = 4\n", "")
    whole = run(recipe_file, "whole")
    assert run(recipe_file, "pieces", stop_at=3).step == 3  # between the stages

    stepped, mishaps = Monitor.stepped, {5: signal.SIGTERM, 7: signal.SIGINT, 9: None}

    def unlucky(monitor, *arguments):
        stepped(monitor, *arguments)
        if (mishap := mishaps.pop(monitor._progress.step, 0)) is None:
            raise MemoryError
        if mishap:
            signal.raise_signal(mishap)

    monkeypatch.setattr(Monitor, "stepped", unlucky)
    assert [run(recipe_file, "pieces").step for _ in range(2)] == [5, 7]
    with pytest.raises(MemoryError):
        run(recipe_file, "pieces")
    assert run(recipe_file, "pieces") == whole
    pieces = saved(recipe_file, "pieces")
    torch.testing.assert_close(pieces, saved(recipe_file, "whole"), rtol=0, atol=0)


def test_curves_have_every_step(recipe_file):
    run(recipe_file, "out", stop_at=6)
    curves = EventAccumulator(str(recipe_file.parent / "out" / "tensorboard")).Reload()
    rates = [event.value for event in curves.Scalars("learning_rate")]
    assert rates == pytest.approx([0.01, 0.01, 0.01, 0.005, 0.01, 0.01])
    assert [event.step for event in curves.Scalars("holdout/binary_loss")] == [5]


def test_a_run_goes_on_after_its_backbone_has_moved(recipe_file, tiny_t5):
    before, after = recipe_file.parent / "before", recipe_file.parent / "after"
    shutil.copytree(tiny_t5, before)
    run(recipe_file, "out", f"model.backbone={before}", stop_at=5)
    with pytest.raises(InputError, match=r"another model \(model\.backbone\)"):
        run(recipe_file, "out", allow_changes=True)
    before.rename(after)
    with pytest.raises(InputError, match=r"differs in model\.backbone"):
        run(recipe_file, "out", f"model.backbone={after}")
    assert run(recipe_file, "out", f"model.backbone={after}", allow_changes=True).finished
    run(recipe_file, "unbroken")
    torch.testing.assert_close(saved(recipe_file, "out"), saved(recipe_file, "unbroken"))


def test_another_backbone_cannot_stand_in_for_a_missing_one(recipe_file, tiny_t5, tiny_llama):
    before, readout = recipe_file.parent / "before", "model.readout=last_token"
    shutil.copytree(tiny_t5, before)
    run(recipe_file, "out", readout, f"model.backbone={before}", stop_at=1)
    shutil.rmtree(before)
    with pytest.raises(InputError, match="weights of another model"):
        run(recipe_file, "out", readout, f"model.backbone={tiny_llama}", allow_changes=True)


def test_resuming_with_another_recipe_or_data_needs_permission(recipe_file):
    run(recipe_file, "out", stop_at=5)
    with pytest.raises(InputError, match=r"differs in stages\.1\.steps"):
        run(recipe_file, "out", "stages.1.steps=4")
    with pytest.raises(InputError, match=r"another model \(lora\.rank\)"):
        run(recipe_file, "out", "lora.rank=2", allow_changes=True)
    progress = run(recipe_file, "out", "stages.1.steps=4", allow_changes=True)
    assert [each.step for each in progress.validations] == [5, 7]
    edit(recipe_file.parent / "mine.jsonl", "moon", "box")
    with pytest.raises(InputError, match="differs in the data"):
        run(recipe_file, "out", "stages.1.steps=4")


def test_a_newer_or_damaged_state_is_refused(recipe_file):
    path = recipe_file.parent / "out" / state.STATE_FILE
    path.parent.mkdir()
    save_file({}, path, metadata={"progress": json.dumps({"format_version": 99})})
    with pytest.raises(InputError, match="format 99; upgrade"):
        run(recipe_file, "out")
    path.write_bytes(b"cut off")
    with pytest.raises(InputError, match="damaged"):
        run(recipe_file, "out")


def test_divergence_stops_the_run_and_spares_the_last_save(recipe_file):
    with pytest.raises(ModelError, match="diverged"):
        run(recipe_file, "out", "stages.1.learning_rate=1e30", "save_every=3")
    assert 0 < load(recipe_file.parent / "out" / "last").score([TRUE])[0] < 1


@pytest.mark.parametrize("start", ["adapters", "tiny_checkpoint", "tiny_vera"])
def test_training_can_go_on_from_any_verifier(request, recipe_file, tiny_t5, start):
    if start == "adapters":
        run(recipe_file, "earlier", "lora.alpha=3", stop_at=4)
        folder = recipe_file.parent / "earlier" / "last"
    else:
        folder = request.getfixturevalue(start)
    layout = f'backbone = "{tiny_t5}"\nreadout = "yes_no"\nsuffix = "True?"'
    edit(recipe_file, layout, f'checkpoint = "{folder}"')
    progress = run(recipe_file, "out", "validation.at_start=true", "lora.rank=2", stop_at=5)
    before, after = (each.mean["binary_loss"] for each in progress.validations)
    assert before == pytest.approx(holdout_loss(recipe_file, folder), abs=2e-3)
    last = recipe_file.parent / "out" / "last"
    assert after == pytest.approx(holdout_loss(recipe_file, last), abs=5e-3)


def test_a_student_follows_its_teacher_which_scores_each_statement_once(recipe_file, monkeypatch):
    longer = ["stages.1.steps=40", "model.dropout=false", "validation.every=99", "save_every=99"]
    run(recipe_file, "teacher", *longer)
    teacher = recipe_file.parent / "teacher" / "best"
    # Labels now say the opposite, so only the teacher can make cheese implausible.
    rows = recipe_file.parent / "mine.jsonl"
    for old, new in (("cheese", "@"), ("water", "cheese"), ("@", "water")):
        edit(rows, old, new)
    cache = recipe_file.parent / "cache.sqlite"
    taught = [*longer, f"teacher.model={teacher}", "teacher.weight=1", f"teacher.cache={cache}"]
    run(recipe_file, "student", *taught)
    true, false = load(recipe_file.parent / "student" / "last").score([TRUE, FALSE])
    assert true > 0.5 > false

    monkeypatch.setattr(Verifier, "load", lambda *_, **__: pytest.fail("the teacher was loaded"))
    assert run(recipe_file, "again", *taught, stop_at=1).step == 1
    edit(teacher / "verifier.json", '"temperature": 1.0', '"temperature": 2.0')
    with pytest.raises(pytest.fail.Exception):  # A changed teacher must not use the old scores.
        run(recipe_file, "changed", *taught, stop_at=1)


def test_two_processes_match_one(recipe_file, tiny_checkpoint):
    # The contrastive loss is weighted up, so that a failure to gather it would show.
    overrides = ["model.dropout=false", "loss.contrastive=1", f"teacher.model={tiny_checkpoint}"]
    alone = run(recipe_file, "alone", *overrides)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    script = (
        "import sys; from veraguard.trainer import load_recipe, train;"
        "recipe = load_recipe(sys.argv[1], sys.argv[3:]);"
        "train(recipe, sys.argv[2], cpu=True, stop_at=6); train(recipe, sys.argv[2], cpu=True)"
    )
    command = [sys.executable, "-c", script, recipe_file, recipe_file.parent / "pair", *overrides]
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    shared |= {"LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    pair = [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [process.wait(timeout=300) for process in pair] == [0, 0]
    finally:
        for process in pair:
            process.kill()
    expected = saved(recipe_file, "alone")
    torch.testing.assert_close(saved(recipe_file, "pair"), expected, atol=2e-4, rtol=1e-2)
    progress = json.loads((recipe_file.parent / "pair" / "progress.json").read_text())
    assert progress["validations"][-1]["mean"] == pytest.approx(
        alone.validations[-1].mean, abs=1e-3
    )


def test_full_fine_tuning_exports_a_backbone_with_an_untied_output_layer(recipe_file, tiny_t5):
    backbone = shutil.copytree(tiny_t5, recipe_file.parent / "untied")
    config = json.loads((backbone / "config.json").read_text())
    config.pop("scale_decoder_outputs", None)
    (backbone / "config.json").write_text(json.dumps(config | {"tie_word_embeddings": False}))
    weights = load_file(backbone / "model.safetensors")
    weights["lm_head.weight"] = weights["shared.weight"].flip(0) / 8
    save_file(weights, backbone / "model.safetensors", metadata={"format": "pt"})
    edit(recipe_file, "[lora]\nrank = 4\n", "")
    progress = run(recipe_file, "out", f"model.backbone={backbone}", stop_at=5)
    found = holdout_loss(recipe_file, recipe_file.parent / "out" / "best")
    assert found == pytest.approx(progress.validations[0].mean["binary_loss"], abs=1e-4)
