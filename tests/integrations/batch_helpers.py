"""Runs `veraguard batch` in this process, and reads and writes its files."""

import csv
import json

from typer.testing import CliRunner

from veraguard.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, ["batch", *map(str, arguments)])


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def read_csv(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


def numbered(count):
    """Rows that all differ, with cheese in every seventh."""
    return [
        {"id": number, "text": f"Box {number} is made of {'wood' if number % 7 else 'cheese'}."}
        for number in range(count)
    ]
