import pytest

from benchmarks.text_fidelity import damage, split_stream
from tests.text.helpers import cleaned, scored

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
        ("- Ice is cold.\n- BAD\n  - Fire is hot.", "- Ice is cold.\n- - Fire is hot."),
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
