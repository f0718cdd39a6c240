import json

import pytest

from veraguard.errors import InputError
from veraguard.trainer.data import Group, read_groups, read_manifest, write_groups


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_groups(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "groups", [[], [Group(("Ça va.",), ("B\u2028b.", "C."), "set", "If."), Group((), ("D.",))]]
)
def test_written_groups_come_back(tmp_path, groups):
    write_groups(tmp_path / "set" / "train.jsonl", groups)
    assert read_groups(tmp_path / "set" / "train.jsonl") == groups


def test_upstream_json(read):
    items = [{"golds": ["A."], "distractors": ["B."]}, {"golds": [], "distractors": ["C."]}]
    assert read("vera.json", json.dumps(items, indent=1)) == [
        Group(("A.",), ("B.",), "vera"),
        Group((), ("C.",), "vera"),
    ]


def test_labelled_rows_join_by_group_and_context(read):
    table = (
        "Statement;LABEL;group;context\n"
        "B.;no;1;\nX.;1,0;;\nA.;TRUE;1;\nC.;0;1;On the Moon.\nD.;yes;1;\n"
    )
    assert read("mine.csv", table) == [
        Group(("A.",), ("B.",), "mine"),
        Group(("D.",), (), "mine"),
        Group(("X.",), (), "mine"),
        Group((), ("C.",), "mine", "On the Moon."),
    ]


def test_json_lines_with_labels(read):
    lines = '{"statement": "A.", "label": true, "group": 0}\n'
    lines += '{"statement": "B.", "label": 0, "group": 0}'
    assert read("mine.jsonl", lines) == [Group(("A.",), ("B.",), "mine")]


def test_no_break_spaces_and_spreadsheet_numbers(read):
    assert read("a.csv", "statement,label\nIce\xa0melts.,1.00E+00") == [
        Group(("Ice melts.",), (), "a")
    ]


def test_pairs_may_lack_either_side(read):
    assert read("pairs.tsv", "topic\ttrue\tfalse\nx\tA.\tB.\nx\t\tC.\nx\tD.\n") == [
        Group(("A.",), ("B.",), "pairs"),
        Group((), ("C.",), "pairs"),
        Group(("D.",), (), "pairs"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "statement,label\nA.,1\nB.,maybe\n,1\n", "line 3: the label 'maybe'.*line 4"),
        ("a.csv", "statement,label\nA, b.,1\n", "line 2: 3 cells"),
        ("a.json", '[\n{"golds": ["A"], "distractors": []},\n\n3]', "line 4: not a JSON object"),
        ("a.json", '[\n{"golds": ["A", "B"], "distractors": []}]', "line 2: .*at most one gold"),
        ("a.jsonl", '{"golds": "A", "distractors": []}', "line 1: golds must be a JSON list"),
        ("a.jsonl", '{"format_version": 2, "golds": ["A"], "distractors": []}', "upgrade"),
    ],
)
def test_bad_rows_are_reported_with_their_lines(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_missing_or_newer_manifest_is_refused(tmp_path):
    with pytest.raises(InputError, match="veraguard data"):
        read_manifest(tmp_path)
    (tmp_path / "manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format 2; upgrade"):
        read_manifest(tmp_path)
