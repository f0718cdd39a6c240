import pytest

from veraguard import Guard, InputError, Verifier
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Assessment

FIRST = {"Ice is cold.": 0.999, "Owls swim.": 0.6, "Moths fly.": 0.4, "Rocks sing.": 0.001}
TEXT = " ".join(FIRST)


class Judge:
    def __init__(self, answer):
        self.answer, self.claims = answer, []

    def assess(self, claims):
        self.claims += claims
        return [self.answer(claim.text) for claim in claims]

    def guard(self, **settings):
        second = Verifier(lambda: self, "judge")
        return Guard(FakeVerifier(FIRST.get), second_opinion=second, **settings)


def test_only_doubtful_sentences_go_on_with_the_question_and_the_text_before_them():
    judge = Judge(lambda text: Assessment(0.1 if "Owls" in text else 0.9, explanation="Because."))
    guard = judge.guard(action="drop")
    report = guard.check(TEXT, "Any facts?")
    assert dict(judge.claims) == {
        "Owls swim.": "Any facts? Ice is cold.",
        "Moths fly.": "Any facts? Ice is cold. Owls swim.",
    }
    assert report.text == "Ice is cold. Moths fly."
    assert [s.decided_by for s in report.statements] == ["fake", "judge", "judge", "fake"]
    assert [s.explanation for s in report.flagged] == ["Because.", None]
    stream = guard.stream(iter(TEXT), "Any facts?")
    assert ("".join(stream), stream.report) == (report.text, report)


def test_a_judge_with_no_answer_neither_clears_a_flag_nor_vouches_for_a_doubt():
    report = Judge(lambda _: Assessment(reason="too_long")).guard().check(TEXT)
    verdicts = [s.verdict for s in report.statements]
    assert verdicts == ["plausible", "unchecked", "implausible", "implausible"]


@pytest.mark.parametrize(("threshold", "sent"), [(0.9985, "Ice is cold."), (0.0015, "Rocks sing.")])
def test_a_score_next_to_any_threshold_is_doubtful(threshold, sent):
    judge = Judge(lambda _: Assessment(1.0))
    judge.guard(threshold=threshold).check(TEXT)
    assert sent in dict(judge.claims)


def test_a_second_opinion_must_be_a_verifier(cheese):
    with pytest.raises(InputError, match="must be a Verifier"):
        Guard(cheese, second_opinion="gpt")
