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


@pytest.mark.parametrize("title", ["", "Answers of May\n\n", "Export,,\n"])
@pytest.mark.parametrize(
    "content",
    [
        "id,type,answer\n1,image,Ice is cold.\n2,text,Fire is hot.\n3,text,Rain is wet.\n",
        "id,type,answer\n\n2,text,Fire is hot.\n",
        "id,type,answer\na,text,yes\n",
        "id,type,answer\na,text,\n",
        "id,type,answer\ntext\n",
        "id,type,answer\n2,text,Fire is hot, mostly\n",
        "id, type, answer\na, text, yes\n",
        ",id,type,answer\nx,a,TEXT,yes\n",
        "id;type;answer\na;b;Send a photo, text, or video\n",
        'id,type,answer\n1,a,"Send this\ntext\nto me"\n',
        "id\ttype\tanswer\n1\timage\tIce is cold.\n",
    ],
)
def test_a_row_is_never_taken_for_the_header(read, title, content):
    with pytest.raises(InputError, match=r"Its columns are 'id', 'type', 'answer'\.$"):
        read(title + content)


@pytest.mark.parametrize(
    "content", ["kind\nimage\ntext\nvideo\n", "kind\nCall, text, or write to us.\n"]
)
def test_nor_is_a_row_of_a_one_column_file(read, content):
    with pytest.raises(InputError, match=r"Its columns are 'kind'\.$"):
        read(content)


@pytest.mark.parametrize(
    "title",
    [
        "Answers",
        "Answers, by model, of May\n",
        "Exported,2024-05-01\nRows,1\n",
        "Answers of May,\n,",
        '"Answers, checked"',
        "# made by hand",
    ],
)
def test_a_title_is_not_taken_for_the_header(read, title):
    assert [row.values for row in read(f"{title}\nID,Text\n1,a\n")] == [{"ID": "1", "Text": "a"}]


@pytest.mark.parametrize("title", ["Answers\n", "Answers of May", "Answers, May 2024\n"])
def test_a_one_column_file_may_have_a_title(read, title):
    assert [row.values for row in read(f"{title}\ntext\na\n")] == [{"text": "a"}]


def test_a_column_name_may_hold_a_line_break(read):
    assert read('text,"my\nnote"\na,b\n') == [Row(3, {"text": "a", "my\nnote": "b"})]


def test_json_lines_without_the_column_name_their_keys(read):
    (row,) = read('{"id": 1, "answer": "a"}\n')
    assert row.problem.endswith("it has 'id', 'answer'")


@pytest.mark.parametrize("cell", ["Café\r\n7,open", "Open\r\n7,café\r\n8,shut"])
def test_a_line_break_in_a_cell_of_another_encoding_makes_no_rows(read, cell):
    bad, good = read(f'id,text\r\n1,"{cell}"\r\n2,fine\r\n'.encode("cp1252"))
    assert (bad.line, bad.text) == (2, f'1,"{cell}"'.replace("é", "\ufffd"))
    assert "not UTF-8" in bad.problem
    assert good.values == {"id": "2", "text": "fine"}


def test_an_empty_cell_of_a_one_column_file_is_a_row(read):
    assert [row["text"] for row in read('text\na\n""\n\nb\n')] == ["a", "", "b"]


@pytest.mark.parametrize("line", ['a","b', '1,"open', '"', '"""', '1,"a" b,"c'])
def test_stray_quotes_make_no_line_be_read_again_and_again(read, monkeypatch, line):
    lines, reads = Table._lines, []

    def counting(table):
        for each in lines(table):
            reads.append(each)
            yield each

    monkeypatch.setattr(Table, "_lines", counting)
    read("id,text\n" + f"{line}\n" * 500)
    assert 500 < len(reads) < 1100
