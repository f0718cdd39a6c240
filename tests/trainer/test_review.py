"""`veraguard train-review`, on a tiny real backbone."""

import math

import pytest
import torch
from typer.testing import CliRunner

from veraguard import InputError, Verifier
from veraguard.cli.app import app
from veraguard.model.review.backbone import Backbone
from veraguard.model.review.spec import find_review
from veraguard.trainer.data.groups import Group, write_groups
from veraguard.trainer.review.examples import read_examples
from veraguard.trainer.review.fitting import fit_head
from veraguard.trainer.review.recipe import PACKAGED_RECIPE, Source, read_recipe
from veraguard.verifiers.scale import logit

THINGS = ["Ice", "A cat", "The moon", "Milk", "A rock", "Fire"]
TRUE = [f"{each} is real." for each in THINGS]
FALSE = [f"{each} is made of cheese and flies." for each in THINGS]


@pytest.fixture
def run(tmp_path, tiny_llama, tiny_checkpoint, monkeypatch):
    monkeypatch.setenv("VERAGUARD_CACHE", str(tmp_path / "cache"))
    pairs = [Group((true,), (false,)) for true, false in zip(TRUE, FALSE, strict=True)]
    write_groups(tmp_path / "built" / "pairs" / "train.jsonl", pairs)
    (tmp_path / "true.csv").write_text("statement,label\nIce is cold.,true\n")

    def run(out, joining="below = 0.999, first = 0, second = 1", sources='{ set = "pairs" }'):
        (tmp_path / "recipe.toml").write_text(
            f"penalty = 1e-4\nsources = [{sources}]\njoining = {{ {joining} }}\n"
            f'reading = {{ backbone = "{tiny_llama}", layers = [1, 2], preamble = "Judge." }}'
        )
        options = {"out": out, "groups": "built", "recipe": "recipe.toml", "cache": "states.sqlite"}
        arguments = [f"--{name}={tmp_path / value}" for name, value in options.items()]
        command = ["train-review", f"--model={tiny_checkpoint}", "--device=cpu", *arguments]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        verifier = None if result.exit_code else Verifier.load(tmp_path / out, device="cpu")
        return result.output, verifier

    return run


def logits(verifier):
    return torch.tensor([logit(each) for each in verifier.score(TRUE + FALSE)])


def test_the_reviewer_learns_what_its_checkpoint_does_not_know(run):
    output, verifier = run("out")
    assert "fitted to 12 statements" in output
    assert min(verifier.score(TRUE)) > 0.8 > 0.2 > max(verifier.score(FALSE))


def test_the_joining_is_in_calibrated_logits(run, tiny_checkpoint):
    first, head = logits(Verifier.load(tiny_checkpoint, device="cpu")), logits(run("head")[1])
    below = first.sort().values[5:7].mean()
    joining = f"below = {below.sigmoid()}, first = 0.4, second = 0.7, bias = -0.3"
    expected = torch.where(first < below, 0.4 * first + 0.7 * head - 0.3, first)
    torch.testing.assert_close(logits(run("joined", joining)[1]), expected, atol=1e-3, rtol=0)


def test_a_second_run_reads_nothing_again(run, monkeypatch):
    assert "Read 0 of" in run("first")[0]
    monkeypatch.setattr(Backbone, "decoder", None)
    assert "fitted to 6 statements" in run("second", sources='{ set = "pairs", groups = 3 }')[0]


@pytest.mark.parametrize(
    ("sources", "message"),
    [('{ file = "true.csv" }', "both true and false"), ("{ groups = 3 }", "one of file and set")],
)
def test_unusable_sources_are_refused(run, sources, message):
    output, verifier = run("out", sources=sources)
    assert message in output
    assert verifier is None


def test_a_built_set_needs_its_folder():
    with pytest.raises(InputError, match="--groups"):
        list(read_examples(Source(set="comve"), None))


def test_the_head_recovers_known_odds_and_heeds_weights():
    generator = torch.Generator().manual_seed(0)
    states = 3 + 2 * torch.randn(4000, 1, 2, generator=generator)
    labels = torch.rand(4000, generator=generator) < (states[:, 0, 0] - 2).sigmoid()
    for true_weight in (1.0, 3.0):
        weight, bias = fit_head(states, labels, torch.where(labels, true_weight, 1.0), 1e-6)
        assert weight[0].tolist() == pytest.approx([1, 0], abs=0.1)
        assert bias.item() == pytest.approx(math.log(true_weight) - 2, abs=0.3)


def test_the_packaged_recipe_describes_the_packaged_reviewer():
    request = Verifier.load().request
    recipe, review = read_recipe(PACKAGED_RECIPE), find_review(request.folder, request)
    assert (review.reading, review.first_weight) == (recipe.reading, recipe.joining.first)
    assert len(review.reading.revision) == 40
    assert all(each.file.is_file() for each in recipe.sources if each.file)
