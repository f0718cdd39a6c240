import asyncio
import pickle
import random
import threading

import pytest

from veraguard import Guard, ImplausibleError, InputError, ModelError, Report, arguments
from veraguard.testing import FakeVerifier

MIXED = "Snow is white. Stones are cheese. Is it raining? Soup is wet."


@pytest.fixture
def dropping(cheese):
    return Guard(cheese, action="drop")


def test_flag_leaves_the_text_and_gives_a_verdict_for_each_statement(cheese):
    report = Guard(cheese).check(MIXED)
    assert report.text == report.source == MIXED
    assert [(each.verdict, each.score, each.reason) for each in report.statements] == [
        ("plausible", 0.98, None),
        ("implausible", 0.02, None),
        ("unchecked", None, "question"),
        ("plausible", 0.98, None),
    ]
    assert [MIXED[each.start : each.end] for each in report.flagged] == ["Stones are cheese."]
    assert not report.ok


def test_drop_removes_only_what_was_flagged(dropping):
    assert dropping.check(MIXED).text == "Snow is white. Is it raining? Soup is wet."


def test_raise_carries_the_whole_report_and_survives_pickling(cheese):
    with pytest.raises(ImplausibleError, match=r"0\.02.*Stones are cheese") as caught:
        Guard(cheese, action="raise").check(MIXED)
    assert len(caught.value.report.statements) == 4
    assert pickle.loads(pickle.dumps(caught.value)).report == caught.value.report


def test_a_score_equal_to_the_threshold_is_plausible():
    verifier = FakeVerifier(lambda _: 0.3)
    assert Guard(verifier, threshold=0.3).check("Snow is white.").ok
    assert not Guard(verifier, threshold=0.31).check("Snow is white.").ok


def test_check_many_equals_checking_each_and_asks_once_about_a_repeat(dropping, received):
    texts = [MIXED, "", "Snow is white.", "```\ncheese\n```"]
    reports = dropping.check_many(iter(texts))
    assert received.count("Snow is white.") == 1
    assert reports == [dropping.check(text) for text in texts]


@pytest.mark.parametrize("text", ["", " \n"])
def test_nothing_to_check_differs_from_everything_dropped(dropping, received, text):
    report = dropping.check(text)
    assert (report.text, report.statements, report.ok, received) == (text, [], True, [])
    assert not dropping.check("Stones are cheese.").ok


def test_the_last_sentence_of_a_long_text_is_checked(dropping):
    assert dropping.check("Snow is white. " * 2_000 + "Stones are cheese.").text == (
        "Snow is white. " * 2_000
    ).rstrip(" ")


@pytest.mark.parametrize("score", [float("nan"), 1.5, -0.1])
def test_a_score_that_is_no_probability_is_an_error(score):
    with pytest.raises(ModelError, match="precision"):
        Guard(FakeVerifier(lambda _: score)).check("Snow is white.")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": 1.5}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
        ({"threshold": "0.5"}, "threshold"),
        ({"threshold": True}, "threshold"),
        ({"action": "delete"}, "action"),
        ({"scope": "no"}, "scope"),
        ({"verifier": "builtin"}, "Verifier.load"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        Guard(**options)


@pytest.mark.parametrize("value", [None, b"Snow is white.", 3, ["Snow is white."]])
def test_a_value_that_is_not_text_is_a_type_error(dropping, value):
    with pytest.raises(TypeError, match=f"must be a string, not {type(value).__name__}"):
        dropping.check(value)
    with pytest.raises(TypeError, match="must be a string"):
        list(dropping.stream(["Snow ", value]))


def test_one_string_is_not_taken_for_many(dropping):
    with pytest.raises(TypeError, match="list of strings"):
        dropping.check_many("Snow is white.")


def test_a_lone_surrogate_is_refused(dropping):
    with pytest.raises(InputError, match="surrogate at index 5"):
        dropping.check("Snow \ud83d is white.")


def test_text_over_the_limit_is_refused_whole_or_streamed(dropping, received, monkeypatch):
    with pytest.raises(InputError, match="10,000,000 characters"):
        dropping.check("a" * (arguments.MAX_CHARACTERS + 1))
    assert received == []
    monkeypatch.setattr(arguments, "MAX_CHARACTERS", 100)
    with pytest.raises(InputError, match="limit"):
        list(dropping.stream(["Snow is white. "] * 10))


def test_an_async_check_leaves_the_loop_free():
    answered = threading.Event()
    guard = Guard(FakeVerifier(lambda _: 0.9 if answered.wait(30) else 0.0))

    async def main():
        checking = asyncio.create_task(guard.acheck("Snow is white."))
        await asyncio.sleep(0)
        answered.set()
        return await checking, guard.check("Snow is white.")

    assert [report.ok for report in asyncio.run(main())] == [True, True]


PARTS = [
    *["Snow is white.", "Stones are cheese.", "**Rain is cheese.**", "Why not?", "It is 2.5 m."],
    *['"Bees sting. Bees are cheese."', "`cheese`", "```\ncheese.\n```", "<think>cheese</think>"],
    *[" ", " ", "\n", "\r\n", "\n\n", "\n- ", "\n1. ", "\n> ", "\n## ", "| a | b |", "🧊", "冰。"],
]


@pytest.mark.parametrize("seed", range(60))
def test_any_text_is_lossless_and_independent_of_its_chunks(cheese, seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(PARTS, k=25))
    assert Guard(cheese).check(text).text == text
    guard = Guard(cheese, action="drop")
    whole = guard.check(text)
    assert all(text[each.start : each.end] == each.text for each in whole.statements)
    cuts = sorted(rng.choices(range(len(text)), k=rng.randrange(40)))
    stream = guard.stream(text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
    assert "".join(stream) == whole.text
    assert stream.report == whole == Report.model_validate_json(whole.model_dump_json())
