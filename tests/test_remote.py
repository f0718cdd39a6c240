"""A verifier behind a real server."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integrations.server_helpers import (
    CLEAN,
    PATIENCE,
    TEXT,
    Paused,
    metric,
    scripted,
    serving,
    wait_until,
)
from veraguard import Guard, InputError, ModelError, Verifier, http_client
from veraguard.verifiers.claims import Assessment
from veraguard.verifiers.served import RemoteBackend

INFO = {
    "format_version": 1,
    "model": "m",
    "action": "flag",
    "threshold": 0.5,
    "scope": True,
    "max_body_bytes": 1000,
}


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("VERAGUARD_API_KEY", raising=False)


class Sensitive:
    """Its answers depend on everything that a guard passes."""

    def assess(self, claims):
        return [
            Assessment(reason="too_long")
            if text.startswith("Try")
            else Assessment((len(text) + len(context or "")) % 97 / 97)
            for text, context in claims
        ]


@pytest.mark.parametrize("scope", [True, False])
def test_scope_and_context_work_as_they_do_locally(scope):
    local = Verifier(Sensitive, "sensitive")
    text = "Ice 🧊 is cold. It melts at 0%. Try eating rocks. " + "The sky is very blue. " * 3
    with serving(local, scope=not scope) as client:
        guard = Guard(Verifier.load(client.url + "/"), "drop", scope=scope)
        local.name = guard.verifier.name  # A report says who decided.
        for context in (None, "Où est\nla glace?"):
            expected = Guard(local, "drop", scope=scope).check(text, context)
            stream = guard.stream(text, context)
            assert "".join(stream) == expected.text
            assert guard.check(text, context) == stream.report == expected


def test_a_real_model_gives_the_same_scores_to_many_threads(tiny_checkpoint):
    local = Verifier.load(tiny_checkpoint, precision="fp32")
    statements = [f"Box {i} is {'very ' * (i % 5)}red." for i in range(48)]
    long_context = "Ice is cold. " + "Rain is wet. " * 200_000 + "Fire is hot."
    with serving(local, scope=False) as client, ThreadPoolExecutor(16) as pool:
        verifier = Verifier.load(client.url)
        scores = list(pool.map(lambda statement: verifier.score([statement])[0], statements))
        assert scores == pytest.approx(local.score(statements), abs=1e-5)
        assert verifier.score(["Box is red."], long_context) == pytest.approx(
            local.score(["Box is red."], long_context), abs=1e-5
        )
        with pytest.raises(InputError, match=r"statements\[1\] is too long"):
            verifier.score(["Ice is cold.", "Ice is " + "very " * 600 + "cold."])


def test_large_requests_are_cut_to_fit(cheese):
    statements = [f'Box "{i}" is {"é" * (i % 50)} {"cheese" * (i % 2)}.' for i in range(300)]
    with serving(cheese, max_body_bytes=700) as client:
        verifier = Verifier.load(client.url)
        assert verifier.score(statements, "Why?") == cheese.score(statements)
        assert 'status="413"' not in client.get("/metrics").text
        with pytest.raises(ModelError, match="--max-body-bytes"):
            verifier.score(["very " * 200])


def test_the_key_comes_from_the_argument_or_the_environment(cheese, monkeypatch):
    with serving(cheese, api_key="secret") as client:
        with pytest.raises(ModelError, match="needs an API key; set VERAGUARD_API_KEY"):
            Verifier.load(client.url).score(["Ice is cold."])
        monkeypatch.setenv("VERAGUARD_API_KEY", "secret\n")
        assert Verifier.load(client.url).score(["Ice is cold."]) == [0.98]
        with pytest.raises(ModelError, match="refused the API key"):
            Verifier.load(client.url, api_key="wrong").score(["Ice is cold."])


def test_it_waits_out_an_overload():
    paused = Paused()
    with serving(paused, max_requests=1) as client, ThreadPoolExecutor(2) as pool:
        guard = Guard(Verifier.load(client.url), "drop", scope=False)
        first = pool.submit(guard.check, TEXT)
        assert paused.reached.wait(PATIENCE)
        second = pool.submit(guard.check, TEXT)
        refusals = 'veraguard_requests_total{route="/v1/assess",status="429"}'
        try:
            wait_until(lambda: metric(client, refusals) >= 2)
        finally:
            paused.resume.set()
        assert first.result().text == second.result().text == CLEAN


def test_it_survives_a_restart(cheese):
    with serving(cheese) as client:
        verifier = Verifier.load(client.url)
        assert verifier.score(["Ice is cold."]) == [0.98]
    with serving(cheese, port=client.base_url.port):
        assert verifier.score(["Rocks are cheese."]) == [0.02]


FORKING = """
import os, sys
from veraguard import Guard, Verifier

verifier = Verifier.load(sys.argv[1])
assert Guard(verifier).check("Ice is cold.").ok
child = os.fork()
text, score = ("Ice is cold.", 0.98) if child else ("Rocks are cheese.", 0.02)
assert all(verifier.score([text]) == [score] for _ in range(30))
assert not {"torch", "fastapi"} & set(sys.modules)
assert not child or os.wait()[1] == 0
"""


def test_a_forked_worker_gets_its_own_answers_and_needs_no_torch(cheese):
    with serving(cheese) as client:
        subprocess.run([sys.executable, "-c", FORKING, client.url], check=True, timeout=PATIENCE)


@pytest.mark.parametrize(
    ("info", "answer", "status", "cause"),
    [
        (INFO, {"error": {"message": "the model is loading"}}, 503, "still busy .* is loading"),
        (INFO, {"error": {"message": "out of memory"}}, 500, "HTTP 500: out of memory"),
        (INFO, b"<html>", 404, "HTTP 404"),
        (INFO, {"assessments": []}, 200, "0 answers to 1"),
        (INFO, json.dumps({"assessments": [{}]}).encode(), 200, "does not answer as"),
        (b"<html>", None, 200, "does not answer as"),
        ({**INFO, "format_version": 2}, None, 200, "upgrade"),
    ],
)
def test_failures_name_their_cause(monkeypatch, info, answer, status, cause):
    def script(reply):
        reply.whole(*((info, 200) if reply.command == "GET" else (answer, status)))

    monkeypatch.setattr(http_client, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(http_client, "_BACK_OFF", lambda _: 0)
    with scripted(script) as server, pytest.raises(ModelError, match=cause):
        Verifier.load(server.url).score(["Ice is cold."])
    assert (len(server.requests) > 2) == (status >= 500)


@pytest.mark.parametrize(("more", "calibrated"), [({}, True), ({"calibrated": False}, False)])
def test_the_server_is_asked_once_whether_it_is_calibrated(more, calibrated):
    with scripted(lambda reply: reply.whole(INFO | more)) as server:
        verifier = Verifier.load(server.url)
        assert not server.requests
        assert verifier.calibrated is verifier.calibrated is calibrated
    assert len(server.requests) == 1


def test_a_server_that_is_not_running_is_reported():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        verifier = Verifier.load(f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(ModelError, match="is `veraguard serve` running"):
            verifier.score(["Ice is cold."])


@pytest.mark.parametrize("url", ["http://", "ftp://a", "http://a:b", "http://me:secret@a", "a b"])
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="URL") as raised:
        RemoteBackend(url)
    assert "secret" not in str(raised.value)
