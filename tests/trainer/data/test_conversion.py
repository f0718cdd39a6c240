import random

import pytest

from veraguard.trainer.data.conversion import convert, needs_rewriting, question_and_answer
from veraguard.trainer.data.english.surface import fingerprint, normalise
from veraguard.trainer.data.items import Item


def statement(question, answer, form="question", context=""):
    return convert(Item(question, (answer,), 0, form, context))[0]


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        # The answer is the subject, and the verb agrees with it.
        ("What melts snow?", "Heat", "Heat melts snow."),
        ("what causes floods?", "storms", "Storms cause floods."),
        ("Which of these is a mammal?", "whale", "A whale is a mammal."),
        ("Who is holding the rope?", "Maya", "Maya is holding the rope."),
        # The answer is an object.
        ("What does a goat eat?", "grass", "A goat eats grass."),
        ("What did the baker buy?", "flour", "The baker bought flour."),
        ("What do owls use to hunt?", "claws", "Owls use claws to hunt."),
        ("What is a barrel made of?", "wood", "A barrel is made of wood."),
        ("What is a baby horse called?", "foal", "A baby horse is called a foal."),
        ("How many legs does a beetle have?", "six", "A beetle has six legs."),
        ("With what do people dig?", "shovel", "People dig with a shovel."),
        # The answer is a circumstance, an action or an outcome.
        ("Where would you keep a fork?", "drawer", "You would keep a fork in a drawer."),
        ("Where do you go if you are ill?", "clinic", "You go to a clinic if you are ill."),
        ("Why do people wear coats?", "stay warm", "People wear coats to stay warm."),
        ("When do bats hunt?", "night", "Bats hunt at night."),
        ("How do birds travel?", "flying", "Birds travel by flying."),
        ("What did the boy do at noon?", "cross road", "The boy crossed a road at noon."),
        ("What happens to wax when it is heated?", "melts", "Wax melts when it is heated."),
        ("If it rains, what do people carry?", "umbrellas", "If it rains, people carry umbrellas."),
        # No reordering: in place, cloze, continuation and the option alone.
        ("The hen sat on a what?", "egg", "The hen sat on an egg."),
        (
            "She was tired, so she wanted to do what?",
            "sleeping",
            "She was tired, so she wanted to sleep.",
        ),
        (
            "Ice is _____ than steam. It is solid.",
            "colder",
            "Ice is colder than steam. It is solid.",
        ),
        ("A candle gives off", "Light", "A candle gives off light."),
        ("Which statement is true?", "Rocks are hard.", "Rocks are hard."),
        (
            "Tom has a cup and a pin. What is sharper?",
            "pin",
            "Tom has a cup and a pin. The pin is sharper.",
        ),
    ],
)
def test_questions_become_statements(question, answer, expected):
    assert statement(question, answer) == expected


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Does a magnet attract iron?", "A magnet attracts iron."),
        ("Can a heavy truck float?", "A heavy truck can float."),
        ("Is a pea bigger than a melon?", "A pea is bigger than a melon."),
        (
            "A girl rides a mule. Is the girl on the mule?",
            "A girl rides a mule. The girl is on the mule.",
        ),
        ("snow is white?", "Snow is white."),
    ],
)
def test_yes_no_questions_are_affirmed(question, expected):
    assert statement(question, "yes", "yes_no") == expected


@pytest.mark.parametrize(
    ("goal", "solution", "expected"),
    [
        ("How do I dry my hands?", "Use a towel.", "To dry your hands, use a towel."),
        ("To dry a dish.", "To dry a dish, wipe it.", "To dry a dish, wipe it."),
        ("sponge", "soaks up water", "A sponge can soak up water."),
    ],
)
def test_goals(goal, solution, expected):
    assert statement(goal, solution, "goal") == expected


def test_a_social_answer_of_the_wrong_kind_gets_no_statement():
    item = Item("How would Kim feel afterwards?", ("proud", "buy a hat"), 0, "social", "Kim won.")
    assert convert(item) == ["Kim won. Then Kim would feel proud.", None]
    assert convert(item, lenient=True)[1] == "Kim won. Then Kim would feel buy a hat."


def test_what_the_rules_cannot_say_falls_back_to_question_and_answer():
    item = Item("what makes what fall?", ("gravity", "all of the above"), 0)
    assert convert(item, lenient=True) == [None, None]
    assert question_and_answer(item)[0] == "What makes what fall? Gravity."


def test_only_true_questions_need_a_model():
    questions = ["What melts?", "Ice is _.", "Ice is"]
    assert [needs_rewriting(Item(q, ("x",), 0)) for q in questions] == [True, False, False]


@pytest.mark.parametrize(
    "text", ["i saw an owl", "I SAW AN OWL!", " I saw  an owl . ", "I saw a owl..", "I saw an owl?"]
)
def test_surface_cues_are_removed(text):
    assert normalise(text) == "I saw an owl."


def test_normalising_keeps_what_carries_meaning():
    assert normalise("Vitamin A aids sight in 1,000 ways") == "Vitamin A aids sight in 1,000 ways."
    assert fingerprint("It is -5.") != fingerprint("It is 5.")


def test_any_jumble_gives_a_normal_statement_or_none():
    words = "what which where why how who when is do did can has not the a to of if and , . ? _ it "
    words += "dog dogs eat eats eating eaten used called long many red quickly happens Tom 's be go"
    rng, made = random.Random(0), 0
    for _ in range(6000):
        question, *options = (
            " ".join(rng.choices(words.split(), k=rng.randint(0, n))) for n in (7, 3, 3)
        )
        form = rng.choice(["question", "question", "yes_no", "goal", "social"])
        item = Item(question + rng.choice(["?", ""]), tuple(options), 0, form)
        for text in filter(None, convert(item, lenient=rng.random() < 0.5)):
            made += 1
            assert text.endswith(".")
            assert not text[0].islower()
            assert "  " not in text
    assert made > 1000
