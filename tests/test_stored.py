"""Files of format 1, from a tiny random T5. Never rewrite them: users have stored the like."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from veraguard import Verifier
from veraguard.knowledge import Answer, Pipeline, Sampling, TransformersGenerator
from veraguard.model.checkpoint import read_checkpoint
from veraguard.paraphrases import Paraphrases
from veraguard.trainer import load_recipe, train
from veraguard.trainer.evaluation import Evaluation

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
    assert json.loads(kind.model_validate_json(text).model_dump_json()) == json.loads(text)
