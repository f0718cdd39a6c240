import time
from email.utils import formatdate

import pytest

from tests.integrations.server_helpers import scripted
from veraguard import ModelError, http_client
from veraguard.http_client import Client, asked_wait


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, 0),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "9999"}, 60),
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after-ms": "nan", "retry-after": "2"}, 2),
        ({"retry-after": formatdate(1_000_030, usegmt=True)}, 30),
        ({"retry-after": formatdate(999_000, usegmt=True)}, 0),
        ({"retry-after": "Mon, 01 Jan 99999 00:00:00 GMT"}, 0),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "-3"}, 0),
    ],
)
def test_the_wait_that_a_server_asks_for(monkeypatch, headers, seconds):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert asked_wait(headers) == seconds


def test_a_dropped_connection_is_tried_again_and_overload_is_waited_out(monkeypatch):
    waits, wait = [], http_client._wait
    monkeypatch.setattr(http_client, "_wait", lambda state: waits.append(wait(state)) or 0)
    replies = [None, (b"", 502), *[(b"", 429, {"Retry-After-Ms": "1500"})] * 4, (b"done",)]
    with scripted(lambda reply: (each := replies.pop(0)) and reply.whole(*each)) as server:
        assert Client(server.url, None, "UNSET").request("/") == b"done"
    assert waits == [0, 0, 1.5, 1.5, 1.5, 1.5]


def test_an_endless_answer_is_refused(monkeypatch):
    monkeypatch.setattr(http_client, "_MAX_ANSWER_BYTES", 100)
    with (
        scripted(lambda reply: reply.whole(b" " * 101)) as server,
        pytest.raises(ModelError, match="over 100 bytes"),
    ):
        Client(server.url, None, "UNSET").request("/")
