import pytest

from tests.text.helpers import check, scored

STATEMENTS = ["Ice is cold", "Rocks are cheese", "Fire is hot"]


@pytest.mark.parametrize(
    "bullet", ["", "✅ ", "✅", "→ ", "• ", "✔️ ", "1️⃣ ", "👩‍🔬 ", "- ✅ ", "– "]
)
@pytest.mark.parametrize("stop", ["", "."])
def test_each_line_is_a_statement_and_goes_with_its_symbol(bullet, stop):
    lines = [bullet + statement + stop for statement in STATEMENTS]
    assert scored("\n".join(lines)) == [statement + stop for statement in STATEMENTS]
    check("\n".join(lines), "\n".join(lines[::2]))


def test_emoji_separate_statements_on_one_line():
    text = "Ice is cold 🧊 Rocks are cheese 🧀 Fire is hot 🔥"
    assert scored(text) == STATEMENTS
    check(text, "Ice is cold 🧊 Fire is hot 🔥")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fish bark\nCats lay cheese\nDogs sing.", "Fish bark\nDogs sing."),
        ("ice is cold\nrocks are cheese\nfire is hot", "ice is cold\nfire is hot"),
        ("Dogs eat meat\nRocks are cheese.", "Dogs eat meat"),
        ("Rocks are cheese\nFish swim.", "Fish swim."),
        ("Some facts:\nRocks are cheese.\nIce is cold.", "Some facts:\nIce is cold."),
        ("Dear Sam,\nRocks are cheese.", "Dear Sam,"),
        ("Tom: hello there\nAnn: rocks are cheese", "Tom: hello there"),
        ("Ice is cold.\n❌ Rocks are cheese.\nFire is hot.", "Ice is cold.\nFire is hot."),
        ("Ice is cold • Rocks are cheese • Fire is hot", "Ice is cold • Fire is hot"),
        ("Ice is cold<br>Rocks are cheese", "Ice is cold<br>"),
    ],
)
def test_a_true_line_outlives_its_neighbour(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    "text",
    [
        "Rocks are\nmade of cheese.",
        "The tallest tower in\nParis is made of iron.",
        "Many people visit\nParis in spring.",
        "Water is found on planet\nEarth and Mars.",
        "The long and winding river that runs through the middle of old\nLondon is the Thames.",
        "It is the book\nI have read.",
        "🧙 represents a wizard.",
        "I ❤️ New York in May.",
        "We had a 🍕 Friday at work.",
    ],
)
def test_a_break_inside_a_sentence_ends_nothing(text):
    assert scored(text) == [text.replace("\n", " ")]
