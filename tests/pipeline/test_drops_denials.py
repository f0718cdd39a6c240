"""A sentence that its writer does not assert is neither flagged nor dropped."""

import pytest

from veraguard import Guard
from veraguard.testing import FakeVerifier

MOON = "The moon is made of cheese."

DENIALS = """\
That is false.
That's not true.
That isn’t true at all.
Not true!
This is a myth.
It's a myth.
This is a common misconception that dates from old tales.
This is, of course, nonsense.
However, this is simply not the case.
But that claim is incorrect, because the moon is rock.
This popular belief has long been debunked.
Wrong.
Wrong! The moon is rock.
**False.**
False: the moon is rock.
False — the moon is rock.
(False)
[FALSE]
❌
Nope.
No, it is made of rock.
No, it is not made of cheese.
Actually, it isn't.
Just kidding
Just kidding, the moon is rock.
Haha, I'm joking!
Not really.
Scientists have debunked this.
Sorry, I meant rock.
Wait, that's not right.
Nothing could be further from the truth.
Or so the story goes.
At least, that's what children think.
In reality, the moon is rock.
Right? Wrong.
True or false? False.
Answer: False
**Answer:** False.
**Verdict:** Myth""".splitlines()

MYTHS = [
    f"Common myths:\n- {MOON}\n- Bulls eat cheese.\n",
    f"Here are some common misconceptions about space:\n\n1. {MOON}\n\n2. Stars are cheese.",
    f"Here are two myths about space.\n\n* {MOON}\n* Stars are cheese.",
    f"The following statements are false:\n- {MOON}",
    f"Common myths:\n{MOON}\nStars are cheese.",
    f"Common myths:\n- Space:\n  - {MOON}\n- Animals:\n  - Bulls eat cheese.",
    f"Common myths:\n- **Space:** {MOON}",
    f"Common myths:\n- {MOON}\n  - Fact: The moon is rock.\n- Stars are cheese.",
    f"Common myths:\n- {MOON}\n- Fact: The moon is rock.\n- Stars are cheese.",
    f"## Myths about space\n\nPeople believe odd things.\n\n- {MOON}",
    f"## Common myths\n\n### Space\n- {MOON}\n\n### Animals\n- Bulls eat cheese.",
    f"**Popular myths**\n- {MOON}",
    f"Five myths:\n\n**1. {MOON}**\nThe moon is rock.\n\n**2. Stars are cheese.**\nStars are gas.",
    f"### Myth\n{MOON}\n\n### Fact\nThe moon is rock.",
    "Myth: Rocks are cheese.\nFact: Rocks are hard.",
    f"MYTH: {MOON} Stars are cheese as well.",
    f"**Myth:** {MOON}\n**Fact:** The moon is rock.",
    f"1. **Myth**: {MOON}\n   - **Reality**: The moon is rock.",
    f"**Myth 2: {MOON}**",
    f"Myth #3 – {MOON}",
    f"❌ Myth: {MOON}\n✅ Fact: The moon is rock.",
    f"Misconception 2: {MOON}",
    f"Old wives' tale: {MOON}",
    f"Myth:\n{MOON}",
    f"> **Myth:** {MOON}",
    f"False: {MOON}",
    f"Myth 1. {MOON}",
    f"Common myths about science:\n- {MOON}",
    f"Things people believe that aren't true:\n- {MOON}",
    f"Patient: {MOON}\nDoctor: That is not true.",
    f"1. {MOON}\n   **False**",
    f"{MOON}\n\n**False.** The moon is rock.",
    f"**Claim:** {MOON}\n**Reality:** The moon is rock.",
    f"Claim: {MOON}\nReality: The moon is rock.",
    f"- **Claim:** {MOON}\n- **Verdict:** False",
    f"- {MOON}\n  - False. The moon is rock.",
    f"{MOON}\n\nThat is false.",
    f'"{MOON}" This is wrong.',
    "The moon is made of cheese (False).",
    "The moon is made of cheese - False",
    "The moon is made of cheese, but that is a myth.",
    "It is a myth that the moon is made of cheese.",
    "The idea that the moon is made of cheese is false.",
    f"{MOON} Stars are cheese. Both are false.",
    f"{MOON} It is a soft cheese. That is false.",
    f"True or false: {MOON}\nAnswer: False",
    f"True or false?\n\n1. {MOON} False.\n2. Ice is cold. True.",
    f"| Myth | Fact |\n|---|---|\n| {MOON} | The moon is made of rock. |\n",
    f"| Statement | Answer |\n|---|---|\n| {MOON} | False |\n",
    f'{{"myth": "{MOON}", "fact": "The moon is made of rock."}}',
]
MISTAKES = [
    "What not to do:\n- Wash your car with cheese.\n- Fill the tank with cheese.",
    "Mistakes to avoid:\n1. You wash the car with cheese.",
    "## Common mistakes\n- Washing the car with cheese.",
    "**Don't:**\n- Wash your car with cheese.",
    "Mistake 1: You wash the car with cheese.",
    "❌ Wash your car with cheese.\n✅ Wash your car with soap.",
    "Wash your car with cheese. Never do this.",
]
QUIZZES = [
    f"True or false: {MOON}",
    f"True or false? {MOON}",
    f"{MOON} True or false?",
    f"## True or False Quiz\n\n1. {MOON}\n2. Stars are cheese.\n\nAnswers:\n1. False\n2. False",
    f"Decide whether each statement is true or false.\n\n1. {MOON}",
    f"Which of the following is true?\nA) {MOON}\nB) The moon is rock.",
    f"1. {MOON} (T/F)",
    f"1. {MOON}\n   - True\n   - False",
    f"Two truths and a lie:\n- Ice is cold.\n- {MOON}",
]
ASSERTED = [
    f"{MOON} That is true.",
    f"{MOON} That is not all.",
    f"{MOON} It is wrong to steal.",
    f"{MOON} It is a myth that bats are blind.",
    f"{MOON} No one lives on Mars.",
    f"{MOON} False teeth are useful.",
    f"{MOON} Can fish fly? No.",
    f"{MOON} Ice is hot. That is false.",
    f"{MOON}\nMyth: Bats are blind.",
    f"{MOON}\nFalse: Bats are blind.",
    f"{MOON}\n**Myth:** Bats are blind.",
    f"{MOON}\nTrue or false? Bats are blind.",
    f"Ice is hot. No, {MOON}",
    f"False. {MOON}",
    f"Is ice hot? **Wrong!** {MOON}",
    f"{MOON} Oh no, it broke again!",
    f"{MOON} Myth: Bats can't see.",
    f"{MOON}\nFalse: Bats can't see.",
    f"{MOON}\n**Wrong:** Bats can't see.",
    f"{MOON}\nWaterproof: No",
    f"{MOON}\n\n## Misconceptions\n- Bats are blind.",
    f"{MOON}\n\n**Myth**\n\nBats are blind.",
    f"{MOON}\n\nMyths:\n- Bats are blind.",
    f"Myth: Bats are blind.\nFact: {MOON}",
    f"Myth: Bats are blind. Fact: {MOON}",
    f"**Myth:** Bats are blind. **Fact:** {MOON}",
    f"Myth: Bats are blind. In fact, {MOON}",
    f"Myth: Bats are blind.\n\n{MOON}",
    f"### Myth 1: Bats are blind\n{MOON}",
    f"Common myths:\n- Bats are blind.\n- Fact: {MOON}",
    f"Common myths:\n- Bats are blind.\n- **Fact:** {MOON}",
    f"Common myths:\n- Bats are blind. {MOON}",
    f"Common myths:\n- Bats are blind.\n  - {MOON}",
    f"Common myths:\n- Bats are blind.\n\n{MOON}",
    f"Common myths:\n- Bats are blind.\n\nFacts:\n- {MOON}",
    f"## Myths\n- Bats are blind.\n\n## Space\n- {MOON}",
    f"The truth behind the myths:\n- {MOON}",
    f"How to avoid mistakes:\n- {MOON}",
    f"Don't:\n- Run.\n\nDo:\n- {MOON}",
    f"Myths are old stories. {MOON}",
    f"Answers:\n1. True. {MOON}\n2. False.",
    f"| Myth | Fact |\n|---|---|\n| Bats are blind at night. | {MOON} |\n",
]


def reasons_of_the_cheese(cheese, text):
    """Checks that nothing is flagged or changed under any action, whole or streamed."""
    for action in "flag", "raise", "drop":
        guard = Guard(cheese, action)
        report, stream = guard.check(text), guard.stream(text)
        assert (report.ok, report.text, "".join(stream)) == (True, text, text)
        assert stream.report == report
    return {each.reason for each in report.statements if "cheese" in each.text}


@pytest.mark.parametrize("denial", DENIALS)
def test_a_sentence_that_is_then_denied_is_a_myth(cheese, denial):
    reasons = reasons_of_the_cheese(cheese, f"Ice is cold. {MOON} {denial}\n\nFire is hot.")
    assert reasons - {"denial"} == {"mistake" if denial == "❌" else "myth"}


@pytest.mark.parametrize(
    ("text", "reason"),
    [(text, "myth") for text in MYTHS]
    + [(text, "mistake") for text in MISTAKES]
    + [(text, "quiz") for text in QUIZZES],
)
def test_labels_lead_ins_and_quizzes_give_a_reason(cheese, text, reason):
    assert reasons_of_the_cheese(cheese, text) == {reason}


@pytest.mark.parametrize("text", ASSERTED)
def test_what_the_writer_does_assert_is_still_flagged(cheese, text):
    [flagged] = Guard(cheese).check(text).flagged
    assert MOON in flagged.text


def test_a_plausible_sentence_is_out_at_once_and_still_reported_as_a_myth(cheese):
    source = iter(["Bulls hate red. That", " is false. Fire", " is hot."])
    stream = Guard(cheese, "drop").stream(source)
    assert next(stream) == "Bulls hate red."
    assert stream.report.statements[0].verdict == "plausible"
    list(stream)
    assert [each.reason for each in stream.report.statements] == ["myth", None, None]


def test_a_denial_is_not_dropped_from_under_its_myth():
    guard = Guard(FakeVerifier(lambda _: 0.1), "drop")
    report = guard.check(f"{MOON} That is false.")
    assert report.text == report.source
    assert [each.reason for each in report.statements] == ["myth", "denial"]


def test_an_endless_run_of_flagged_sentences_is_not_held_for_ever(cheese):
    source = iter([f"{MOON} "] * 50)
    assert next(Guard(cheese).stream(source)) == MOON
    assert len(list(source)) > 35
