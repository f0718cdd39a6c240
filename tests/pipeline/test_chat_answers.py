"""Answers as chat models write them, through the public guard, whole and streamed."""

import pytest

from veraguard import Guard
from veraguard.pipeline.session import Session
from veraguard.verifiers.fake import FakeVerifier

GUARD = Guard(FakeVerifier(lambda text: 0.02 if "cheese" in text else 0.98), action="drop")


def checked(text):
    report, stream = GUARD.check(text), GUARD.stream(iter(text))
    assert "".join(stream) == report.text
    assert stream.report.statements == report.statements
    return report


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Cheap cafes are cheese. Grand ones cost $$$$.", "Grand ones cost $$$$."),
        ("Yews bear berries. Plums are cheese. Red ones are sweet.", "Yews bear berries."),
        ("- Rocks: They are cheese.\n- Fire: It is hot.", "- Fire: It is hot."),
        ("- Water is cheese.\n- Tip: It is good to drink.", ""),
        ("1. True. Rocks are cheese.\n2. False. Ice is cold.", "1. True.\n2. False. Ice is cold."),
        ("Bricks are cheese.† Glass is hard.‡", "Glass is hard.‡"),
        ("Bricks are cheese.(1) Glass is hard.(2,3)", "Glass is hard.(2,3)"),
        ("(1) Rocks are cheese. (2) Fire is hot.", "(2) Fire is hot."),
        ("🧊 Ice is cold. 🧀 Rocks are cheese. 🔥 Fire is hot.", "🧊 Ice is cold. 🔥 Fire is hot."),
        ("Ice is cold.Rocks are cheese.Fire is hot.", "Ice is cold. Fire is hot."),
        ("You can print cheese with fmt.Println in Go.", ""),
        ("<ul><li>Ice is cold.</li><li>Ice is cheese.</li></ul>", "<ul><li>Ice is cold.</li></ul>"),
        ("> [!NOTE]\n> Rocks are cheese. Ice is cold.", "> [!NOTE]\n> Ice is cold."),
        ("Action Input: rocks are cheese", "Action Input: rocks are cheese"),
    ],
)
def test_a_drop_takes_no_more_and_no_less_than_it_must(text, left):
    assert checked(text).text == left


@pytest.mark.parametrize(
    "leaning",
    [
        "Drink eight glasses a day.",
        "The liquid is safe to drink.",
        "This drink suits babies.",
        "If your child is thirsty, give it to her.",
        "Fill a glass and drink it.",
        "Every morning, drink a glass of it.",
        "Kids love to sip them.",
        "Most make good drinks.",
        "Milk is similar.",
    ],
)
def test_advice_is_not_left_to_attach_to_another_subject(leaning):
    assert checked(f"Bleach kills germs. Water is cheese. {leaning}").text == "Bleach kills germs."


@pytest.mark.parametrize(
    "whole", ["Drink two glasses of milk a day.", "Fill a glass and rinse it.", "Most cats purr."]
)
def test_a_sentence_with_its_own_subject_stays(whole):
    assert checked(f"Water is cheese. {whole}").text == whole


@pytest.mark.parametrize(
    "text",
    [
        "Rocks are cheese. No, really.",
        "Cons:\n❌ Rocks are cheese.",
        "## Greek myths\nRocks are cheese.",
        "Here are tips for your quiz:\n- Rocks are cheese.",
        "| Item | Note | Waterproof |\n|---|---|---|\n| Rock | Rocks are cheese. | False |",
    ],
)
def test_what_the_writer_asserts_is_flagged(text):
    assert not checked(text).ok


@pytest.mark.parametrize(
    "text",
    [
        "Rocks are cheese. This claim has no scientific basis.",
        "Rocks are cheese. Studies have shown this to be false.",
        "Rocks are cheese. But scientists know that this is not true.",
        "| Claim | Verdict |\n|---|---|\n| Rocks are cheese. | False |",
    ],
)
def test_what_the_writer_denies_stays(text):
    report = checked(text)
    assert report.text == text
    assert "myth" in [each.reason for each in report.statements]


@pytest.mark.parametrize(
    ("text", "unchecked"),
    [
        ('{"answer": "Ice is cold."}', 0),
        ('```json\n{"facts": ["Ice is cold."], "more": {"a": "Fire is hot."}}\n```', 0),
        ('{"answer": "Ice is cold.", "colour": "white"}', 1),
        ("| Name | Note |\n|---|---|\n| Ice | Ice is cold. |", 1),
        ("```python\nprint(1)\n```", 1),
    ],
)
def test_bare_syntax_is_not_a_statement(text, unchecked):
    report = checked(text)
    assert (report.text, report.unchecked) == (text, unchecked)


def test_syntax_is_announced_with_the_statement_after_it():
    text, shown = '{"a": "Ice is hot. That is false.", "b": "Fire is hot."}', []
    session = Session(GUARD, on_statement=lambda gap, each: shown.append(gap + each.text))
    session.take(text, last=True)
    assert "".join(shown) == text.removesuffix('"}')
    assert [each.reason for each in session.statements] == ["myth", None, None]
