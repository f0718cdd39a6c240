import pytest

from benchmarks.text_fidelity import damage, split_stream
from tests.text.helpers import cleaned, keeps, scored
from veraguard.text import Assembler

BAD = "Rocks are cheese."


def check(text, expected):
    text = text.replace("BAD", BAD)
    assert cleaned(text) == cleaned(*text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ice is cold. BAD\n\nFire is hot.", "Ice is cold.\n\nFire is hot."),
        ("Ice is cold.\n\nBAD Fire is hot.", "Ice is cold.\n\nFire is hot."),
        ("Ice is cold.\r\n\r\nBAD\r\n\r\nFire is hot.", "Ice is cold.\r\n\r\nFire is hot."),
        ("Ice is cold. BAD  \nFire is hot.", "Ice is cold.  \nFire is hot."),
        ("BAD\n\nFire is hot.\n", "Fire is hot.\n"),
        ("BAD BAD\n", ""),
        ("Ice is cold.\\\nBAD\\\nFire is hot.", "Ice is cold.\\\nFire is hot."),
        ("<li>Rocks are cheese</li>\n<li>Ice is cold</li>", "<li>Ice is cold</li>"),
        ("Rocks are cheese! 🧀 Fire is hot.", "Fire is hot."),
        ("BAD # is a sign.", "\\# is a sign."),
        ("> BAD Ice is cold.\n>\n> BAD\n\n> Fire is hot.", "> Ice is cold.\n\n> Fire is hot."),
    ],
)
def test_the_stronger_separator_stays(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- BAD Ice is cold.\n- Fire is hot.", "- Ice is cold.\n- Fire is hot."),
        ("- Ice is cold.\n- BAD\n\nFire is hot.", "- Ice is cold.\n\nFire is hot."),
        ("- [ ] BAD\n- [x] Ice is cold.", "- [x] Ice is cold."),
        ("Facts:\n1. BAD\n2. Ice is cold.", "Facts:\n\n2. Ice is cold."),
        ("> Facts:\n> 1. BAD\n> 2. Ice is cold.", "> Facts:\n>\n> 2. Ice is cold."),
        ("1. BAD\n\n   Ice is cold.", "1. Ice is cold."),
        ("1. BAD\n   ```\n   x\n   ```", "1. ```\n   x\n   ```"),
        ("- Ice is cold.\n- BAD\n  - Fire is hot.", "- Ice is cold.\n- Fire is hot."),
        ("- BAD\n  - Ice is\n    cold.\n    - Fire is hot.", "- Ice is\n  cold.\n  - Fire is hot."),
        ("- BAD\n\t- BAD\n\t\t- Ice is cold.\n\t- Fire is hot.", "- Ice is cold.\n- Fire is hot."),
        ("> 1. BAD\n>    - Ice is cold.\n> 2. Fire is hot.", "> - Ice is cold.\n> 2. Fire is hot."),
        ("1. BAD\n   - Ice is.\n\n   Fire is.\n2. Air is.", "- Ice is.\n\nFire is.\n\n2. Air is."),
        ("- BAD\n  - ```\n    if a:\n    \tb()\n    ```", "- ```\n  if a:\n  \tb()\n  ```"),
        ("- Ice is cold.\n- BAD\n  - BAD\n- Fire is hot.", "- Ice is cold.\n- Fire is hot."),
        ("1. **Rock**: BAD\n2. **Ice**: It is cold.", "2. **Ice**: It is cold."),
        ("1. **Ice**: It is cold.\n2. **Rock**: BAD\n", "1. **Ice**: It is cold.\n"),
        ("1. **Rock**: BAD It is hard.", "1. **Rock**: It is hard."),
        ("1. **Rock**: BAD\n   - It is hard.", "1. **Rock**:\n   - It is hard."),
        (
            "**A:** It is cold.\n**B:** BAD\n**C:** It is hot.",
            "**A:** It is cold.\n**C:** It is hot.",
        ),
    ],
)
def test_lists_stay_well_formed(text, expected):
    check(text, expected)


def test_bullets_without_punctuation_are_statements():
    text = "Some facts:\n- Ice is **cold**\n- Rocks are cheese\n- Fire is hot\n"
    assert scored(text) == ["Ice is cold", "Rocks are cheese", "Fire is hot"]
    check(text, "Some facts:\n- Ice is **cold**\n- Fire is hot\n")


def test_a_link_is_not_cut_and_other_items_keep_their_numbers():
    first = "1. Maps are kept at https://maps.example.org/v1.2/find?q=a.b.\n"
    text = f"{first}2. {BAD}\n3. Fire is hot.\n"
    assert len(scored(text)) == 3
    check(text, f"{first}3. Fire is hot.\n")


@pytest.mark.parametrize(
    "pair",
    [
        "**|**",
        "*|*",
        "_|_",
        "***|***",
        "~~|~~",
        '"|"',
        "“|”",
        "'|'",
        "(|)",
        '**"|"**',
        "[|](x.html)",
        "<b>|</b>",
    ],
)
@pytest.mark.parametrize(
    "inside", ["BAD One is. Two is.", "One is. BAD Two is.", "One is. Two is. BAD"]
)
def test_marks_around_several_sentences_stay_balanced(pair, inside):
    check(
        f"Ice is. {pair} Fire is.".replace("|", inside),
        f"Ice is. {pair} Fire is.".replace("|", "One is. Two is."),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Nurse: Rest helps.\nPatient: BAD I feel fine.\n",
            "Nurse: Rest helps.\nPatient: I feel fine.\n",
        ),
        ("Nurse: Rest helps.\nTom: BAD\nI feel fine.", "Nurse: Rest helps.\nTom: I feel fine."),
        (
            "Nurse: Rest helps.\nTom: BAD\nNurse: Sleep well.",
            "Nurse: Rest helps.\nNurse: Sleep well.",
        ),
        ("*Dr. Lee (smiling):* BAD BAD I feel fine.", "*Dr. Lee (smiling):* I feel fine."),
        ("Speaker 2: BAD\n\nIce is cold.", "Ice is cold."),
        ("Remember this: BAD Ice is cold.", "Ice is cold."),
    ],
)
def test_a_speaker_stays_with_what_is_left_of_the_turn(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    "image",
    [
        "![a cliff](c.png)",
        "![A cliff. It is tall.](c.png)",
        "[![a](c.png)](c.html)",
        "![a][c]",
        '<img src="c.png">',
    ],
)
@pytest.mark.parametrize(
    "sentence",
    ["Rocks are cheese {}", "Rocks {} are cheese.", "{} BAD", "BAD {}", "BAD{}", "BAD\n{}"],
)
def test_an_image_outlives_its_sentence(image, sentence):
    text = f"Ice is cold.\n\n{sentence.format(image)}\n\nFire is hot."
    check(text, f"Ice is cold.\n\n{image}\n\nFire is hot.")


def test_the_assembler_names_the_labels_that_went():
    assembler = Assembler()
    segments, tail = split_stream([f'**A**: {BAD}\n**B**: Ice is cold.\n\n["**C**: {BAD}"]'])
    for segment in segments:
        assembler.add(segment, keeps(segment))
    assembler.close(tail)
    assert [label.text for label in assembler.dropped_labels] == ["**A**:", "**C**:"]


def test_marks_go_when_all_that_they_hold_goes():
    check('Ice is cold. *"BAD BAD"* Fire is hot.', "Ice is cold. Fire is hot.")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Ice is cold.\n# Title\nFire is hot.", "blocks merged"),
        ("Ice is cold.\n# Title\n    code()", "block or nesting changed"),
    ],
)
def test_the_markdown_judge_notices_damage(text, fault):
    """A guard never drops a heading, so the assembler does not repair that hole."""
    segments, tail = split_stream([text])
    assert damage(text, segments, tail, [True, False, True]) == fault
