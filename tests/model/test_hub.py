"""Downloads, against a small imitation of the hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from veraguard import Verifier

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append(path)
        name = next((name for name in self.server.models if f"/{name}/" in f"{path}/"), None)
        body = b"{}" if name is None else self.content(name, path)
        self.send_response(404 if name is None else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def content(self, name, path):
        files = {file.name: file.read_bytes() for file in self.server.models[name].iterdir()}
        if "/resolve/" in path:
            return files[path.rpartition("/")[2]]
        if "/tree/" in path:
            tree = [
                {
                    "type": "file",
                    "path": file,
                    "size": len(body),
                    "oid": hashlib.sha1(body).hexdigest(),
                }
                for file, body in files.items()
            ]
            return json.dumps(tree).encode()
        siblings = [{"rfilename": file} for file in files]
        return json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_vera, tiny_t5):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.models, server.requests = {"maker/vera": tiny_vera, "maker/plain": tiny_t5}, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def score(hub, tmp_path):
    environment = os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_OFFLINE": "0",
    }

    def run(model):
        command = [sys.executable, "-m", "veraguard", "score", "Ice is cold.", "--model", model]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_vera_loads_by_name_shows_its_size_and_then_needs_no_network(hub, score, tiny_vera):
    first = score("maker/vera")
    assert "Downloading maker/vera (2 MB)" in first.stderr
    expected = Verifier.load(tiny_vera).score(["Ice is cold."])
    assert [json.loads(first.stdout)["score"]] == pytest.approx(expected, abs=1e-5)
    hub.requests.clear()
    second = score("maker/vera")
    assert (second.stdout, second.stderr, hub.requests) == (first.stdout, "", [])


def test_a_plain_t5_is_refused_before_its_weights_are_fetched(hub, score):
    assert "not a Vera checkpoint" in score("maker/plain").stderr
    assert not any(path.endswith(".safetensors") for path in hub.requests)


def test_an_unknown_name_is_one_message(score):
    result = score("maker/absent")
    assert result.returncode == 2
    assert result.stderr.startswith("veraguard: unknown model 'maker/absent'")
    assert result.stderr.count("\n") == 1
