"""Each file in examples/ runs as its docstring says, with a fake or a tiny verifier."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.server_helpers import CLEAN, TEXT, scripted, serving
from veraguard import Verifier
from veraguard.testing import FakeVerifier

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def output_of(monkeypatch, capsys):
    monkeypatch.delenv("VERAGUARD_API_KEY", raising=False)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", ["demo", "decorator", "langchain_chain", "langchain_agent"])
def test_an_example_shows_its_flags(output_of, monkeypatch, name):
    monkeypatch.setattr(Verifier, "load", lambda: FakeVerifier(lambda _: 0.12))
    assert re.search(r"0\.12|implausible", output_of(f"{name}.py"))


def test_the_clients_of_the_server(output_of, cheese):
    with (
        scripted(lambda reply: reply.answer([TEXT])) as upstream,
        serving(cheese, upstream=upstream.url) as client,
    ):
        assert f"library: {CLEAN}" in output_of("server_client.py", client.url)
        assert output_of("proxy_client.py", "any-model", client.url).count(CLEAN) == 2


def test_the_batch_script(tiny_checkpoint):
    command = ["sh", EXAMPLES / "batch.sh", "--model", tiny_checkpoint, "--no-scope"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    rows = subprocess.check_output(command, env=os.environ | {"PATH": path}).splitlines()
    assert [json.loads(row)["veraguard_checked"] for row in rows] == [2, 1]
