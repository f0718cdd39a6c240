import json
import os
import pty
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from veraguard import Report, Verifier
from veraguard.cli.app import app
from veraguard.testing import FakeVerifier

TEXT = "Snow is white ☃.\r\n\r\n- Stones are cheese\r\n- Soup is wet\r\n"
WITH_A_FAKE = """
from veraguard import Verifier
from veraguard.cli.app import main
from veraguard.testing import FakeVerifier
Verifier.load = lambda *_, **__: FakeVerifier(lambda text: 0.02 if "cheese" in text else 0.98)
main()
"""


@pytest.fixture
def run(cheese, monkeypatch):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)
    return lambda *arguments, **options: CliRunner().invoke(
        app, list(map(str, arguments)), **options
    )


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-c", WITH_A_FAKE, *arguments], **options)


def test_argument_file_and_pipe_give_the_same_bytes(run, tmp_path):
    (tmp_path / "answer.md").write_bytes(TEXT.encode("utf-8-sig"))
    for result in [
        run("check", TEXT),
        run("check", "--file", tmp_path / "answer.md"),
        run("check", input=TEXT.encode()),
    ]:
        assert (result.exit_code, result.stdout_bytes) == (1, TEXT.encode())
        assert result.stderr == "implausible (0.02): Stones are cheese\n"


@pytest.mark.parametrize(
    ("options", "code", "output"),
    [
        (["--action", "drop"], 1, "Snow is white. Soup is wet."),
        (["--action", "raise"], 1, "Snow is white."),
        (
            ["--action", "drop", "--threshold", "0.01"],
            0,
            "Snow is white. Ants are cheese. Soup is wet.",
        ),
    ],
)
def test_actions_and_exit_codes(run, options, code, output):
    result = run("check", "Snow is white. Ants are cheese. Soup is wet.", *options)
    assert (result.exit_code, result.stdout) == (code, output)


@pytest.mark.parametrize("action", ["flag", "drop", "raise"])
def test_json_is_the_whole_report(run, action):
    result = run("check", TEXT, "--json", "--action", action)
    report = Report.model_validate_json(result.stdout)
    assert (result.exit_code, report.source, len(report.statements)) == (1, TEXT, 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "--file", "absent.md"], "cannot read absent.md"),
        (["check", "--file", "."], "cannot read ."),
        (["check", "--file", "picture.png"], "not UTF-8 text"),
        (["check", "--file", "wide.txt"], "not UTF-8 text"),
        (["check", "wide.txt"], "use --file wide.txt"),
        (["check", "Snow is white.", "--file", "wide.txt"], "not both"),
        (["check", "Snow is white.", "--threshold", "2"], "from 0 to 1"),
        (["score", "--file", "picture.png"], "not UTF-8 text"),
        (["score", "--file", "rows.csv"], "no header"),
        (["score", "--file", "rows.csv", "--column", "claim"], "line 2"),
    ],
)
def test_bad_input_is_one_line_and_exit_code_2(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (tmp_path / "wide.txt").write_bytes("Snow is white.".encode("utf-16-le"))
    (tmp_path / "rows.csv").write_text("id,claim\n1,Snow is white, mostly.\n")
    result = run(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


@pytest.mark.parametrize("options", [["--treshold", "0.4"], ["--action", "x"], ["--model", "x"]])
def test_unknown_options_and_models_exit_2(options):
    result = CliRunner().invoke(app, ["check", "Snow is white.", *options])
    assert result.exit_code == 2
    assert result.stderr


@pytest.mark.parametrize(
    ("score", "cause"), [(lambda _: float("nan"), "precision"), (int, "DEBUG")]
)
def test_a_failing_verifier_never_looks_like_a_flag(run, monkeypatch, score, cause):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: FakeVerifier(score))
    result = run("check", "Snow is white.", "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_score_numbers_lines_and_skips_empty_ones(run, end):
    result = run("score", input=end.join(["Is snow white?", " ", "Ants are cheese."]).encode())
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"line": 1, "statement": "Is snow white?", "score": 0.98},
        {"line": 3, "statement": "Ants are cheese.", "score": 0.02},
    ]


def test_score_reads_a_table_as_a_table(run, tmp_path):
    (tmp_path / "rows.CSV").write_text("My claims\n\nid;Statement\n1;Ants are cheese, mostly.\n;\n")
    assert json.loads(run("score", "--file", tmp_path / "rows.CSV").stdout) == {
        "line": 4,
        "statement": "Ants are cheese, mostly.",
        "score": 0.02,
    }


def test_score_goes_on_past_a_line_that_is_too_long(tiny_checkpoint):
    lines = "very " * 200 + "\nIce is cold."
    result = CliRunner().invoke(app, ["score", lines, "--model", str(tiny_checkpoint)])
    long, short = map(json.loads, result.stdout.splitlines())
    assert (long["score"], long["reason"]) == (None, "too_long")
    assert 0 < short["score"] < 1


def test_a_pipe_is_answered_before_it_ends_even_if_cut_inside_a_character():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with start("check", **pipes) as process:
        first, rest = "Snow is white. Soup is ☕".encode(), b" and wet."
        process.stdin.write(first[:-1])
        assert process.stdout.read(14) == b"Snow is white."
        assert process.communicate(first[-1:] + rest)[0].decode() == " Soup is ☕ and wet."


def test_a_reader_that_leaves_causes_no_traceback():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with start("check", **pipes) as process:
        process.stdout.close()
        assert process.communicate(b"Snow is white.")[1] == b""


def test_a_person_sees_colours_and_scores():
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    start("check", TEXT, stdout=theirs, env=environment | {"TERM": "xterm"}).wait()
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert "\x1b[1;31mStones are cheese" in shown
    assert "[0.98]" in shown
    assert "1 implausible, 2 plausible, 0 unchecked" in shown
