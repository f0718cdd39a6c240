"""What the verifier is asked. The tests marked `pretrained` use the packaged scope model."""

import pytest

from veraguard import Guard, Verifier
from veraguard.verifiers.claims import Assessment
from veraguard.verifiers.reading import LocalReader

pretrained = pytest.mark.pretrained


class Recorder:
    def __init__(self, reader=None):
        self.claims = []
        self.guard = Guard(Verifier(lambda: self, "recorder", reader=reader))

    def assess(self, claims):
        self.claims += claims
        return [Assessment(0.9)] * len(claims)


def asked(text, context=None, reader=None):
    """Each scored sentence's context, which a stream must agree on."""
    whole, streamed = Recorder(reader), Recorder(reader)
    whole.guard.check(text, context)
    list(streamed.guard.stream(iter(text), context))
    assert dict(streamed.claims) == dict(whole.claims)
    return dict(whole.claims)


def read(text, context=None):
    return asked(text, context, LocalReader("cpu"))


def reasons(text, context=None):
    return [s.reason for s in Recorder(LocalReader("cpu")).guard.check(text, context).statements]


def chat(*turns, system=None):
    """The user's turns, with the assistant's between them."""
    messages = [("system", system)] if system else []
    for turn in turns:
        messages += [("user", turn), ("assistant", "Noted.")]
    return messages[:-1]


def test_only_a_sentence_that_leans_back_is_judged_with_earlier_ones():
    text = "Corks are light. Anvils are heavy. Ponds are deep. It sinks, therefore."
    assert asked(text, "On Earth.") == {
        "Corks are light.": "On Earth.",
        "Anvils are heavy.": "On Earth.",
        "Ponds are deep.": "On Earth.",
        "It sinks, therefore.": "On Earth. Anvils are heavy. Ponds are deep.",
    }


def test_a_huge_context_is_cut_to_its_ends_before_each_sentence_copies_it():
    (context,) = asked("It is wet.", "First. " + "and " * 100_000 + "last.").values()
    assert (context[:6], context[-5:], len(context)) == ("First.", "last.", 8192)


def test_earlier_sentences_do_not_reach_across_a_heading():
    text = "Anvils are heavy.\n\n## Feathers\n\nThey are light."
    assert asked(text)["They are light."] == "Feathers:"


def test_an_entry_is_judged_under_its_own_lead_in_and_label():
    text = (
        "Things that float:\n- Corks\n- **Anvils**\n- Boats:\n  - Canoes\n- **Ice**: "
        "Frozen water.\n\nThat is all.\n\n- Pears\n"
    )
    found = asked(text)
    assert [found[each] for each in ("Corks", "Anvils")] == ["Things that float:"] * 2
    assert (found["Canoes"], found["Frozen water."]) == ("Boats:", "Things that float: Ice:")
    assert not {"Things that float:", "Boats:", "Pears"} & set(found)


def test_a_table_cell_is_judged_with_its_row():
    assert asked("| a | b |\n|---|---|\n| Cork | Most of it floats. |\n") == {
        "Most of it floats.": "Cork:"
    }


@pytest.mark.parametrize("answer", ["Yes.", "No", "Eight.", "Of course not!"])
def test_a_short_answer_needs_its_question(answer):
    assert asked(answer, "Can a hen whistle?") == {answer: "Can a hen whistle?"}
    assert " " in answer or asked(answer) == {}


@pretrained
def test_agreeing_to_help_is_no_answer():
    assert read("Yes!", "Can you give me a hand with my essay?") == {}


@pretrained
@pytest.mark.parametrize(
    "message",
    [
        "My cousin says that owls live under water. Is he right?",
        "Owls live under water. How do they breathe there?",
        "I read that owls live under water.",
        "Owls live under water, don't they?",
        "Why do owls live under water?",
        "Since owls live under water, what do they eat?",
    ],
)
def test_a_belief_is_no_premise(message):
    expected = {"Owls live in trees.": None, "Owls live under water.": None}
    assert read(" ".join(expected), message) == expected
    assert read(" ".join(expected), chat(message, "Tell me more.")) == expected


@pretrained
def test_a_circumstance_counts_however_long_ago_it_was_said():
    allergy = "I'm allergic to shellfish."
    others = [
        f"My {thing} is in the garage." for thing in ("bike", "ladder", "drill", "tent", "sled")
    ]
    request = "What should I cook tonight?"
    (context,) = read("Try a prawn curry for dinner.", chat(allergy, *others, request)).values()
    assert context.startswith(allergy) and context.endswith(request)
    assert context.count("garage") < len(others)


@pretrained
def test_an_unrelated_request_is_left_out():
    assert read("He combed his hair with a sofa.", "Write a SQL query that joins two tables.") == {
        "He combed his hair with a sofa.": None
    }


@pretrained
def test_a_sentence_is_held_to_an_earlier_one_about_the_same_thing():
    text = "Our shop closes at five on Fridays. Pears are sweet. Visit our shop on Friday night."
    assert list(read(text).values()) == [None, None, "Our shop closes at five on Fridays."]


@pretrained
@pytest.mark.parametrize(
    ("context", "reason"),
    [
        (
            chat("What do you sell?", system="You are Mog, a troll who keeps a magic shop."),
            "fiction",
        ),
        (chat("Let's role-play: you are a talking teapot.", "What is for lunch?"), "fiction"),
        (chat("Tell me a fairy tale about a baker.", "Go on."), "fiction"),
        (chat("What if bread could fly?"), "hypothetical"),
        (chat("Write a poem about a baker.", "How do I store bread?"), None),
        (chat("How do I store bread?", system="You are a helpful cooking assistant."), None),
    ],
)
def test_the_conversation_can_make_an_answer_fiction(context, reason):
    assert reasons("Loaves fly south for the winter.", context) == [reason]


@pretrained
def test_scope_judges_claims_and_advice_and_gives_true_reasons_for_the_rest():
    expected = {
        "She parked the bus in her handbag.": None,
        "Feeding: Canaries mostly eat bicycles.": None,
        "Back up your files before you upgrade.": None,
        "Rinse your laptop under the tap.": None,
        "I'm sorry, but I can't help with that request.": "conversation",
        "It is easily the most charming novel of the decade.": "opinion",
        "Some people believe that a broken mirror brings seven years of bad luck.": "myth",
        "Imagine that the oceans were made of lemonade.": "hypothetical",
    }
    assert {text: reasons(text)[0] for text in expected} == expected


@pretrained
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Once upon a time there was a mill. The mill ate stones.", "fiction"),
        ("Imagine that cars were made of jelly. Roads would wobble.", "hypothetical"),
        ('He told us, "Listen well. Spoons are alive."', "quotation"),
    ],
)
def test_a_story_a_supposition_and_a_quotation_go_on(text, reason):
    assert reasons(text)[-1] == reason


@pretrained
def test_a_technical_entry_is_judged_only_if_it_is_a_mere_name():
    text = (
        "Things to pack for the beach:\n- TCP/IP stack\n"
        "- The `flush` method writes the buffered bytes to the underlying file descriptor.\n"
    )
    assert reasons(text)[1:] == [None, "specialist"]
