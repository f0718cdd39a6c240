import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from veraguard import InputError, ModelError, http_client
from veraguard.knowledge import Question, Sampling, ServerGenerator

QUESTIONS = [Question(f"Is box {index} red?", ["yes", "no"]) for index in range(6)]
THREE = Sampling(samples=3, max_tokens=5)
SERVE = Path(sys.executable).with_name("transformers")


def choices(body, most=1000):
    numbers = range(body["seed"], body["seed"] + min(body["n"], most))
    return 200, {"choices": [{"text": f" {body['prompt']} {each}\nInput:"} for each in numbers]}


@pytest.fixture
def mock(monkeypatch):
    """Makes a generator whose server answers by `reply(body)`, and the list of its requests."""
    monkeypatch.setattr(http_client, "_BACK_OFF", lambda _: 0)
    monkeypatch.setattr(http_client, "_PATIENCE_SECONDS", 0)

    def start(reply, **options):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                requests.append(body | {"path": self.path, "key": self.headers["Authorization"]})
                status, answer, *headers = reply(body)
                self.send_response(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        listener = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(listener.shutdown)
        url = f"http://127.0.0.1:{listener.server_port}/v1/"
        return ServerGenerator(url, "small", THREE, prompt="{question}", **options), requests

    with ExitStack() as stack:
        yield start


def test_every_setting_is_sent_and_requests_overlap_up_to_the_limit(mock):
    together, active, peaks = threading.Barrier(3, timeout=30), [], []

    def reply(body):
        active.append(body)
        together.wait()
        peaks.append(len(active))
        active.remove(body)
        return choices(body)

    generator, requests = mock(reply, concurrency=3, api_key="secret")
    for question, samples in zip(QUESTIONS, generator.generate(QUESTIONS), strict=True):
        assert [each.rpartition(" ")[0] for each in samples] == [question.text] * 3
    assert (len(requests), max(peaks)) == (6, 3)
    sent = {"n": 3, "top_p": 0.5, "temperature": 1, "max_tokens": 5, "stop": ["\n"]}
    sent |= {"model": "small", "path": "/v1/completions", "key": "Bearer secret"}
    assert requests[0].items() > sent.items()


@pytest.mark.parametrize(
    ("reply", "counts"),
    [
        (lambda body: choices(body, 1), [3, 2, 1] * 2),
        (lambda body: choices(body, 2), [3, 1] * 2),
        (lambda body: (400, "too many") if body["n"] > 1 else choices(body), [3, *[1] * 6]),
    ],
    ids=["ignored", "capped", "refused"],
)
def test_missing_samples_are_made_up(mock, reply, counts):
    generator, requests = mock(reply, concurrency=1)
    expected = list(mock(choices)[0].generate(QUESTIONS[:2]))
    assert list(generator.generate(QUESTIONS[:2])) == expected
    assert [each["n"] for each in requests] == counts


def test_settings_that_a_reasoning_model_refuses_are_left_out(mock):
    def reply(body):
        for name in body.keys() & {"max_tokens", "top_p", "stop"}:
            return 400, {"error": {"message": f"Unsupported parameter: '{name}'.", "param": name}}
        return 200, {"choices": [{"message": {"content": "\n\nIce is cold.\nMore."}}] * body["n"]}

    generator, requests = mock(reply, chat=True, concurrency=1)
    assert list(generator.generate(QUESTIONS)) == [["Ice is cold."] * 3] * 6
    assert len(requests) == 3 + 6
    assert requests[-1].keys() >= {"temperature", "seed"}


def test_extra_replaces_and_removes_fields(mock):
    extra = {"temperature": 0.2, "stop": None, "max_completion_tokens": 900}
    generator, requests = mock(choices, extra=extra)
    list(generator.generate(QUESTIONS[:1]))
    assert requests[0].items() > {"temperature": 0.2, "max_completion_tokens": 900}.items()
    assert not requests[0].keys() & {"stop", "max_tokens"}
    generator, _ = mock(lambda _: (400, {"error": {"message": "bad temperature"}}), extra=extra)
    with pytest.raises(ModelError, match="bad temperature"):
        list(generator.generate(QUESTIONS[:1]))


def test_the_key_of_stored_samples_stays_the_same():
    generator = ServerGenerator(
        "http://a.invalid/v1/", "m", THREE, prompt="{question}", extra={"a": 1}
    )
    sampling = {"samples": 3, "max_tokens": 5, "top_p": 0.5, "temperature": 1.0, "seed": 0}
    endpoint = "http://a.invalid/v1/completions"
    assert generator.identity() == [endpoint, "m", "{question}", sampling, {"a": 1}]


def test_overload_is_waited_out(mock, monkeypatch):
    waits, real = [], http_client._wait
    monkeypatch.setattr(http_client, "_wait", lambda state: waits.append(real(state)) or 0)
    faults = [(429, "", ("Retry-After", "7")), (503, "", ("retry-after-ms", "20"))]
    generator, _ = mock(lambda body: faults.pop(0) if faults else choices(body))
    assert list(map(len, generator.generate(QUESTIONS[:1]))) == [3]
    assert waits == [7, 0.02]


@pytest.mark.parametrize(
    ("status", "answer", "tries", "message"),
    [
        (503, {"error": {"message": "overloaded"}}, 3, "HTTP 503.*overloaded"),
        (401, "secret is wrong", 1, r"HTTP 401: .\[the key\] is wrong"),
        (404, "no such model", 1, "/v1/completions answered HTTP 404"),
        (307, "", 1, "HTTP 307"),
        (400, "prompt too long", 2, "prompt too long"),
        (200, {"choices": []}, 1, "no choices"),
        (200, {"error": "engine died"}, 1, "engine died"),
        (200, {"choices": [{"text": 7}]}, 1, "no choices"),
    ],
)
def test_other_faults_stop_the_run(mock, status, answer, tries, message):
    generator, requests = mock(lambda _: (status, answer), api_key="secret")
    with pytest.raises(ModelError, match=message):
        list(generator.generate(QUESTIONS[:1]))
    assert len(requests) == tries


def test_a_server_that_does_not_sample_is_pointed_out(mock, caplog):
    list(mock(choices)[0].generate(QUESTIONS))
    assert not caplog.text
    list(mock(lambda body: choices(body | {"seed": 0}, 1))[0].generate(QUESTIONS))
    assert "may not be sampling" in caplog.text


def test_chat_replies(mock):
    replies = [{"message": {"content": each}} for each in ["Knowledge: Ice is cold.", None, "Hot."]]
    generator, requests = mock(lambda _: (200, {"choices": replies}), chat=True)
    assert list(generator.generate(QUESTIONS[:1])) == [["Ice is cold.", "", "Hot."]]
    assert requests[0]["path"] == "/v1/chat/completions"
    assert requests[0]["messages"] == [{"role": "user", "content": QUESTIONS[0].text}]


def test_a_server_that_is_not_there():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        generator = ServerGenerator(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", "small")
        with pytest.raises(ModelError, match="no answer from"):
            list(generator.generate(QUESTIONS))
    with pytest.raises(InputError, match="must look like"):
        ServerGenerator("nowhere", "small")


@pytest.mark.skipif(not SERVE.exists(), reason="needs the transformers command")
def test_a_real_server_that_ignores_n(tiny_llama, tmp_path):
    model = shutil.copytree(tiny_llama, tmp_path / "model")
    tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.add_tokens(["\n"])  # the server refuses a stop that its model cannot write
    tokenizer.save_pretrained(model)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [SERVE, "serve", model, "--host", "127.0.0.1", "--port", str(port)]
    quiet = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=quiet)
    try:
        for _ in range(1200):
            assert process.poll() is None, (tmp_path / "log").read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        url = f"http://127.0.0.1:{port}/v1"
        extra = {"generation_config": '{"do_sample": true, "top_k": 0}'}
        found = list(ServerGenerator(url, str(model), THREE, extra=extra).generate(QUESTIONS[:2]))
    finally:
        process.terminate()
        process.wait()
    assert list(map(len, found)) == [3, 3]
    assert all(len(set(samples)) > 1 for samples in found)
