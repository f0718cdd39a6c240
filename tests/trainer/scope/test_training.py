import itertools
import random

import pytest
import torch
import typer
from transformers import BertConfig, BertModel, BertTokenizer
from typer.testing import CliRunner

from veraguard.errors import InputError
from veraguard.model.batching import pad
from veraguard.model.scope import PACKAGED, Classifier, Scope, ScopeSpec
from veraguard.model.weights import apply_weights
from veraguard.trainer.data.groups import Group, write_groups
from veraguard.trainer.scope.commands import train_scope
from veraguard.trainer.scope.disguise import disguise
from veraguard.trainer.scope.examples import Example, read_corpus, read_sections
from veraguard.trainer.scope.recipe import PACKAGED_RECIPE, read_recipe
from veraguard.trainer.scope.training import adapted_classifier, trained_weights

THINGS = ["ice", "soup", "rocks", "milk", "sand", "tea"]
PAIRS = list(itertools.permutations(THINGS, 2))
LABELS = ["claim", "advice"]
RECIPE = """
backbone = "bert"
labels = ["claim", "advice"]
threshold = 0.5
sentences = ["written"]
holdout = 0.1
epochs = 20
rank = 2
learning_rate = 1e-2
head_learning_rate = 3e-2
batch_tokens = 100
sets = [{ name = "pairs", label = "claim", per_epoch = 4 }]
"""


@pytest.fixture
def project(tmp_path):
    """A recipe, with a tiny encoder, written sentences and one built set beside it."""
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "is", "stir", "into", *THINGS]
    BertTokenizer({word: i for i, word in enumerate(vocabulary)}).save_pretrained(tmp_path / "bert")
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(vocabulary), num_hidden_layers=1, **shape)
    BertModel(config).save_pretrained(tmp_path / "bert")
    lines = ["# claim", *(f"{a} is {b}." for a, b in PAIRS)]
    lines += ["# advice", *(f"Stir {a} into {b}." for a, b in PAIRS)]
    (tmp_path / "written").mkdir()
    (tmp_path / "written" / "all.txt").write_text("\n".join(lines))
    pairs = tmp_path / "groups" / "pairs"
    write_groups(pairs / "train.jsonl", [Group((f"{a} is",), (f"is {a}",)) for a in THINGS])
    write_groups(pairs / "holdout.jsonl", [Group(("Ice is!",), ("is is",))])
    write_groups(pairs / "dev.jsonl", [Group(("a dev sentence",), ())])
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path


def train(project, out):
    app = typer.Typer()
    app.command()(train_scope)
    options = {"--out": out, "--recipe": "recipe.toml", "--groups": "groups"}
    arguments = [each for name, path in options.items() for each in (name, str(project / path))]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_the_command_trains_a_model_that_loads_and_repeats(project):
    output = train(project, "first")
    scope = Scope.load(torch.device("cpu"), project / "first")
    assert scope.reasons(["Tea is sand.", "Stir tea into sand."]) == [None, "advice"]
    assert " 0.0% of 3     advice" in output
    assert "100.0% of 3     claim: written" in output
    train(project, "second")
    first, second = (project / name / "weights.safetensors" for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()


def test_merged_adapters_give_the_logits_of_training(project):
    adapted = adapted_classifier(project / "bert", 2, rank=2)
    weights = trained_weights(adapted)
    for weight in weights.values():
        weight.normal_()
    merged = Classifier(project / "bert", 2)
    apply_weights(merged, weights, 1.0)
    batch = pad([[2, 8, 5, 9, 3], [2, 6, 3]])
    torch.testing.assert_close(merged(*batch), adapted(*batch), atol=1e-3, rtol=1e-3)


def test_held_out_and_dev_sentences_are_never_drawn(project):
    corpus = read_corpus(read_recipe(project / "recipe.toml"), project / "groups")
    rng = random.Random(0)
    drawn = {example.text for _ in range(50) for example in corpus.draw(rng)}
    held_out = {example.text for example in corpus.held_out}
    assert len(drawn) == 54 + 12
    assert len(held_out) == 6 + 1  # "Ice is!" repeats a training row
    assert not drawn & {*held_out, "a dev sentence"}


def test_disguises_keep_each_sentence_and_its_label_and_fall_on_every_asserted_label():
    labels = ["claim", "advice", "myth", "fragment"] * 200
    examples = [Example(f"{label} number {i} here.", label) for i, label in enumerate(labels)]
    pairs = list(zip(examples, disguise(examples, random.Random(0)), strict=True))
    assert all(old.text[:-1] in new.text and old.label == new.label for old, new in pairs)
    assert {old.label for old, new in pairs if old != new} == {"claim", "advice", "myth"}
    assert not any("claim" in new.text for _, new in pairs if new.label != "claim")


def test_sections_are_read_as_people_save_them(tmp_path):
    file = tmp_path / "sentences.txt"
    file.write_bytes(b"\xef\xbb\xbf\r\n# Claim \r\n Ice is cold.\r\n\r\n#advice\r\n#Monday\r\n")
    found = [[example[:2] for example in section] for section in read_sections(file, LABELS)]
    assert found == [[("Ice is cold.", "claim")], [("#Monday", "advice")]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Ice is cold.", "line 1: a header"),
        (b"# claim\nIce is cold.\n# advise\n", "line 3: '# advise' is none of claim, advice"),
        ("# claim".encode("utf-16"), "as UTF-8"),
    ],
)
def test_a_wrong_file_of_sentences_is_explained(tmp_path, content, message):
    (tmp_path / "sentences.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_sections(tmp_path / "sentences.txt", LABELS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rank = 2", "format_version = 2", "upgrade veraguard"),
        ("rank = 2", "rnak = 2", "rnak"),
        ("rank = 2", "rank 2", "cannot read the recipe"),
        ('label = "claim"', 'label = "myth"', "'myth' of pairs"),
        ('"advice"]', '"advice", "myth"]', "no training sentence has the label myth"),
        ('["claim", "advice"]', '["advice", "claim"]', "must be 'claim'"),
        ('"pairs"', '"absent"', "absent"),
    ],
)
def test_a_wrong_recipe_is_explained_before_training(project, old, new, message):
    (project / "recipe.toml").write_text(RECIPE.replace(old, new))
    with pytest.raises(InputError, match=message):
        train(project, "out")
    assert not (project / "out").exists()


def test_the_packaged_recipe_describes_the_packaged_model():
    recipe = read_recipe(PACKAGED_RECIPE)
    spec = ScopeSpec.model_validate_json((PACKAGED / "scope.json").read_text())
    shared = {"backbone", "revision", "labels", "threshold"}
    assert recipe.model_dump(include=shared) == spec.model_dump(include=shared)
    written = read_corpus(recipe.model_copy(update={"sets": ()}), None).written
    assert {example.label for example in written} == set(spec.labels)
