import json

import pytest

from veraguard import Guard

VALUES = [
    {"a": "Rocks are cheese. Ice is cold."},
    ["Rocks are cheese.", "Ice is cold."],
    [{"a": 'A "}" is cheese. So is \\.', "b": [1, {"c": "Hats are cheese. " * 80}]}] * 3,
]


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("indent", [None, 4])
@pytest.mark.parametrize("before", ["", "Here it is:\n", "Snow is white.\r\n\r\n"])
def test_json_is_kept_whole_and_the_prose_after_it_is_checked(cheese, value, indent, before):
    kept = before + json.dumps(value, indent=indent)
    text, guard = kept + "\nRain is cheese.", Guard(cheese, action="drop")
    stream = guard.stream(iter(text))
    assert "".join(stream) == kept
    assert stream.report == guard.check(text)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_unclosed_json_hides_nothing_past_a_blank_line(cheese, line_end):
    text = '{"a": "Hats are cheese.' + line_end * 2 + "Rain is cheese."
    assert [each.text for each in Guard(cheese).check(text).flagged] == ["Rain is cheese."]


def test_a_link_with_a_quoted_title_is_prose(cheese):
    assert not Guard(cheese).check('["Rain"](rain.html) is cheese.').ok
