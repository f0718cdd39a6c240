"""What `veraguard batch` reads and writes."""

import csv
import datetime
import decimal
import json
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from tests.integrations.batch_helpers import numbered, read_csv, read_lines, run, write_lines
from veraguard import errors
from veraguard.cli.app import app
from veraguard.formats.guard import Guard
from veraguard.integrations.batch.ray_engine import _Worker
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Assessment
from veraguard.verifiers.verifier import Verifier

GOOD, BAD = "Ice is cold.", "The moon is made of cheese."


@pytest.fixture(autouse=True)
def _fake_model_in_an_empty_folder(cheese, monkeypatch, tmp_path):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)
    monkeypatch.chdir(tmp_path)


def save(path, records):
    if path.suffix == ".jsonl":
        write_lines(path, records)
    elif path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path, row_group_size=100)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, records[0])
            writer.writeheader()
            writer.writerows(records)
    return path


def load(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    return read_lines(path) if path.suffix == ".jsonl" else read_csv(path)


@pytest.mark.parametrize("source", ["in.jsonl", "in.csv", "in.parquet"])
@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.parquet"])
def test_every_format_becomes_every_other_in_order(tmp_path, source, output):
    records = numbered(300)
    result = run(save(tmp_path / source, records), output)
    assert (result.exit_code, result.stderr) == (1, f"Wrote {output}. Rows: 300. Flagged: 43.\n")
    assert [
        (int(row["id"]), row["text"], float(row["veraguard_min_score"]))
        for row in load(tmp_path / output)
    ] == [(row["id"], row["text"], 0.98 if row["id"] % 7 else 0.02) for row in records]
    assert {path.name for path in tmp_path.iterdir()} == {source, output}


def test_the_added_columns(tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"text": f"{GOOD} {BAD} Do fish swim?"}])
    assert run(source, "out.jsonl", "--action", "drop").exit_code == 1
    assert read_lines(tmp_path / "out.jsonl") == [
        {
            "text": f"{GOOD} {BAD} Do fish swim?",
            "veraguard_ok": False,
            "veraguard_checked": 2,
            "veraguard_unchecked": 1,
            "veraguard_min_score": 0.02,
            "veraguard_flagged": [{"text": BAD, "score": 0.02}],
            "veraguard_text": f"{GOOD} Do fish swim?",
            "veraguard_error": None,
        }
    ]


def test_a_second_opinion_settles_a_doubtful_row(tmp_path, monkeypatch):
    models = {"builtin": FakeVerifier(lambda _: 0.55), "judge": FakeVerifier(lambda _: 0.01)}
    monkeypatch.setattr(Verifier, "load", lambda name, **_: models[name])
    source = write_lines(tmp_path / "in.jsonl", [{"text": BAD}])
    assert run(source, "alone.jsonl").exit_code == 0
    assert run(source, "out.jsonl", "--second-opinion", "judge").exit_code == 1


def test_nothing_flagged_exits_0_and_null_is_empty(tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"text": BAD}, {"text": ""}, {"text": None}])
    assert run(source, "out.jsonl", "--threshold", "0.01").exit_code == 0
    assert [row["veraguard_checked"] for row in read_lines(tmp_path / "out.jsonl")] == [1, 0, 0]


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_header_alone_gives_no_rows(tmp_path, output):
    (tmp_path / "in.csv").write_text("id,text\n")
    assert run("in.csv", output).exit_code == 0
    assert load(tmp_path / output) == []


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.parquet"])
def test_each_row_is_judged_under_its_own_context(tmp_path, monkeypatch, name):
    class Dreaming:
        def assess(self, claims):
            return [Assessment(0.9 if "dream" in (each.context or "") else 0.1) for each in claims]

    monkeypatch.setattr(Verifier, "load", lambda *_, **__: Verifier(Dreaming, "dreaming"))
    records = [{"Answer": BAD, "Question": "It is a dream."}, {"Answer": BAD}]
    arguments = save(tmp_path / name, records), "out.jsonl", "--column", "answer", "--overwrite"
    run(*arguments, "--context-column", "question")
    assert [row["veraguard_ok"] for row in read_lines(tmp_path / "out.jsonl")] == [True, False]
    assert run(*arguments, "--context", "It is a dream.").exit_code == 0
    assert "no column 'prompt'" in run(*arguments, "--context-column", "prompt").stderr


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.parquet"])
def test_a_context_may_be_a_list_of_messages(tmp_path, monkeypatch, name):
    check_many, contexts = Guard.check_many, []

    def recording(guard, texts, context):
        contexts.extend(each.messages() for each in context)
        return check_many(guard, texts, context)

    monkeypatch.setattr(Guard, "check_many", recording)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "And ice?"}]
    spell = json.dumps if name == "in.csv" else list
    source = save(tmp_path / name, [{"text": GOOD, "chat": spell(each)} for each in (chat, [])])
    assert run(source, "out.jsonl", "--context-column", "chat").exit_code == 0
    assert contexts == [chat, []]


def test_rows_survive_their_trip_to_a_ray_worker_as_json(tmp_path, monkeypatch):
    def through_json(chunks, settings):
        worker = _Worker(settings.anchored())
        for chunk in chunks():
            yield json.loads(worker({"chunk": [json.dumps(chunk)]})["answer"][0])

    contexts = [None, "Why?", [{"role": "user", "content": "Why?"}], 5]
    source = write_lines(tmp_path / "in.jsonl", [{"text": BAD, "chat": each} for each in contexts])
    assert "Flagged: 3. Bad: 1" in run(source, "here.jsonl", "--context-column", "chat").stderr
    monkeypatch.setattr("veraguard.integrations.batch.checking.check_here", through_json)
    run(source, "there.jsonl", "--context-column", "chat")
    assert read_lines(tmp_path / "there.jsonl") == read_lines(tmp_path / "here.jsonl")


def test_a_context_that_is_neither_text_nor_messages_costs_only_its_row(tmp_path):
    records = [{"text": GOOD, "chat": each} for each in ([{"from": "me"}], "[1] Why?", "[1]")]
    run(write_lines(tmp_path / "in.jsonl", records), "out.jsonl", "--context-column", "chat")
    bad, *good = read_lines(tmp_path / "out.jsonl")
    assert bad["veraguard_error"].startswith("line 1: each message in context needs a role")
    assert [row["veraguard_checked"] for row in good] == [1, 1]


@pytest.mark.parametrize(
    "command", ["batch in.csv out.csv", "score --file in.csv --column text", "score --file in.csv"]
)
def test_a_file_without_the_column_is_refused_with_its_columns(tmp_path, received, command):
    (tmp_path / "in.csv").write_text(f"id,type,answer\n1,statement,{BAD}\n2,text,{GOOD}\n")
    result = CliRunner().invoke(app, command.split())
    assert (result.exit_code, received) == (2, [])
    assert "Its columns are 'id', 'type', 'answer'." in result.stderr


def test_score_writes_no_raw_control_characters():
    statement = "Ice \x1b[2J\x7f\x9b\x85\u2028\u202e is cold."
    line = CliRunner().invoke(app, ["score", statement]).stdout
    assert line.removesuffix("\n").isprintable()
    assert json.loads(line)["statement"] == statement


def test_an_empty_cell_of_a_one_column_file_keeps_its_row(tmp_path):
    (tmp_path / "in.csv").write_text(f'text\n{GOOD}\n""\n{BAD}\n')
    run("in.csv", "out.csv")
    assert [row["text"] for row in read_csv(tmp_path / "out.csv")] == [GOOD, "", BAD]


def test_json_lines_keep_their_own_spelling(tmp_path):
    lines = [
        '{"text":"Ice is cold.","price":1.10,"big":1e999,"id":123456789012345678901234567890}',
        '{"a": {"b": ["\\u00e9", "é\u2028", "\\ud800"]}, "a": 2, "text": "Fire is hot." }',
    ]
    (tmp_path / "in.jsonl").write_bytes(("\r\n\r\n".join(lines) + " ").encode())
    assert run("in.jsonl", "out.jsonl").exit_code == 0
    written = (tmp_path / "out.jsonl").read_text(encoding="utf-8").split("\n")[:-1]
    assert [line.partition(', "veraguard_ok"')[0] + "}" for line in written] == lines
    assert all(row["veraguard_ok"] for row in read_lines(tmp_path / "out.jsonl"))


@pytest.mark.parametrize("separator", ",;\t|")
def test_any_csv_cell_comes_back_exactly(tmp_path, separator):
    rng = random.Random(separator)
    pieces = [" ", " ", '"', "\n", "\r\n", "\r", *",;\t|", "007", "=1+1", "é", "a"]
    records = [
        {"id": str(number)}
        | {name: "".join(rng.choices(pieces, k=rng.randrange(5))) for name in ("a", "text", "z")}
        for number in range(400)
    ]
    with (tmp_path / "in.csv").open("w", encoding="utf-8-sig", newline="") as file:
        file.write("A title\n\n")
        writer = csv.DictWriter(file, records[0], delimiter=separator)
        writer.writeheader()
        writer.writerows(records)
    assert run("in.csv", "out.csv").exit_code == 0
    rows = read_csv(tmp_path / "out.csv", separator)
    assert [{name: row[name] for name in records[0]} for row in rows] == records
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfid")


def test_the_outputs_name_chooses_between_tabs_and_commas(tmp_path):
    (tmp_path / "in.csv").write_text("text\nIce is cold, and hard.\n")
    run("in.csv", "out.tsv")
    run("out.tsv", "out.csv", "--prefix", "again_")
    assert read_csv(tmp_path / "out.tsv", "\t")[0]["text"] == "Ice is cold, and hard."
    assert read_csv(tmp_path / "out.csv")[0]["again_ok"] == "true"


TYPED = pa.table(
    {
        "text": pa.array([GOOD, None]).dictionary_encode(),
        "when": pa.array([1_000_000_001, None], pa.timestamp("ns")),
        "day": [datetime.date(2020, 1, 2), None],
        "price": [decimal.Decimal("1.10"), None],
        "small": pa.array([1, None], pa.int8()),
        "blob": [b"\xff", None],
        "nested": [{"tags": ["a"]}, None],
        "ratio": [float("inf"), 0.5],
    },
    metadata={"origin": "a test"},
)


def test_parquet_keeps_its_types_and_metadata(tmp_path):
    pq.write_table(TYPED, "in.parquet")
    assert run("in.parquet", "out.parquet").exit_code == 0
    own = pq.read_table("out.parquet").select(TYPED.column_names)
    assert own.equals(pq.read_table("in.parquet"))
    assert own.schema.metadata == {b"origin": b"a test"}


def test_parquet_types_become_valid_json(tmp_path):
    pq.write_table(TYPED, "in.parquet")
    run("in.parquet", "out.jsonl")
    assert list(read_lines(tmp_path / "out.jsonl")[0].values())[:8] == [
        GOOD,
        "1970-01-01 00:00:01.000000001",
        "2020-01-02",
        "1.10",
        1,
        "ff",
        {"tags": ["a"]},
        None,
    ]


def test_keys_that_appear_late_or_change_type_reach_parquet(tmp_path):
    records = [{"text": GOOD, "id": 1, "mixed": 1, "ratio": 1}] * 299
    late = {"text": GOOD, "id": 2, "mixed": "1", "ratio": 0.5, "late": [1], "big": 2**70}
    assert run(write_lines(tmp_path / "in.jsonl", [*records, late]), "out.parquet").exit_code == 0
    first, *_, last = load(tmp_path / "out.parquet")
    assert [first[name] for name in late] == [GOOD, 1, "1", 1.0, None, None]
    assert [last[name] for name in late] == [GOOD, 2, '"1"', 0.5, "[1]", str(2**70)]


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.parquet"])
def test_bad_rows_keep_their_place_and_their_content(tmp_path, output):
    lines = [b'{"text": "Ice is cold."}', b'{"text": "torn', b'{"id": 3}', b'{"text": 4}']
    lines += [b'{"text": "\\ud800"}', b'{"text": "caf\xe9"}', json.dumps({"text": BAD}).encode()]
    (tmp_path / "in.jsonl").write_bytes(b"\n".join(lines))
    result = run("in.jsonl", output)
    assert result.exit_code == 2
    assert "Rows: 7. Flagged: 1. Bad: 5 (first: line 2: not valid JSON" in result.stderr
    good, *bad, flagged = load(tmp_path / output)
    assert [row["veraguard_error"][:6] for row in bad] == [f"line {n}" for n in range(2, 7)]
    assert all(row["veraguard_ok"] in (None, "") for row in bad)
    assert [row["veraguard_raw"] for row in bad[:2]] == ['{"text": "torn', '{"id": 3}']
    assert str(bad[2]["text"]) == "4"
    assert not good["veraguard_error"]
    assert float(flagged["veraguard_min_score"]) == 0.02


def test_a_text_that_the_guard_refuses_costs_only_its_own_row(tmp_path, monkeypatch):
    check_many = Guard.check_many

    def refusing(guard, texts, context):
        if "deep" in texts:
            raise errors.InputError("nested too deeply")
        return check_many(guard, texts, context)

    monkeypatch.setattr(Guard, "check_many", refusing)
    records = [{"text": text} for text in (GOOD, "deep", BAD)]
    assert run(write_lines(tmp_path / "in.jsonl", records), "out.jsonl").exit_code == 2
    assert [
        (row["veraguard_ok"], row["veraguard_error"]) for row in read_lines(tmp_path / "out.jsonl")
    ] == [(True, None), (None, "nested too deeply"), (False, None)]


@pytest.mark.parametrize("formula", ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1"])
def test_added_cells_are_never_formulas(tmp_path, formula):
    (tmp_path / "in.csv").write_text(f"text,note\n{formula},{formula}\n{formula},too,many\n")
    run("in.csv", "out.csv", "--action", "drop")
    first, second = read_csv(tmp_path / "out.csv")
    assert (first["note"], first["veraguard_text"]) == (formula, f"'{formula}")
    assert second["veraguard_raw"] == f"'{formula},too,many"

    write_lines(tmp_path / "in.jsonl", [{"text": GOOD, formula: formula, "number": -1}])
    run("in.jsonl", "converted.csv")
    (row,) = read_csv(tmp_path / "converted.csv")
    assert (row[f"'{formula}"], row["number"]) == (f"'{formula}", "-1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in.jsonl in.jsonl --overwrite", "is the input"),
        ("in.jsonl link.jsonl --overwrite", "is the input"),
        ("in.jsonl old.csv", "add --overwrite"),
        ("absent.csv out.csv", "no such file"),
        (". out.csv", "regular file"),
        ("in.jsonl absent/out.csv", "no folder absent"),
        ("in.jsonl out.xlsx", "must end in"),
        ("fake.parquet out.csv", "as Parquet"),
        ("in.jsonl out.csv --column answer", "'answer'"),
        ("old.csv out.csv", "set another --prefix"),
        ("in.jsonl out.csv --prefix =x", "--prefix must be"),
        ("in.jsonl out.csv --action raise", "flag or drop"),
        ("in.jsonl out.csv --threshold 2", "from 0 to 1"),
        ("in.jsonl out.csv --context a --context-column id", "not both"),
        ("in.jsonl out.csv --workers 2", "needs --ray"),
    ],
)
def test_a_refusal_names_its_cause_and_touches_nothing(tmp_path, received, arguments, cause):
    (tmp_path / "link.jsonl").hardlink_to(write_lines(tmp_path / "in.jsonl", numbered(2)))
    (tmp_path / "old.csv").write_text("text,Veraguard_OK\nIce is cold.,true\n")
    (tmp_path / "fake.parquet").write_text("text\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(*arguments.split())
    assert result.exit_code == 2
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert received == []


@pytest.mark.parametrize(
    ("arguments", "extra"), [("out.parquet", "parquet"), ("out.csv --ray", "ray")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, arguments, extra):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    result = run(write_lines(tmp_path / "in.jsonl", numbered(1)), *arguments.split())
    assert f"pip install '.[{extra}]'" in result.stderr


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: FakeVerifier(lambda _: 0.1))

    def peak(rows):
        records = [{"text": BAD, "padding": "x" * 4000}] * rows
        source = write_lines(tmp_path / "in.jsonl", records)
        tracemalloc.start()
        try:
            assert run(source, "out.csv", "--overwrite").exit_code == 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(1024) < 1.5 * peak(256)
