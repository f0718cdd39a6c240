import pytest

from veraguard.errors import InputError
from veraguard.trainer.recipe import Stage, load_recipe, recipe_names
from veraguard.trainer.state import _differences


@pytest.mark.parametrize("name", recipe_names())
def test_every_packaged_recipe_is_valid(name):
    assert all(stage.sources_with_defaults() for stage in load_recipe(name).stages)


@pytest.mark.parametrize(("name", "rate"), [("paper", 1e-5), ("paper-llama", 2e-6)])
def test_the_paper_recipes_have_the_papers_settings(name, rate):
    recipe = load_recipe(name)
    assert recipe.lora is None
    assert (recipe.model.readout, recipe.model.max_tokens) == ("last_token", 128)
    assert list(recipe.loss.model_dump().values()) == [1, 1, 0.1, 0.05]
    assert [(s.steps, s.batch_groups, s.distractors) for s in recipe.stages] == [(50000, 64, 3)] * 2
    assert {s.rate_at(step, 50000) for s in recipe.stages for step in (0, 49999)} == {rate}


@pytest.mark.parametrize("name", [name for name in recipe_names() if "ablation-" in name])
def test_each_ablation_changes_one_thing(name):
    whole, ablated = (load_recipe(each).model_dump() for each in ("ablation", name))
    assert len(list(_differences(whole, ablated))) == 1


def test_the_rate_warms_up_then_falls_without_reaching_zero():
    options = {"name": "s", "sources": [{"set": "x"}], "steps": 6, "learning_rate": 4}
    stage = Stage(**options, warmup_steps=2, decay="linear")
    assert [stage.rate_at(step, 6) for step in range(6)] == [2, 4, 4, 3, 2, 1]


def test_a_source_overrides_its_stage(recipe_file):
    sources = 'stages.1.sources=[{set="a"}, {set="b", irrelevant_context=0}, {set="c", repeat=0}]'
    found = load_recipe(recipe_file, [sources]).stages[1].sources_with_defaults()
    assert [(each.set, each.irrelevant_context) for each in found] == [("a", 0.3), ("b", 0)]


def test_paths_are_relative_to_the_file_that_gives_them(recipe_file):
    child = recipe_file.parent / "inner" / "child.toml"
    child.parent.mkdir()
    text = 'extends = "../recipe.toml"\r\nstages.1.sources.0.file = "own.csv"\r\n'
    child.write_text(text, encoding="utf-8-sig")
    files = [stage.sources[0].file for stage in load_recipe(child).stages]
    assert files == [str(recipe_file.parent / "mine.jsonl"), str(child.parent / "own.csv")]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("lora.rnak=4", r"lora\.rnak: Extra inputs"),
        ("stages.1.learning_rate=-1", r"stages\.1\.learning_rate: .*greater than 0"),
        ("stages.1.learning_rate=nan", "finite"),
        ("stages.0.epochs=1", "exactly one of steps, epochs"),
        ("stages.0.sources.0.set=comve", "exactly one of set, role, written, file"),
        ("stages.0.sources.0.repeat=0", "every source has repeat = 0"),
        ("stages.2.steps=1", "item 2 of a list of 2"),
        ("loss={binary=0, multiclass=0, contrastive=0}", "every loss has weight 0"),
        ("model.checkpoint=builtin", "exactly one of backbone, checkpoint"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named(recipe_file, override, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe_file, [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\n[model\n", "line 2"),
        ("format_version = 2", "format 2; upgrade"),
        ('extends = "bad.toml"', "extends itself"),
    ],
)
def test_an_unreadable_recipe_is_refused(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "bad.toml")
