"""Files of format 1, from a tiny random T5. Never rewrite them: users have stored the like."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.integrations.batch_helpers import read_lines, run
from veraguard import InputError, Verifier
from veraguard.knowledge import Answer, Pipeline, Sampling, TransformersGenerator
from veraguard.model.checkpoint import read_checkpoint
from veraguard.paraphrases import Paraphrases
from veraguard.trainer import load_recipe, state, train
from veraguard.trainer.batches import Example
from veraguard.trainer.evaluation import Evaluation
from veraguard.trainer.teacher import Teacher

BACKBONE = "checkpoint/backbone"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    stored = Path(__file__).parent / "stored" / "format-1"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))


@pytest.fixture
def verifier(in_a_copy):
    return Verifier.load("checkpoint", device="cpu", precision="fp32")


def test_a_calibrated_checkpoint_gives_the_scores_that_it_gave(verifier):
    statements = ["Ice is cold water.", "The moon is cheese.", "Fish swim."]
    scores = verifier.score(statements, [None, None, "Rain is wet."])
    assert scores == pytest.approx([0.97488, 0.02127, 0.04233], abs=1e-4)


def test_a_reviewer_gives_the_scores_that_it_gave():
    shutil.copytree(Path(__file__).parent / "stored" / "review-1", "checkpoint", dirs_exist_ok=True)
    reviewed = Verifier.load("checkpoint", device="cpu", precision="fp32")
    statements = ["Ice is cold water.", "The moon is cheese.", "Fish swim."]
    scores = reviewed.score(statements, [None, None, "Rain is wet."])
    assert scores == pytest.approx([0.97488, 0.98692, 0.95914], abs=1e-4)


def test_half_a_run_ends_at_the_weights_of_the_unbroken_one(capsys):
    recipe = load_recipe("recipe.toml", [f"model.backbone={BACKBONE}"])
    assert train(recipe, "run", data="groups", cpu=True).finished
    assert "from step 4" in capsys.readouterr().err
    resumed, unbroken = (read_checkpoint(Path(each))[1] for each in ("run/last", "checkpoint"))
    torch.testing.assert_close(resumed, unbroken, atol=2e-3, rtol=0)


def test_a_cache_answers_without_generating_again(verifier, monkeypatch):
    stored = Answer.model_validate_json(Path("answer.json").read_bytes())
    generator = TransformersGenerator(
        BACKBONE, Sampling(samples=3, max_tokens=6), prompt="{question}", device="cpu"
    )
    monkeypatch.setattr(generator, "generate", lambda _: pytest.fail("generated again"))
    pipeline = Pipeline(generator, verifier, qa=BACKBONE, cache="knowledge.sqlite", device="cpu")
    assert pipeline.answer(stored.question) == stored


@pytest.mark.parametrize("kind", [Answer, Paraphrases, Evaluation])
def test_a_result_opens_whole(kind):
    text = Path(f"{kind.__name__.lower()}.json").read_bytes()
    opened = kind.model_validate_json(text).model_dump_json(exclude_unset=True)
    assert json.loads(opened) == json.loads(text)


def test_half_a_batch_job_checks_only_the_rows_that_are_left(cheese, received, monkeypatch):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)
    options = "--action", "drop", "--context-column", "question"
    result = run("batch/in.csv", "batch/out.jsonl", *options)
    assert "Rows: 140. Flagged: 20. Checked by an earlier release: 128." in result.stderr
    resumed = read_lines(Path("batch/out.jsonl"))
    assert received == [row["text"] for row in resumed[128:]]
    run("batch/in.csv", "whole.jsonl", *options)
    whole = read_lines(Path("whole.jsonl"))
    assert resumed == [row | {"veraguard_unchecked": None} for row in whole[:128]] + whole[128:]


def test_a_teachers_cache_gives_its_logits_without_the_model(monkeypatch):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: pytest.fail("the teacher was loaded"))
    claims = [("Ice is cold water.", None), ("The moon is cheese.", None)]
    claims += [("Fish swim.", "Rain is wet."), ("ice " * 600, None)]
    examples = [Example(text, False, 0, context, None) for text, context in claims]
    before = Path("teacher.sqlite").read_bytes()
    teacher = Teacher("checkpoint", Path("teacher.sqlite"), "cpu")
    teacher.prepare(examples)
    logits = teacher.logits(examples).tolist()
    assert logits == pytest.approx([3.6587, -3.8290, -3.1191, -20], abs=1e-4)
    assert Path("teacher.sqlite").read_bytes() == before


def test_one_kind_of_cache_is_not_taken_for_the_other():
    with pytest.raises(InputError, match="another kind"):
        Teacher("checkpoint", Path("knowledge.sqlite"), "cpu")


def test_a_run_has_its_folder_to_itself_and_clears_what_a_killed_one_left(monkeypatch):
    recipe = load_recipe("recipe.toml", [f"model.backbone={BACKBONE}"])
    Path("run/.lock").touch()
    Path("run/.state.safetensors.draft").mkdir()
    Path("run/.state.safetensors.draft/.tmpAb12Cd").touch()
    save, refusals = state.save, []

    def intruding(*arguments):
        with pytest.raises(InputError, match="another run is using run") as refusal:
            train(recipe, "run", data="groups", cpu=True)
        refusals.append(refusal)
        save(*arguments)

    monkeypatch.setattr(state, "save", intruding)
    assert train(recipe, "run", data="groups", cpu=True).finished
    assert refusals
    assert not list(Path("run").rglob(".*"))
