"""The packaged verifiers and scope model, for real."""

import runpy
from pathlib import Path

import pytest

from veraguard import Guard, Verifier

pytestmark = pytest.mark.pretrained


@pytest.fixture(scope="module")
def guard():
    return Guard()


def test_nonsense_is_flagged_and_the_rest_is_not(guard):
    text = (
        "Thanks for asking! Cows eat grass. She parked the bus in her handbag.\n\n"
        "- Remember to preheat the oven.\n- Fish ride bicycles to work\n"
    )
    assert [each.text for each in guard.check(text).flagged] == [
        "She parked the bus in her handbag.",
        "Fish ride bicycles to work",
    ]


def test_a_stream_equals_the_whole_text(guard):
    text = (Path(__file__).parents[1] / "examples" / "answer.md").read_text()
    stream, whole = guard.stream(iter(text)), guard.check(text)
    assert "".join(stream) == text
    assert whole.flagged
    assert [each.score for each in stream.report.statements] == pytest.approx(
        [each.score for each in whole.statements], abs=0.005
    )


def test_a_premise_changes_a_verdict_and_an_irrelevant_one_does_not(guard):
    contexts = [None, "How do I renew a library card?", "Tom is a vegetarian."]
    scores = guard.verifier.score(["Tom orders a steak."] * 3, contexts)
    assert [score >= 0.5 for score in scores] == [True, True, False]


def test_a_setting_decides_whether_a_spoon_may_float(guard):
    text = "The spoon floats in mid-air."
    assert guard.check(text, context="We are aboard a space station.").ok
    assert guard.check(text, context="We are in the kitchen.").flagged


def test_choose_picks_the_sensible_sentence(guard):
    assert Verifier.load().choose(["He drank a brick.", "He drank a coffee."]) == 1


def test_the_fast_verifier_flags_nonsense_and_accepts_a_true_negation():
    fast = Guard(Verifier.load("fast"))
    text = "Cows eat grass. She parked the bus in her handbag. A cat is not a machine."
    assert [each.text for each in fast.check(text).flagged] == [
        "She parked the bus in her handbag."
    ]


ALLERGY = [
    ("user", "I'm allergic to nuts."),
    ("assistant", "Noted."),
    ("user", "What is the capital of France?"),
    ("assistant", "Paris."),
    ("user", "Suggest a snack."),
]


@pytest.mark.parametrize(
    ("context", "right", "wrong"),
    [
        ("My phone got wet.", "Dry your phone with a towel.", "Dry your phone in the microwave."),
        ("How do I make cookies?", "Bake for 12 minutes.", "Bake for 12 hours."),
        (None, "Animals that can fly:\n- Eagles", "Animals that can fly:\n- Cows"),
        ("Can a cat drive?", "No.", "Yes."),
        ("Why is the sun cold?", "The sun is hot.", "The sun is cold."),
        (ALLERGY, "Have an apple.", "Have a handful of almonds."),
        (None, "Cats eat fish.", "Cats eat cars."),
    ],
)
def test_each_kind_of_answer_is_judged(guard, context, right, wrong):
    reports = [guard.check(text, context) for text in (right, wrong)]
    assert [(report.checked, report.ok) for report in reports] == [(1, True), (1, False)]


def test_the_demo_drops_one_error_from_each_answer(guard):
    demo = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "demo.py"))
    reports = [guard.check(answer, question) for question, answer in demo["EXCHANGES"].values()]
    assert [[each.text for each in report.flagged] for report in reports] == [
        ["Dry your phone in the microwave."],
        ["Cows"],
        ["Fish live in trees."],
    ]


def test_the_reviewer_ranks_quiet_errors_better_than_the_first_model_alone(guard):
    pairs = [
        ("A violin is played with a bow.", "A violin is played with a reed."),
        ("A goalkeeper defends the goal.", "A goalkeeper keeps the score."),
        ("A leap year has an extra day.", "A leap year has an extra month."),
        ("Knead the dough until it is smooth.", "Knead the soup until it is smooth."),
        ("A thermostat controls the temperature.", "A thermostat controls the volume."),
        ("Raisins are dried grapes.", "Raisins are dried cherries."),
    ]
    true, false = zip(*pairs, strict=True)
    light, reviewed = (
        sum(verifier.score(true)) - sum(verifier.score(false))
        for verifier in (Verifier.load("light"), guard.verifier)
    )
    assert reviewed > light > 0


def test_a_mistaken_belief_does_not_cost_the_truth(guard):
    report = guard.check("Bats can see.", "My friend says bats are blind. Is she right?")
    assert (report.checked, report.ok) == (1, True)
