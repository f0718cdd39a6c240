import itertools
import random

import pytest
import torch
import typer
from transformers import BertConfig, BertModel, BertTokenizer
from typer.testing import CliRunner

from veraguard.errors import InputError
from veraguard.model.scope import PACKAGED, Scope, ScopeSpec
from veraguard.trainer.data.groups import Group, write_groups
from veraguard.trainer.scope.commands import train_scope
from veraguard.trainer.scope.disguise import disguise
from veraguard.trainer.scope.examples import Example, read_corpus, read_sections
from veraguard.trainer.scope.recipe import PACKAGED_RECIPE, read_recipe

THINGS = ["ice", "soup", "rocks", "milk", "sand", "tea"]
PAIRS = list(itertools.permutations(THINGS, 2))
LABELS = ["claim", "advice"]
RECIPE = """
sentences = ["written"]
holdout = 0.1
epochs = 40
learning_rate = 2e-2
dropout = 0.0
borrowed = [
    { sets = ["pairs"], label = "claim", each = 10 },
    { sets = ["pairs"], label = "circumstance", part = "premises", each = 99 },
    { sets = ["pairs"], label = "request", part = "questions", each = 99 },
]

[model]
backbone = "bert"
kinds = ["claim", "advice"]
roles = ["circumstance", "request"]
hidden = 16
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
    groups = [
        Group((f"{a} is is {b}",), (f"is {a} {b}",), context=f"Tea {a} is {b}. Stir {a} {b}?")
        for a, b in PAIRS
    ]
    write_groups(pairs / "train.jsonl", groups)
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
    read = scope.read(["Tea is sand.", "Stir tea into sand.", "Tea ice is sand.", "Stir tea ice?"])
    assert [max(each.kinds, key=each.kinds.get) for each in read[:2]] == ["claim", "advice"]
    assert [max(each.roles, key=each.roles.get) for each in read[2:]] == ["circumstance", "request"]
    assert "100.0% of 3     read as request" in output
    assert "100.0% of 3     judged: claim" in output
    train(project, "second")
    first, second = (project / name / "weights.safetensors" for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()


def test_held_out_and_dev_sentences_are_never_trained_on(project):
    corpus = read_corpus(read_recipe(project / "recipe.toml"), project / "groups")
    trained, held_out = ({example.text for example in part} for part in corpus)
    assert (len(trained), len(held_out)) == (4 * 27 + 9, 4 * 3 + 1)
    assert not trained & {*held_out, "a dev sentence"}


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
        ("epochs = 40", "format_version = 3", "upgrade veraguard"),
        ("epochs = 40", "epoch = 2", "epoch"),
        ("epochs = 40", "epochs 2", "cannot read the recipe"),
        ('label = "claim"', 'label = "myth"', "'myth' is neither"),
        ('"advice"]', '"advice", "myth"]', "no training sentence has the label myth"),
        ('"request"]', '"claim"]', "must stand once"),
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
    assert recipe.model == spec
    written = read_corpus(recipe.model_copy(update={"borrowed": ()}), None).training
    assert {example.label for example in written} == set(recipe.labels)
