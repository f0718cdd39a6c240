"""A task that a tiny model can learn, as a user's file and as a built folder."""

import random

import pytest

from veraguard.trainer.data.groups import Group, write_groups
from veraguard.trainer.data.manifest import Counts, Manifest, SetInfo, write_manifest

FILLER = ("ice", "is", "cold", "fire", "hot", "rocks", "are", "rain", "wet", "the", "moon", "red")

RECIPE = """
save_every = 4

[model]
backbone = "{backbone}"
readout = "yes_no"
suffix = "True?"

[lora]
rank = 4

[validation]
every = 5
groups = 12

[[stages]]
name = "first"
steps = 3
batch_groups = 3
learning_rate = 0.01
sources = [{{ file = "mine.jsonl", holdout_share = 0.3 }}]

[[stages]]
name = "second"
steps = 9
batch_groups = 5
learning_rate = 0.01
warmup_steps = 2
decay = "linear"
max_gradient_norm = 1.0
irrelevant_context = 0.3
sources = [{{ file = "mine.jsonl", holdout_share = 0.3 }}]
"""


def cheese_groups(count, seed, boolean_share=0.2):
    """Statements are false when they end in "cheese", and true when they end in "water"."""
    draw = random.Random(seed)

    def statement(ending):
        return " ".join([*draw.choices(FILLER, k=draw.randint(4, 9)), ending]) + "."

    groups = []
    for _ in range(count):
        golds = (statement("water"),)
        distractors = tuple(statement("cheese") for _ in range(draw.randint(1, 4)))
        if draw.random() < boolean_share:
            golds, distractors = draw.choice([(golds, ()), ((), distractors[:1])])
        groups.append(Group(golds, distractors))
    return groups


@pytest.fixture
def recipe_file(tmp_path, tiny_t5):
    """Two short stages of LoRA, on `mine.jsonl` in the same folder."""
    write_groups(tmp_path / "mine.jsonl", cheese_groups(100, 0))
    path = tmp_path / "recipe.toml"
    path.write_text(RECIPE.format(backbone=tiny_t5))
    return path


@pytest.fixture(scope="session")
def built_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    sets = {
        "facts": ("knowledge", True, ("train", "holdout")),
        "quiz": ("seen", True, ("train", "holdout", "dev")),
        "private": ("seen", False, ("train", "holdout", "dev")),
        "falsehoods": ("seen", True, ("train",)),
        "near": ("unseen1", True, ("dev",)),
        "claims": ("unseen2", True, ("dev",)),
    }
    manifest = Manifest(missing={"absent": "Get it from its makers."})
    for name, (role, commercial, splits) in sets.items():
        boolean = name == "claims"
        for split in splits:
            groups = cheese_groups(20, f"{name} {split}", float(boolean))
            write_groups(folder / name / f"{split}.jsonl", groups)
        manifest.sets[name] = SetInfo(
            role=role,
            boolean=boolean,
            licence="MIT" if commercial else "CC BY-NC",
            commercial_use=commercial,
            counts={split: Counts(groups=20) for split in splits},
        )
    write_manifest(folder, manifest)
    return folder
