import json

import pytest
from pydantic import ValidationError
from rich.console import Console

from veraguard import Guard, Report

FORMAT_1 = """{
    "format_version": 1, "source": "Hats are cheese. Why?", "text": "Why?", "action": "drop",
    "threshold": 0.5, "statements": [
        {"text": "Hats are cheese.", "start": 0, "end": 16, "score": 0.02,
         "verdict": "implausible", "reason": null},
        {"text": "Why?", "start": 17, "end": 21, "score": null,
         "verdict": "unchecked", "reason": "question"}]}"""


def test_a_stored_report_of_format_1_opens(cheese):
    stored = Report.model_validate_json(FORMAT_1)
    assert stored == Guard(cheese, action="drop").check("Hats are cheese. Why?")


def test_a_report_from_a_later_release_is_refused():
    with pytest.raises(ValidationError, match="upgrade veraguard"):
        Report.model_validate(json.loads(FORMAT_1) | {"format_version": 2})


def test_the_json_says_what_was_flagged():
    fields = json.loads(Report.model_validate_json(FORMAT_1).model_dump_json())
    assert fields["ok"] is False
    assert [each["text"] for each in fields["flagged"]] == ["Hats are cheese."]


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
