"""Loading, overload, large bodies, clients that leave, and shutdown."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.integrations.server_helpers import (
    CLEAN,
    PATIENCE,
    TEXT,
    Paused,
    Upload,
    in_flight,
    metric,
    running,
    serving,
    wait_until,
)
from veraguard import Guard, Verifier
from veraguard.integrations.server import create_app
from veraguard.model.batching import Batcher
from veraguard.verifiers.claims import Assessment

LINES = "application/x-ndjson"


def check(client, text=TEXT):
    return client.post("/v1/check", json={"text": text})


def test_the_model_loads_once_and_ready_follows_it(cheese):
    loads, finish = [], threading.Event()

    def load():
        loads.append(1)
        assert finish.wait(PATIENCE)
        return cheese

    with serving(Verifier(load, "slow")) as client, ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: check(client).json()["text"], range(100))
        wait_until(lambda: in_flight(client) == 8)
        assert client.get("/health").status_code == 200
        assert client.get("/ready").status_code == 503
        finish.set()
        assert list(answers) == [CLEAN] * 100
        assert client.get("/ready").status_code == 200
    assert loads == [1]


@pytest.mark.parametrize("is_second", [False, True])
def test_a_failed_load_is_reported(cheese, is_second):
    def load():
        raise OSError("the disk is gone")

    broken = Verifier(load, "broken")
    guard = Guard(cheese, second_opinion=broken) if is_second else Guard(broken)
    with running(create_app(guard)) as client:
        read = client.post("/v1/read", json={"claims": [{"text": TEXT}]})
        for answer in (read, check(client), client.post("/v1/stream", json={"text": TEXT})):
            assert answer.json()["error"]["message"] == "cannot load broken: the disk is gone"
        assert client.get("/ready").status_code == 503


def test_concurrent_requests_share_batches_and_keep_their_own_answers():
    batches, arrived, resume = [], [], threading.Event()

    def run(batch):
        assert batch == [[]] or resume.wait(PATIENCE)
        batches.append(len(batch))
        return [Assessment(sum(tokens) / 100) for tokens in batch]

    class Backend:
        score = Batcher(run, 1024)

        def assess(self, claims):
            tokens = [[int(number) for number in re.findall(r"\d+", text)] for text, _ in claims]
            arrived.extend(filter(None, tokens))
            return self.score(tokens)

    def score(i):
        return client.post("/v1/score", json={"statements": [f"Box {i} is red."]}).json()["scores"]

    with serving(Verifier(Backend, "batching")) as client, ThreadPoolExecutor(64) as pool:
        scores = pool.map(score, range(64))
        wait_until(lambda: len(arrived) == 64)
        resume.set()
        assert list(scores) == [[i / 100] for i in range(64)]
    assert max(batches) >= 32


def test_overload_is_refused_at_once_and_passes():
    verifier = Paused()
    with serving(verifier, max_requests=3) as client, ThreadPoolExecutor(3) as pool:
        admitted = [pool.submit(check, client) for _ in range(3)]
        wait_until(lambda: in_flight(client) == 3)
        refused = check(client)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert client.get("/health").status_code == 200
        verifier.resume.set()
        assert [each.result().json()["text"] for each in admitted] == [CLEAN] * 3
        assert check(client).status_code == 200


def test_bodies_are_limited_however_they_are_sent(cheese):
    with serving(cheese, max_body_bytes=1000) as client:
        assert check(client, "a" * 989).status_code == 200
        assert check(client, "a" * 990).status_code == 413
        assert "1,000 bytes" in check(client, "a" * 5_000_000).json()["error"]["message"]
        with Upload(client, "/v1/check") as upload:
            assert upload.send(b'{"text":').send(b'"Ice is cold."}').end().line()["ok"]
        with Upload(client, "/v1/check") as unfinished:
            assert unfinished.send(b" " * 600).send(b" " * 600).response.status == 413
        with Upload(client, "/v1/stream", LINES) as stream:
            assert stream.send({"text": "Ice is cold. It"}).line() == {"text": "Ice is cold."}
            assert stream.send({"text": "a" * 1000}).line()["error"]["code"] == "too_large"
        assert check(client).json()["text"] == CLEAN


def test_a_stalled_upload_gives_up_its_place(cheese):
    with serving(cheese, max_requests=1, timeout=0.5) as client:
        with Upload(client, "/v1/check") as upload:
            assert upload.send(b"{").response.status == 408
        wait_until(lambda: in_flight(client) == 0)


HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
POST = (
    b"POST /v1/%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: 9999\r\n\r\n{"
)


@pytest.mark.parametrize(
    ("sent", "trickles"),
    [
        pytest.param(b"", False, id="nothing"),
        pytest.param(HEALTH, False, id="half of the headers"),
        pytest.param(HEALTH, True, id="endless headers"),
        pytest.param(HEALTH + b"\r\n" + HEALTH, True, id="the second request's headers"),
        pytest.param(POST % (b"check", b"text/plain"), True, id="a refused body"),
        pytest.param(POST % (b"check", b"application/json"), False, id="a body"),
        pytest.param(POST % (b"stream", LINES.encode()) + b"}\n", False, id="a stream"),
    ],
)
def test_a_connection_that_stalls_is_closed(cheese, sent, trickles):
    def is_closed():
        try:
            if trickles:
                connection.sendall(b"x")
            return connection.recv(4096) == b""
        except TimeoutError:
            return False
        except ConnectionError:
            return True

    with (
        serving(cheese, timeout=0.2) as client,
        socket.create_connection(("127.0.0.1", client.base_url.port)) as connection,
    ):
        connection.sendall(sent)
        connection.settimeout(0.02)
        wait_until(is_closed)


def test_a_slow_check_outlasts_the_wait_for_headers():
    verifier = Paused()
    with serving(verifier, timeout=0.5) as client, Upload(client, "/v1/check") as upload:
        upload.send({"text": TEXT}).end()
        assert verifier.reached.wait(PATIENCE)
        with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as later:
            assert later.recv(1) == b""
        verifier.resume.set()
        assert upload.line()["text"] == CLEAN


def test_clients_that_leave_halfway_cost_nothing(cheese, caplog):
    with serving(cheese) as client:
        with ExitStack() as uploads:
            uploads.enter_context(Upload(client, "/v1/check")).send(b"{")
            uploads.enter_context(Upload(client, "/v1/stream", LINES)).send({"text": TEXT}).line()
            wait_until(lambda: in_flight(client) == 2)
        wait_until(lambda: in_flight(client) == 0)
        assert check(client).json()["text"] == CLEAN
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.parametrize("route", ["check", "score", "stream"])
def test_work_stops_when_its_client_leaves(route):
    verifier = Paused()
    statements = [f"Box {i} is cheese." for i in range(2000)]
    body = {"statements": statements} if route == "score" else {"text": " ".join(statements)}
    with serving(verifier) as client:
        with Upload(client, f"/v1/{route}") as upload:
            upload.send(body).end()
            assert verifier.reached.wait(PATIENCE)
        # It keeps its place while its thread runs, or leaving would get round the bound.
        assert [in_flight(client) for _ in range(5)] == [1] * 5
        verifier.resume.set()
        wait_until(lambda: in_flight(client) == 0)
        assert metric(client, "veraguard_ready") == 1
    assert len(verifier.seen) < 100


COMMAND = """
import sys
from veraguard import Verifier
from veraguard.cli.app import main
from veraguard.testing import FakeVerifier

def score(statement):
    if "broken" in sys.argv:
        raise OSError("the disk is gone")
    if "cheese" in statement:
        print("scoring", flush=True)
        input()
    return 0.02 if "cheese" in statement else 0.98

def load(model, **_):
    verifier = FakeVerifier(score)
    verifier.name = model
    return verifier

Verifier.load = load
main()
"""


@contextmanager
def command(*options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    arguments = [sys.executable, "-c", COMMAND, "serve", *options]
    environment = {**os.environ, "VERAGUARD_API_KEY": "secret"}
    with subprocess.Popen(arguments, text=True, env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_finishes_what_it_began(stop):
    with command("--port", "0", "--action", "drop") as process, ThreadPoolExecutor(1) as pool:
        url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
            assert check(client).status_code == 401
            client.headers["Authorization"] = "Bearer secret"
            answer = pool.submit(check, client)
            assert process.stdout.readline() == "scoring\n"
            process.send_signal(stop)
            assert any("Waiting for connections" in line for line in process.stderr)
            with pytest.raises(httpx.ConnectError):
                client.get("/health")
            _, log = process.communicate("\n", PATIENCE)
            assert answer.result().json()["text"] == CLEAN
    assert process.returncode in (0, -signal.SIGTERM)
    assert "Traceback" not in log
    assert "cheese" not in log


def test_the_command_takes_a_second_opinion():
    with command("--port", "0", "--second-opinion", "other", "--threshold", "0.97") as process:
        url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
            client.headers["Authorization"] = "Bearer secret"
            assert check(client, "Ice is cold.").json()["statements"][0]["decided_by"] == "other"


def test_the_command_stops_with_the_cause_when_it_cannot_serve():
    with command("--port", "0", "--model", "broken") as process:
        assert process.wait(PATIENCE) == 2
        assert process.stderr.read().endswith("cannot load broken: the disk is gone\n")
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        command("--port", str(taken.getsockname()[1])) as process,
    ):
        assert process.wait(PATIENCE) == 2
        assert "cannot listen" in process.stderr.read()
