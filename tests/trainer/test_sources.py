import random
from collections import Counter

import pytest

from veraguard.errors import InputError
from veraguard.trainer import sources
from veraguard.trainer.batches import Plan
from veraguard.trainer.data.groups import Group, write_groups
from veraguard.trainer.recipe import load_recipe
from veraguard.trainer.student import Start


def plan_of(recipe_file, listed, *overrides, data=None):
    recipe = load_recipe(recipe_file, [f"stages.1.sources=[{listed}]", *overrides])
    pools = sources.read_pools(recipe, data)
    chosen = sources.select(pools, recipe.seed, Start.of(recipe.model).fits)
    return Plan(recipe.stages, chosen, recipe.seed).stages[1]


def examples_of(plan):
    return [each for step in range(plan.steps) for each in plan.batch(plan.first_step + step)]


def words(groups):
    return {text.lower().rstrip(".") for group in groups for text in group.statements}


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_keeps_linked_rows_together_whatever_their_order(seed):
    draw = random.Random(seed)
    groups = [
        Group((f"Fact {draw.randrange(900)}.",), (f"fact {draw.randrange(900)}",))
        for _ in range(300)
    ]
    train, held = sources.cut_holdout(groups, 0.1)
    assert 30 <= len(held) < 60
    assert Counter(train + held) == Counter(groups)
    assert not words(train) & words(held)
    assert set(sources.cut_holdout(draw.sample(groups, 300), 0.1)[1]) == set(held)


def test_no_source_trains_on_what_another_holds_out(recipe_file):
    # The first stage holds rows of this file out; the second is told to use all of them.
    plan = plan_of(recipe_file, f'{{file="{recipe_file.parent}/mine.jsonl", holdout_share=0}}')
    assert len(plan.pools[0].train) <= 70


def test_caps_apply_after_the_length_limit(recipe_file, built_folder):
    listed = '{set="quiz", groups=4, distractors=1, max_tokens=19, irrelevant_context=0}'
    plan = plan_of(recipe_file, listed, data=built_folder)
    start = Start.of(load_recipe(recipe_file).model)
    assert len(plan.pools[0].train) == 4
    assert max(len(start.encode(each.statement, None)) for each in examples_of(plan)) <= 19
    assert max(Counter(each.group for each in plan.batch(3) if not each.label).values()) == 1


def test_an_epoch_shows_each_group_as_often_as_its_source_repeats(recipe_file, built_folder):
    recipe_file.write_text(recipe_file.read_text().replace("steps = 9", "epochs = 2"))
    plan = plan_of(recipe_file, '{set="quiz"}, {set="facts", repeat=3}', data=built_folder)
    shown = Counter(each.statement for each in examples_of(plan) if each.label)
    assert plan.steps == 2 * (20 + 3 * 20) / 5
    counts = [{shown[gold] for g in pool.train for gold in g.golds} for pool in plan.pools]
    assert counts == [{2}, {6}]


def test_irrelevant_contexts_reach_whole_groups_and_spare_real_ones(recipe_file, built_folder):
    folder = recipe_file.parent
    (folder / "lines.txt").write_text("\nIt is late.\n")
    write_groups(folder / "own.jsonl", [Group(("a",), ("b",), context="premise")])
    listed = f"""{{set="quiz"}}, {{file="{folder}/own.jsonl", holdout_share=0, repeat=5}},
        {{set="facts", irrelevant_context=1, context_file="{folder}/lines.txt"}}"""
    plan = plan_of(recipe_file, listed, "stages.1.steps=180", data=built_folder)
    quiz, own, facts = (
        [each for each in examples_of(plan) if each.statement in texts]
        for texts in ({text for g in pool.train for text in g.statements} for pool in plan.pools)
    )
    assert {(each.context, each.irrelevant_context) for each in own} == {("premise", None)}
    assert {each.irrelevant_context for each in facts} == {"It is late."}
    for label in (True, False):
        noisy = [each.irrelevant_context is not None for each in quiz if each.label == label]
        assert sum(noisy) / len(noisy) == pytest.approx(0.3, abs=0.08)


def test_false_statements_can_weigh_less_than_true_ones(recipe_file, built_folder):
    listed = '{set="quiz", binary_weight=2, false_weight=0.25}'
    examples = examples_of(plan_of(recipe_file, listed, data=built_folder))
    assert {(each.label, each.binary_weight) for each in examples} == {(True, 2), (False, 0.5)}


@pytest.mark.parametrize(("only", "names"), [("false", ["private", "quiz"]), ("true", ["quiz"])])
def test_a_role_stands_for_its_permitted_sets(recipe_file, built_folder, only, names):
    plan = plan_of(recipe_file, '{role="seen"}', f"commercial_only={only}", data=built_folder)
    assert [pool.name for pool in plan.pools] == names


def test_written_tables_are_sources(recipe_file):
    (pool,) = plan_of(recipe_file, '{written="negation", groups=10}').pools
    assert len(pool.train) == 10
    assert pool.holdout


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ('{set="private"}', r"commercial use \(licence: CC BY-NC\)"),
        ('{set="claims"}', "kept for evaluation"),
        ('{set="absent"}', "Get it from its makers"),
        ('{set="quiz", max_tokens=2}', "nothing to train on"),
        ('{written="poems"}', "no written table 'poems'; use .*negation"),
        ('{set="quiz", context_file="nowhere.txt"}', "cannot read the context_file"),
    ],
)
def test_an_unusable_source_is_named(recipe_file, built_folder, listed, message):
    with pytest.raises(InputError, match=message):
        plan_of(recipe_file, listed, "commercial_only=true", data=built_folder)
