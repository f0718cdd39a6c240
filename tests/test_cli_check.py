import json

import pytest
from typer.testing import CliRunner

from veraguard import Verifier
from veraguard.cli import check
from veraguard.cli.app import app


@pytest.fixture
def run(cheese, monkeypatch):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)
    return lambda *arguments: CliRunner().invoke(app, ["check", *map(str, arguments)])


def test_json_holds_no_raw_control_characters(run):
    text = "Snow \x1b[2J\x7f\x85\x9b\u202e\u2066\u200f is white ☃."
    output = run("--json", text).stdout
    assert output.removesuffix("\n").isprintable()
    assert "☃" in output
    assert json.loads(output)["source"] == text


def test_a_pipe_is_told_of_true_text_that_went(run):
    result = run("--action", "drop", "Ice is cold. Hats are cheese. They melt.")
    assert result.stdout == "Ice is cold."
    assert result.stderr.endswith("dropped, as it leans on a dropped sentence: They melt.\n")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (["--reasoning-tags", "@@", "%%"], "@@\nHats are cheese.\n%%\nIce is cold."),
        (["--starts-in-reasoning"], "Hats are cheese.\n</think>\nIce is cold."),
    ],
)
def test_reasoning_is_left_alone(run, options, text):
    assert run(text).exit_code == 1
    result = run("--action", "drop", *options, text)
    assert (result.exit_code, result.stdout) == (0, text)


def test_messages_are_the_context(run, tmp_path, monkeypatch):
    messages = [{"role": "user", "content": "Tom is a vegan."}]
    (tmp_path / "chat.json").write_text(json.dumps(messages))
    contexts, original = [], check.Guard.check

    def recording(guard, text, context):
        contexts.append(context.messages())
        return original(guard, text, context)

    monkeypatch.setattr(check.Guard, "check", recording)
    assert run("--json", "--messages", tmp_path / "chat.json", "Tom eats rice.").exit_code == 0
    assert contexts == [messages]


@pytest.mark.parametrize(
    ("content", "options", "problem"),
    [
        ("[{", [], "is not JSON"),
        ('{"role": "user"}', [], "a list of messages"),
        ('[{"content": "Hi."}]', [], "needs a role"),
        ("[]", ["--context", "Hi."], "not both"),
        (None, [], "cannot read"),
    ],
)
def test_bad_messages_are_refused_with_the_cause(run, tmp_path, content, options, problem):
    if content is not None:
        (tmp_path / "chat.json").write_text(content)
    result = run("--messages", tmp_path / "chat.json", *options, "Ice is cold.")
    assert result.exit_code == 2
    assert problem in result.stderr
