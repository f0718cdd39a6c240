"""A server on the loopback interface that plays back answers to the makers' real clients."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from veraguard import Guard, guarded


class Playback(BaseHTTPRequestHandler):
    def reply_to(self, request):
        return self.server.replies.pop(0)

    def do_POST(self):
        reply = self.reply_to(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        kind, body = "application/json", json.dumps(reply)
        if isinstance(reply, list):
            names = (f"event: {each['type']}\n" if "type" in each else "" for each in reply)
            events = (f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, reply, strict=True))
            kind, body = "text/event-stream", "".join(events)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture(scope="session")
def playback():
    with HTTPServer(("127.0.0.1", 0), Playback) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def serve(playback, monkeypatch):
    """Takes the answers, a list being a stream, and returns a client's keywords."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def start(*replies):
        playback.replies = list(replies)
        url = f"http://127.0.0.1:{playback.server_port}"
        return {"base_url": url, "api_key": "none", "max_retries": 0}

    return start


@pytest.fixture
def reports():
    return []


@pytest.fixture
def drop(cheese, reports):
    return guarded(Guard(cheese, "drop"), on_report=reports.append)
