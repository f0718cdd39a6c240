"""The proxy's transport: headers, keys, framing, and connections that break."""

import json
import runpy
import threading
from contextlib import contextmanager
from pathlib import Path

import openai
import pytest
import typer
from typer.testing import CliRunner

from tests.integrations.server_helpers import (
    CLEAN,
    L1,
    PATIENCE,
    TEXT,
    Paused,
    Upload,
    chunk,
    completion,
    in_flight,
    scripted,
    serving,
    wait_until,
)
from veraguard import Guard, ModelError
from veraguard.integrations.server.commands import serve
from veraguard.testing import FakeVerifier

SERVER = "veraguard.integrations.server"
CHAT = "/v1/chat/completions"
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Tell me facts."}]}
STREAMED = {**REQUEST, "stream": True}
ERROR = {"error": {"message": "the engine died", "type": "server_error", "code": 500}}


@contextmanager
def proxying(verifier, script, action="drop", **options):
    with (
        scripted(script) as upstream,
        serving(verifier, action, upstream=upstream.url, **options) as client,
        openai.OpenAI(base_url=f"{client.url}/v1", api_key="theirs", max_retries=0) as chat,
    ):
        client.upstream, client.create = upstream, chat.chat.completions.create
        yield client


def texts(chunks):
    return (text for each in chunks for choice in each.choices if (text := choice.delta.content))


def payloads(response):
    lines = [line[6:] for line in response.text.split("\n") if line.startswith("data: ")]
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


def test_everything_else_passes_through(cheese):
    answer = {**completion("Ice is cold."), "usage": {"total_tokens": 7}, "vendor": [1]}
    headers = {"X-Request-Id": "r1", "Set-Cookie": "user=a", "Access-Control-Allow-Origin": "*"}
    body = b'{"messages": [],  "top_k": 1.50, "image": "%s"}' % (b"A" * 2_000_000)
    with proxying(cheese, lambda reply: reply.whole(answer, headers=headers)) as client:
        sent = {"Content-Type": "application/json", "OpenAI-Project": "p"}
        response = client.post(f"{CHAT}?api-version=1", content=body, headers=sent)
        assert client.get("/v1/models").json() == answer
    first, second = client.upstream.requests
    assert (first.path, first.body) == (f"{CHAT}?api-version=1", body)
    assert (first.headers["openai-project"], second.path) == ("p", "/v1/models")
    assert "cookie" not in second.headers
    found = {"ok": True, "flagged": [], "checked": 1, "unchecked": 0}
    assert response.json() == {**answer, "veraguard": found}
    assert [name for name in headers if name in response.headers] == ["X-Request-Id"]


def test_choices_tools_usage_and_odd_framing_survive_a_stream(cheese):
    call = chunk({"tool_calls": [{"index": 0, "function": {"arguments": '"cheese"'}}]}, index=2)
    usage = {"choices": [], "usage": {"total_tokens": 7}}
    sent = [
        chunk({"content": "Rocks are cheese. Ice is"}, index=1),
        chunk({"content": "Fire 🔥 is\u2028hot."}),
        call,
        chunk({"content": " cold."}, "stop", index=1),
        usage,
    ]

    def script(reply):
        reply.start()
        events = "".join(f"data:{json.dumps(each, ensure_ascii=False)}\r\n\r\n" for each in sent)
        for byte in f": ping\r\n\r\n{events}data: [DONE]".encode():
            reply.write(bytes([byte]))
        reply.end()

    with proxying(cheese, script) as client:
        *chunks, done = payloads(client.post(CHAT, json=STREAMED))
    answers = ["", "", ""]
    for choice in (choice for each in chunks for choice in each["choices"]):
        answers[choice["index"]] += choice["delta"].get("content", "")
    assert answers == ["Fire 🔥 is\u2028hot.", "Ice is cold.", ""]
    assert (chunks[2], chunks[4], done) == (call, usage, "[DONE]")
    assert chunks[-1]["veraguard"]["flagged"] == [{"choice": 1, "score": 0.02}]


@pytest.mark.parametrize(
    ("options", "sent", "forwarded"),
    [
        ({}, {"Authorization": "Bearer theirs"}, "Bearer theirs"),
        ({"upstream_key": "up"}, {"Authorization": "Bearer theirs"}, "Bearer up"),
        ({"api_key": "ours"}, {"Authorization": "bearer  ours", "Api-Key": "ours"}, None),
        ({"api_key": "ours", "upstream_key": "up"}, {"Authorization": "Bearer ours"}, "Bearer up"),
        ({"api_key": "ours"}, {"X-Veraguard-Key": "ours", "Authorization": "Bearer b"}, "Bearer b"),
    ],
)
def test_our_key_never_goes_upstream(cheese, options, sent, forwarded):
    with proxying(cheese, lambda reply: reply.answer([TEXT]), **options) as client:
        assert client.post(CHAT, json=REQUEST, headers=sent).status_code == 200
    headers = client.upstream.requests[0].headers
    assert headers["authorization"] == forwarded
    assert "ours" not in str(headers)


def test_the_upstreams_errors_pass_through(cheese):
    with proxying(cheese, lambda reply: reply.whole(ERROR, 503, {"Retry-After": "7"})) as client:
        for request in (REQUEST, STREAMED):
            response = client.post(CHAT, json=request)
            assert (response.status_code, response.json()) == (503, ERROR)
            assert response.headers["retry-after"] == "7"


def test_an_answer_that_cannot_be_checked_is_withheld(cheese):
    scripts = [
        lambda reply: reply.whole(b"<p>Rocks are cheese.</p>"),
        lambda reply: reply.whole({"choices": [{"text": TEXT}]}),
        lambda reply: reply.whole({"output": TEXT}),
        lambda reply: reply.whole({}, 307, {"Location": "/elsewhere"}),
        lambda reply: reply.start(200, "application/json"),
        lambda reply: None,
    ]
    with proxying(cheese, None) as client:
        for client.upstream.script in scripts:
            response = client.post(CHAT, json=REQUEST)
            assert response.status_code == 502
            assert "cheese" not in response.text


@pytest.mark.parametrize("error", [None, ModelError("out of memory")])
def test_text_is_held_until_it_is_checked(error):
    verifier, first_arrived = Paused(error), threading.Event()

    def script(reply):
        reply.start()
        reply.say(L1[0])
        assert first_arrived.wait(PATIENCE)
        reply.say(*L1[1:])
        reply.stop()

    with proxying(verifier, script) as client:
        stream = texts(client.create(**STREAMED))
        assert next(stream) == "Ice is cold."
        first_arrived.set()
        assert verifier.reached.wait(PATIENCE)
        assert client.get("/health").status_code == 200
        verifier.resume.set()
        if error:
            with pytest.raises(openai.APIError, match="out of memory"):
                next(stream)
        else:
            assert list(stream) == [" Fire is hot."]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (lambda reply: None, "broke off"),
        (lambda reply: reply.end(), "ended before"),
        (lambda reply: reply.event(ERROR), "the engine died"),
        (lambda reply: reply.event({**chunk({"content": "cheese."}), **ERROR}), "the engine died"),
        (lambda reply: reply.write(b"data: {oops\n\n"), "not a JSON object"),
        (lambda reply: reply.wfile.write(b"Rocks are cheese.\r\n"), "broke off"),
        (lambda reply: reply.rfile.read(1), "Timeout"),
    ],
)
def test_a_stream_that_breaks_ends_in_an_error_and_the_server_goes_on(cheese, ending, message):
    def script(reply):
        reply.start()
        reply.say(*L1[:2])
        ending(reply)

    with proxying(cheese, script, timeout=2 if message == "Timeout" else PATIENCE) as client:
        stream = texts(client.create(**STREAMED))
        assert next(stream) == "Ice is cold."
        with pytest.raises(openai.APIError, match=message) as raised:
            next(stream)
        assert "cheese" not in str(raised.value.body)
        client.upstream.script = lambda reply: reply.answer([TEXT])
        assert "".join(texts(client.create(**STREAMED))) == CLEAN
        wait_until(lambda: in_flight(client) == 0)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_client_that_leaves_hangs_up_on_the_upstream(cheese, streamed):
    asked, hung_up = threading.Event(), threading.Event()

    def script(reply):
        if streamed:
            reply.start()
            reply.say(TEXT)
        asked.set()
        reply.rfile.read(1)
        hung_up.set()

    with proxying(cheese, script) as client:
        with Upload(client, CHAT) as upload:
            upload.send({**REQUEST, "stream": streamed}).end()
            assert asked.wait(PATIENCE)
            assert not streamed or b"Ice is cold." in upload.response.readline()
        assert hung_up.wait(PATIENCE)
        wait_until(lambda: in_flight(client) == 0)


def test_the_examples_run(cheese, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / name))
        return capsys.readouterr().out

    monkeypatch.setenv("VERAGUARD_API_KEY", "secret")
    with proxying(cheese, lambda reply: reply.answer(TEXT), api_key="secret") as client:
        assert run("proxy_client.py", "m", client.url).count(CLEAN) == 2
        printed = run("server_client.py", client.url)
    assert all(part in printed for part in (CLEAN, "[0.98, 0.02]", '"done":true'))


@pytest.mark.pretrained
def test_a_real_chat_model_behind_the_proxy():
    from tests.integrations.smol import generate

    written, doomed = [], []

    def record(tokens):
        for token in tokens:
            written[-1] += token
            yield token

    def script(reply):
        request = json.loads(reply.body)
        written.append("")
        reply.answer(record(generate(request["messages"], request["max_tokens"])))

    def score(text):
        """Whatever the model writes, the first sentence to be scored goes."""
        if written and text in written[-1] and not doomed:
            doomed.append(text)
        return 0.02 if text in doomed else 0.98

    verifier = FakeVerifier(score)
    question = [{"role": "user", "content": "Give me some tips for looking after a cat."}]
    request = {"model": "smol", "messages": question, "max_tokens": 70}
    with proxying(verifier, script) as client:
        whole = client.create(**request).choices[0].message.content
        pieces = list(texts(client.create(**request, stream=True)))
    expected = Guard(verifier, "drop").check(written[0])
    assert len(expected.flagged) == 1
    assert whole == "".join(pieces) == expected.text != ""


@pytest.mark.parametrize(("options", "expected"), [([], True), (["--no-use-question"], False)])
def test_serve_passes_on_the_switch_for_context(monkeypatch, options, expected):
    given, command = {}, typer.Typer()
    monkeypatch.setattr(f"{SERVER}.app.create_app", lambda _, **keywords: given.update(keywords))
    monkeypatch.setattr(f"{SERVER}.running.run", lambda *_, **__: None)
    command.command()(serve)
    assert CliRunner().invoke(command, options).exit_code == 0
    assert given["use_question"] is expected
