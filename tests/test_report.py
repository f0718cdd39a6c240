import json
from pathlib import Path

import pytest
from pydantic import ValidationError
from rich.console import Console

from veraguard import Guard, Report, Verifier
from veraguard.pipeline.render import summary
from veraguard.verifiers.claims import Assessment

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.mark.parametrize("action", ["flag", "drop"])
def test_a_stored_report_of_format_1_opens_whole(action):
    stored = (STORED / f"report-{action}.json").read_bytes()
    old, report = json.loads(stored), Report.model_validate_json(stored)
    new = report.model_dump()
    assert new["format_version"] == 2
    assert all(new[key] == old[key] for key in ("source", "text", "action", "threshold", "ok"))
    for was, now in zip(old["statements"], new["statements"], strict=True):
        assert was.items() <= now.items()
    assert Report.model_validate_json(report.model_dump_json()) == report
    assert any(each.dropped for each in report.statements) == (action == "drop")


def test_format_1_says_what_its_own_release_dropped():
    report = Report.model_validate_json((STORED / "report-drop.json").read_bytes())
    assert [(each.text, each.dropped_because) for each in report.statements[1:]] == [
        ("Hats are cheese.", "implausible"),
        ("They melt.", None),
        ("Why?", None),
        ("**Tip:**", "introduces_dropped"),
        ("Rocks are cheese.", "implausible"),
        ("**Tip:**", None),
        ("Snow is cheese.", "implausible"),
        ("Fire is hot.", None),
        ("**Tip:**", "introduces_dropped"),
        ("Glass is cheese.", "implausible"),
    ]


def test_a_report_from_a_later_release_is_refused(cheese):
    fields = Guard(cheese).check("Ice is cold.").model_dump()
    with pytest.raises(ValidationError, match="upgrade veraguard"):
        Report.model_validate(fields | {"format_version": 3})


def test_the_json_says_what_was_flagged_and_how_much_was_checked(cheese):
    fields = json.loads(Guard(cheese).check("Hats are cheese. Why?").model_dump_json())
    assert (fields["ok"], fields["checked"], fields["unchecked"]) == (False, 1, 1)
    assert [each["text"] for each in fields["flagged"]] == ["Hats are cheese."]
    assert [each["decided_by"] for each in fields["statements"]] == ["fake", None]


def test_the_views_show_the_counts_and_why_a_true_sentence_went(cheese):
    report = Guard(cheese, "drop").check("Hats are cheese. They melt. Why?")
    for view in report._repr_html_(), report.__rich__().plain:
        assert "2 of 3 checked: 1 implausible, 1 plausible, 1 unchecked; 2 dropped" in view
        assert "[0.98; leans on a dropped sentence]" in view


def test_a_judge_is_named_and_its_explanation_stays_text():
    class Judge:
        def assess(self, claims):
            return [Assessment(0.1, explanation="<b>No\x1b[2J", decided_by="big") for _ in claims]

    report = Guard(Verifier(Judge, "small", calibrated=False)).check("Hats are rocks.")
    assert (report.flagged[0].decided_by, report.calibrated) == ("big", False)
    assert r"&lt;b&gt;No\x1b[2J" in report._repr_html_()
    assert summary(report).endswith("not calibrated")


def test_a_terminal_shows_scores_and_obeys_nothing_in_the_text(cheese):
    console = Console(force_terminal=True, color_system="standard", width=200)
    with console.capture() as shown:
        console.print(Guard(cheese).check("Hats are cheese. [blink]Snow\x1b[2J is white."))
    assert "\x1b[1;31mHats are cheese." in shown.get()
    assert "[✗ 0.02]" in shown.get()
    assert r"[blink]Snow\x1b[2J is white." in shown.get()


def test_a_notebook_shows_markup_as_text(cheese):
    page = Guard(cheese).check("Hats are cheese. <img src=x onerror=alert(1)>")._repr_html_()
    assert ">Hats are cheese.</span>" in page
    assert "&lt;img" in page
    assert "<img" not in page
