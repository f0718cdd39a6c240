import csv
import io
import random
import tracemalloc

import pytest

from veraguard import tables
from veraguard.errors import InputError
from veraguard.tables import BadRow, Row, Table

CLEAN = [{"id": "1", "text": "Ice is cold, mostly."}, {"id": "2", "text": "Café owners sleep."}]


@pytest.fixture
def read(tmp_path):
    def read(content, required=("text",), name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Table(path, required))

    return read


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Ice is cold, mostly."\n2,Café owners sleep.\n',
        "id;text\r\n1;Ice is cold, mostly.\r\n2;Café owners sleep.",
        "\ufeffid\ttext\r1\tIce is cold, mostly.\r2\tCafé owners sleep.\r",
        " id | text \n1|Ice is cold, mostly.\n2|Café owners sleep.\n",
        "```csv\nid;text\n1;Ice is cold, mostly.\n2;Café owners sleep.\n```\n",
        "sep=^\nid^text\n1^Ice is cold, mostly.\n2^Café owners sleep.\n",
        "Our text, May;;\n\nid;text;\n;;\n1;Ice is cold, mostly.;\n \n2;Café owners sleep.;\n",
        'id, text\n1, "Ice is cold, mostly." \n2, Café owners sleep.\n',
        "id;text\n1;Ice is cold, mostly.\nid;text\n2;Café owners sleep.\n",
        '{"id": "1", "text": "Ice is cold, mostly."}\n\n{"id": "2", "text": "Café owners sleep."}',
    ],
)
def test_files_as_people_save_them_read_alike(read, content):
    assert [row.values for row in read(content)] == CLEAN


def test_columns_keep_their_spelling_and_are_found_in_any_case(read):
    (row,) = read(",Note,TEXT,note\n0,a,b,c\n")
    assert list(row.values) == ["column 1", "Note", "TEXT", "note (4)"]
    assert (row["text"], row.get("missing")) == ("b", None)


def test_line_numbers_count_titles_gaps_and_quoted_line_breaks(read):
    rows = read('Title\n\nid,text\n1,"one\ntwo"\n\n2,three\n')
    assert [(row.line, row["text"]) for row in rows] == [(4, "one\ntwo"), (7, "three")]


def test_commas_belong_to_the_text_of_a_one_column_file(read):
    assert [row["text"] for row in read('text\nYes, it is.\n"No, not."\n')] == [
        "Yes, it is.",
        "No, not.",
    ]


def test_quotes_typed_inside_an_unquoted_cell_are_kept(read):
    (row,) = read('text\tid\n"Cold" is a word.\t1\n')
    assert row.values == {"text": '"Cold" is a word.', "id": "1"}


@pytest.mark.parametrize(
    ("bad", "problem"),
    [(b"1,a,b", "3 cells under 2"), (b'1,"open', "never closed"), (b"1,caf\xe9", "not UTF-8")],
)
def test_a_bad_row_is_a_value_and_costs_no_other_row(read, bad, problem):
    first, *rest = read(b"id,text\n" + bad + b'\n2,fine\n3,"fine, too"\n')
    assert isinstance(first, BadRow)
    assert (first.line, first.text) == (2, bad.decode(errors="replace"))
    assert problem in first.problem
    assert [(row.line, row["id"]) for row in rest] == [(3, "2"), (4, "3")]


def test_bad_json_lines_are_values(read):
    rows = read('{"text": 1}\n{oops\n[1]\n{"other": 1}\n', name="rows.jsonl")
    assert rows[0] == Row(1, {"text": 1})
    assert [(type(row), row.line) for row in rows[1:]] == [(BadRow, 2), (BadRow, 3), (BadRow, 4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,words\n1,a\n", "no header with the columns 'text'"),
        ("a,text,b;text;c\n", "separator could be"),
        ("text,Text\n", "two columns are named"),
        ("id,text\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_long_fields_are_read_up_to_the_limit(read, monkeypatch):
    content = "id,text\n1," + "x" * 500_000
    assert len(read(content)[0]["text"]) == 500_000
    monkeypatch.setattr(tables, "MAX_ROW_CHARS", 1000)
    with pytest.raises(InputError, match="line 2: a row may have at most 1,000"):
        read(content)


@pytest.mark.parametrize("separator", ",;\t|")
def test_whatever_the_csv_module_writes_comes_back(read, separator):
    rng = random.Random(0)
    rows = [[str(n), "x" + "".join(rng.choices('a ,;\t|"\n\r', k=8))] for n in range(200)]
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows([["id", "text"], *rows])
    assert [list(row.values.values()) for row in read(written.getvalue())] == rows


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "large.csv"
    path.write_text("id,text\n" + f"1,{'x' * 1000}\n" * 3000)
    tracemalloc.start()
    count = sum(1 for _ in Table(path, ["text"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < 500_000
