import json

import pytest
import typer
from typer.testing import CliRunner

from veraguard.trainer.data.commands import data


@pytest.fixture
def run_data():
    app = typer.Typer()
    app.command()(data)
    return lambda *arguments: CliRunner().invoke(
        app, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture
def write_questions(tmp_path):
    """Writes (stem, right answer, wrong answers...) rows as a split of a set in tmp_path/raw."""

    def write(name, split, rows):
        path = tmp_path / "raw" / name / f"{split}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            for stem, *options in rows:
                choices = [{"label": str(n), "text": text} for n, text in enumerate(options)]
                record = {"question": {"stem": stem, "choices": choices}, "answerKey": "0"}
                print(json.dumps(record), file=file)

    return write
