"""Each test runs a fresh interpreter, with an empty home, that records and refuses connections."""

import os
import subprocess
import sys

import pytest

NO_NETWORK = """
import sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        attempts.append(arguments)
        raise OSError("no network")
sys.addaudithook(refuse)
"""


@pytest.fixture
def run(tmp_path):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF", "XDG"))}

    def run(code):
        command = [sys.executable, "-c", NO_NETWORK + code]
        environment = kept | {"HOME": str(tmp_path)}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result

    return run


def test_importing_help_and_splitting_need_neither_a_network_nor_torch(run):
    result = run("""
from veraguard import Guard
from veraguard.cli.app import app
from veraguard.testing import FakeVerifier
Guard()
app(["--help"], standalone_mode=False)
assert len(Guard(FakeVerifier(lambda _: 1)).check("Snow is white. Soup is wet.").statements) == 2
assert not attempts
assert not {"torch", "transformers", "numpy"} & set(sys.modules)
""")
    assert "check" in result.stdout


def test_an_absent_model_says_how_to_get_it(run):
    result = run("""
from veraguard import ModelError, Verifier
try:
    Verifier.load().score(["Snow is white."])
except ModelError as error:
    print(error)
assert 0 < len(attempts) < 5, attempts  # no long series of retries
""")
    assert "hf download google/flan-t5-large --revision" in result.stdout


def test_a_check_leaves_no_connection_thread_file_or_log(run, tiny_checkpoint, tmp_path):
    result = run(f"""
import logging, threading
logging.basicConfig(level=logging.DEBUG)
from veraguard import Guard, Verifier
assert Guard(Verifier.load({str(tiny_checkpoint)!r}), scope=False).check("Ice is cold.").statements
assert not attempts
assert threading.active_count() == 1, threading.enumerate()
""")
    assert "Ice" not in result.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
