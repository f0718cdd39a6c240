"""A list that a chain returns is one piece of data."""

import json

import pytest
from langchain_core.output_parsers import CommaSeparatedListOutputParser, JsonOutputParser

from tests.integrations.langchain_models import saying
from veraguard import Guard
from veraguard.integrations.langchain import GuardParser, ask_again

KEPT, WRONG = "Ice is cold.", "Rocks are cheese."


def test_asking_again_reads_a_list_as_data(cheese):
    chain, reports = saying(json.dumps([WRONG, KEPT, 3])) | JsonOutputParser(), []
    careful = ask_again(chain, Guard(cheese, "drop"), on_report=reports.append)
    assert careful.invoke("Facts?") == [KEPT, 3]
    assert [[flag.path for flag in report.flagged] for report in reports] == [[(0,)]]


def test_the_parsers_report_covers_a_whole_tuple(cheese):
    report = GuardParser(Guard(cheese), output="report").invoke((KEPT, WRONG))
    assert [flag.path for flag in report.flagged] == [(1,)]


@pytest.mark.parametrize("items", [["apple", "apple pie", "pear"], ["yes", "yes"], ["pear"]])
def test_a_streamed_list_keeps_every_item(cheese, items):
    for parser, text in (
        (CommaSeparatedListOutputParser(), ", ".join(items)),
        (JsonOutputParser(), json.dumps(items)),
    ):
        assert list((saying(*text) | parser | GuardParser(Guard(cheese))).stream("?")) == [items]
