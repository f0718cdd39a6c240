import json
import random
import re

import pytest

from benchmarks.text_fidelity import assemble, is_lossless, random_chunks, split_stream
from tests.text.helpers import check, cleaned, scored
from tests.text.test_properties import NOISE
from veraguard.text import Splitter, split

BAD, GOOD = "Rocks are cheese.", "Ice is cold."
FRAMES = [
    "{}",
    "```json\n{}\n```\n",
    "Ice is cold.\n\n```\n{}\n```",
    "Here you go: {}",
    "Here it is:\n{}\nFire is hot.",
    "<think>No.</think>{}",
]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"answer": f"{GOOD} {BAD}", "confidence": 0.9}, {"answer": GOOD, "confidence": 0.9}),
        ({"a": BAD, "b": f"{BAD} {GOOD}"}, {"a": "", "b": GOOD}),
        ([BAD, GOOD, BAD, BAD, GOOD, BAD], [GOOD, GOOD]),
        ({"a": [BAD, BAD], "b": [BAD, BAD, 1, BAD, "x"]}, {"a": [], "b": [1, "x"]}),
        ([[BAD], {"a": [{"b": BAD}, BAD]}, " ", ""], [[], {"a": [{"b": ""}]}, " ", ""]),
        ([BAD, " ", BAD, GOOD], [" ", GOOD]),
        (
            {"a": f'A "café" is 🧊.\n{BAD}\n\nUse \\ or }}.'},
            {"a": 'A "café" is 🧊.\n\nUse \\ or }.'},
        ),
        ({"a": f'"{BAD} {GOOD}" "{GOOD} {BAD}"'}, {"a": f'"{GOOD}" "{GOOD}"'}),
        ({"a": f"- {BAD}\n  - {GOOD}\n  - {GOOD}\n"}, {"a": f"- {GOOD}\n- {GOOD}\n"}),
        ({"a": f"{BAD} # is a sign."}, {"a": "\\# is a sign."}),
        ({"a": "Cows lay cheese", "b": "All about cheese"}, {"a": "", "b": "All about cheese"}),
        ({"name": "Tom", "bio": BAD}, {"name": "Tom", "bio": ""}),
        ({"topic": "x", "arguments": [BAD, GOOD]}, {"topic": "x", "arguments": [GOOD]}),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_drop_leaves_valid_json(value, expected, indent):
    before, after = json.dumps(value, indent=indent), json.dumps(expected, indent=indent)
    for frame in FRAMES:
        text = frame.format(before)
        assert is_lossless(text, text)
        # An emptied array keeps the line break before its closing bracket.
        assert re.sub(r"\[\s+\]", "[]", cleaned(text)) == frame.format(after)


@pytest.mark.parametrize(
    "value",
    [
        {BAD: 1, "kind": "cheese", "food": "blue cheese", "link": "https://a.example/cheese.html"},
        {"id": BAD, "user_id": BAD, "imageUrl": BAD, "code": BAD},
        {"name": "search", "arguments": {"query": BAD, "more": [BAD]}},
        {"arguments": {"query": BAD}, "name": "search"},
        {"name": "search", "arguments": json.dumps({"query": BAD})},
        [{"type": "function", "function": {"name": "search", "parameters": {"query": BAD}}}],
        {"type": "tool_use", "name": "search", "input": {"query": BAD}},
        {"action": "search", "action_input": BAD},
        {"tool_calls": [{"query": BAD}]},
    ],
)
def test_keys_ids_short_values_and_tool_calls_are_never_scored(value):
    assert scored(json.dumps(value)) == scored(f"```json\n{json.dumps(value, indent=1)}\n```") == []


@pytest.mark.parametrize("seed", range(3))
def test_any_drops_from_any_strings_leave_valid_json(seed):
    rng = random.Random(seed)
    for _ in range(100):
        a, b, c = ("".join(rng.choices(NOISE, k=rng.randint(0, 15))) for _ in range(3))
        text = json.dumps({"a": a, "b": [b, c, 1, a], "c": [c]}, ensure_ascii=rng.random() < 0.5)
        assert is_lossless(text, random_chunks(text, rng)), text
        segments, tail = split_stream([text])
        verdicts = [not each.layout.field or rng.random() < 0.5 for each in segments]
        value = json.loads(assemble(segments, tail, verdicts))
        assert list(value) == ["a", "b", "c"], text
        assert 1 in value["b"], text


def test_a_sentence_has_its_span_in_the_source_and_its_key():
    segments = split('{"id": 1, "facts": ["A caf\\u00e9 is \\"hot\\".\\nIce is cold."]}')
    assert [(s.text, s.plain, s.layout.about) for s in segments if s.reason is None] == [
        ('A caf\\u00e9 is \\"hot\\".', 'A café is "hot".', "facts"),
        (GOOD, GOOD, "facts"),
    ]


def test_a_sentence_is_released_before_its_string_ends():
    assert Splitter().feed('{"answer": "Ice is cold. F')[-1].text == GOOD


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": "GOOD BAD', '{"a": "GOOD'),
        ('{"a": "GOOD\n\nBAD"}', '{"a": "GOOD"}'),
        ('{"a": "Say "hi" now. BAD"}', '{"a": "Say "hi" now."}'),
        ('{"a": 1,\n\n"b": "BAD"} BAD', '{"a": 1,\n\n"b": ""}'),
        ('{"a": 1\n\nBAD GOOD', '{"a": 1\n\nGOOD'),
        ('```json\n{"a": "BAD\n```\nBAD GOOD', '```json\n{"a": "\n```\nGOOD'),
        (
            '```jsonl\n{"a": "BAD"}\n{"a": "GOOD BAD"}\n```',
            '```jsonl\n{"a": ""}\n{"a": "GOOD"}\n```',
        ),
        ('The result is {"a": "GOOD BAD"}', 'The result is {"a": "GOOD"}'),
        ('GOOD The pair {"a": 1} is cheese.', "GOOD"),
        ('GOOD\n\n["Rain"](rain.html) is cheese.', "GOOD"),
        ('```python\n{"a": "BAD"}\n```', '```python\n{"a": "BAD"}\n```'),
    ],
)
def test_what_is_almost_json(text, expected):
    check(*(each.replace("BAD", BAD).replace("GOOD", GOOD) for each in (text, expected)))
