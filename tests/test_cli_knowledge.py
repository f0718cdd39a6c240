import json

import pytest
from typer.testing import CliRunner

from veraguard import Verifier
from veraguard.cli.app import app
from veraguard.knowledge import Answer

QUESTIONS = (
    "question,options,answer,knowledge\n"
    "What is [red]cold\x1b?,ice|fire,ice,Ice is cold. Fire is cheese.\n"
    "What is hot?,ice|fire,,\n"
)


@pytest.fixture
def run(cheese, monkeypatch, tmp_path):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)
    monkeypatch.setenv("VERAGUARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.csv").write_text(QUESTIONS)
    (tmp_path / "bare.csv").write_text("question,options\nWhat is hot?,ice|fire\n")
    return lambda *arguments, **options: CliRunner().invoke(
        app, list(map(str, arguments)), **options
    )


def test_every_statement_is_shown_with_its_fate(run, tiny_t5, tmp_path):
    result = run("knowledge", "q.csv", "--qa", tiny_t5)
    assert result.exit_code == 0
    for part in [r"[red]cold\x1b?", "0.98 kept    Ice is cold.", "0.02 dropped Fire is cheese."]:
        assert part in result.stdout
    assert result.stdout.count("\n* ") == 2
    assert "Kept 1 of 2 statements. Right, of 1:" in result.stdout
    assert (tmp_path / "cache" / "knowledge.sqlite").exists()


def test_json_lines_from_a_generator_or_another_file(run, tiny_t5, tiny_llama, tmp_path):
    def answer(*options):
        result = run("knowledge", "bare.csv", "--qa", tiny_t5, "--json", "--no-cache", *options)
        return Answer.model_validate_json(result.stdout)

    few = ["--samples", 3, "--max-tokens", 12, "--no-split"]
    assert 1 <= len(answer("--generator", tiny_llama, *few).statements) <= 3
    assert answer("--recorded", "q.csv").statements == []
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["knowledge", "absent.csv"], "Cannot read absent.csv"),
        (["knowledge", "bare.csv"], "name a generator"),
        (["knowledge", "q.csv", "--samples", 3], "with --generator"),
        (["knowledge", "q.csv", "--generator", "a", "--recorded", "q.csv"], "not both"),
        (["knowledge", "q.csv", "--generator", "a", "--engine", "server"], "--url"),
        (["knowledge", "q.csv", "--generator", "a", "--prompt", "q.csv"], "{question}"),
        (["knowledge", "q.csv", "--generator", "a", "--url", "x", "--extra", "{"], "JSON object"),
        (["knowledge", "q.csv", "--threshold", 2], "from 0 to 1"),
        (["choose", "Ice is cold."], "give 2 to"),
        (["choose", "q.csv"], "use --file"),
        (["choose", "Ice is cold.", " "], "is empty"),
        (["choose", "A.", "B.", "--file", "q.csv"], "not both"),
    ],
)
def test_mistakes_exit_2_with_their_cause(run, arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_choose_reads_arguments_a_file_or_a_pipe(run, tmp_path):
    sentences = ["Rocks are cheese.", "Rocks are hard."]
    (tmp_path / "s.txt").write_text(text := "\r\n\r\n".join(sentences))
    for result in [
        run("choose", *sentences),
        run("choose", "--file", "s.txt"),
        run("choose", input=text),
    ]:
        assert (result.exit_code, result.stdout) == (0, "Rocks are hard.\n")
    assert json.loads(run("choose", *sentences, "--json").stdout) == {
        "index": 1,
        "sentence": "Rocks are hard.",
        "scores": [0.02, 0.98],
    }
