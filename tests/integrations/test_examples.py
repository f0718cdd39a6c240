"""Each file in examples/ runs as its docstring says, with a fake or a tiny verifier."""

import json
import os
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


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        (
            "demo",
            [
                "2. Wipe it with a soft cloth.\n4. Leave the phone",
                "Animals that can fly:\n- Eagles\n- Butterflies\n",
                "What is left:\nFish live in water.\n",
            ],
        ),
        (
            "decorator",
            [
                "flagged (0.12): Fish ride bicycles to school.\n",
                "  Ice melts in the sun. Rain makes the ground wet.\n",
                "facts=['Ice melts in the sun.']",
                "Ice melts in the sun. Fish swim in water. Rain",
            ],
        ),
        (
            "langchain_chain",
            [
                "implausible  Fish ride bicycles to school.\n",
                "Ice melts in the sun. Fish swim in water. Rain",
            ],
        ),
        (
            "langchain_agent",
            [
                "flagged (0.12): People wear umbrellas on their feet.\n",
                ": Yes, take one. Umbrellas keep people dry.\n",
            ],
        ),
    ],
)
def test_an_example_loses_its_errors_and_keeps_the_rest(output_of, monkeypatch, name, lines):
    wrong = ("microwave", "Cows", "in trees", "bicycles", "their feet")
    verifier = FakeVerifier(lambda text: 0.12 if any(each in text for each in wrong) else 0.9)
    monkeypatch.setattr(Verifier, "load", lambda: verifier)
    output = output_of(f"{name}.py")
    assert [line for line in lines if line not in output] == []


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
