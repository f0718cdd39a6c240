"""A real server and a scripted upstream on loopback, and clients that go a byte at a time."""

import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import uvicorn

from veraguard import Guard
from veraguard.integrations.server import create_app
from veraguard.integrations.server.running import configure
from veraguard.testing import FakeVerifier

PATIENCE = 30
TEXT = "Ice is cold. Rocks are cheese. Fire is hot."
CLEAN = "Ice is cold. Fire is hot."
L1 = ["Ice is cold. The moon", " is made of", " cheese. Fire", " is hot."]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


@contextmanager
def running(app, port=0):
    """Yield a client for `app` under uvicorn."""
    options = {"port": port, "log_config": None, "timeout_graceful_shutdown": 5}
    is_ours = hasattr(app.state, "service")
    config = configure(app, **options) if is_ours else uvicorn.Config(app, ws="none", **options)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: server.started)
        url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False, verify=False) as client:
            client.url = url
            yield client
    finally:
        server.should_exit = True
        thread.join(PATIENCE)


def serving(verifier, action="drop", *, scope=True, port=0, **options):
    return running(create_app(Guard(verifier, action, scope=scope), **options), port)


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), 0)


def in_flight(client):
    return metric(client, "veraguard_requests_in_flight")


class Paused(FakeVerifier):
    """Stops at each sentence about cheese until `resume` is set, and then raises `error` if any."""

    def __init__(self, error=None):
        super().__init__(self._score)
        self.reached, self.resume = threading.Event(), threading.Event()
        self.error, self.seen = error, []

    def _score(self, statement):
        self.seen.append(statement)
        if "cheese" not in statement:
            return 0.98
        self.reached.set()
        assert self.resume.wait(PATIENCE)
        if self.error:
            raise self.error
        return 0.02


class Upload:
    """A chunked POST whose answer can be read while its body is still being sent."""

    def __init__(self, client, path, content_type="application/json"):
        self.socket = socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE)
        self.socket.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n"
            "Transfer-Encoding: chunked\r\n\r\n".encode()
        )
        self._response = None

    def send(self, data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n"
        self.socket.sendall(b"%x\r\n%s\r\n" % (len(data), data))
        return self

    def end(self):
        return self.send(b"")

    @property
    def response(self):
        if self._response is None:
            self._response = HTTPResponse(self.socket)
            self._response.begin()
        return self._response

    def line(self):
        return json.loads(self.response.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._response:
            self._response.close()
        self.socket.close()


class Reply(BaseHTTPRequestHandler):
    """What an upstream's script is given: the request, and ways to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(self)
        self.close_connection = True
        with suppress(ConnectionError):
            self.server.script(self)

    do_GET = do_POST

    def log_message(self, *_):
        pass

    def start(self, status=200, kind="text/event-stream", headers=None):
        self.send_response(status)
        fixed = {"Content-Type": kind, "Transfer-Encoding": "chunked", "Connection": "close"}
        for name, value in {**fixed, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def write(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end(self):
        self.write(b"")

    def whole(self, body, status=200, headers=None):
        self.start(status, "application/json", headers)
        self.write(body if isinstance(body, bytes) else json.dumps(body).encode())
        self.end()

    def event(self, value):
        self.write(f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode())

    def say(self, *texts):
        for text in texts:
            self.event(chunk({"content": text}))

    def stop(self):
        self.event(chunk({}, "stop"))
        self.write(b"data: [DONE]\n\n")
        self.end()

    def answer(self, texts):
        """Streamed or whole, as the request asks."""
        if json.loads(self.body).get("stream"):
            self.start()
            self.say(*texts)
            self.stop()
        else:
            self.whole(completion("".join(texts)))


def chunk(delta, finish_reason=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
    return {"id": "c1", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}


def completion(text):
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": "c1", "object": "chat.completion", "model": "m", "choices": [choice]}


@contextmanager
def scripted(script):
    """Yield a server that answers each request by calling `script` with a `Reply`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Reply) as server:
        server.script, server.requests = script, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
