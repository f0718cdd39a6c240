"""Each endpoint of the proxy with its maker's client. All the tests share one pair of servers."""

import json
from contextlib import ExitStack, asynccontextmanager

import anthropic
import openai
import pytest
from fastapi import FastAPI
from pydantic import BaseModel

from tests.formats import test_anthropic_client as messages
from tests.formats import test_openai_client as wire
from tests.integrations.server_helpers import CLEAN, TEXT, chunk, completion, running, scripted
from veraguard import Guard, ModelError, Verifier
from veraguard.formats import FORMATS
from veraguard.integrations.server import create_app
from veraguard.integrations.server.endpoints import ENDPOINTS
from veraguard.verifiers.claims import Assessment

pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

CHAT, LEGACY, RESPONSES, MESSAGES = PATHS = list(ENDPOINTS)
TURNS = [
    {"role": "user", "content": "Tom is a vegan."},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "content": "Tell me facts."},
]
REQUESTS = {
    CHAT: {"model": "m", "messages": TURNS},
    LEGACY: {"model": "m", "prompt": "Tom is a vegan. Tell me facts."},
    RESPONSES: {"model": "m", "input": TURNS},
    MESSAGES: {"model": "m", "max_tokens": 9, "messages": TURNS},
}
CODE = "\n\n```\nx = 1\n```"
FOUND = {"ok": False, "flagged": [{"choice": 0, "score": 0.02}], "checked": 3, "unchecked": 0}
CLAIMS = []


class Answer(BaseModel):
    answer: str


class Backend:
    def assess(self, claims):
        CLAIMS.extend(claims)
        if any("Stones" in claim.text for claim in claims):
            raise ModelError("out of memory")
        return [Assessment(0.02 if "cheese" in claim.text else 0.98) for claim in claims]


def legacy(text, reason="stop"):
    choice = {"index": 0, "text": text, "finish_reason": reason}
    return {"object": "text_completion", "choices": [choice]}


def whole(path, text):
    make = {CHAT: completion, LEGACY: legacy, RESPONSES: wire.response}.get(path)
    return make(text) if make else messages.message(messages.text(text))


def streamed(path, text):
    if path == LEGACY:
        return [*(legacy(piece, None) for piece in wire.pieces(text)), legacy("")]
    make = {CHAT: wire.chunks, RESPONSES: wire.events}.get(path)
    return make(text) if make else messages.events(messages.text(text))


def unfinished(path, text):
    return streamed(path, text)[: {RESPONSES: -4, MESSAGES: -3}.get(path, -1)]


class Proxy:
    """A mounted app for each set of options, and the makers' clients for them."""

    def __init__(self, http, upstream, stack):
        self.http, self.upstream = http, upstream
        options = {"api_key": "theirs", "max_retries": 0}
        self._openai = stack.enter_context(openai.OpenAI(base_url=http.url, **options))
        self._anthropic = stack.enter_context(anthropic.Anthropic(base_url=http.url, **options))

    def api(self, app, path, **options):
        url = f"{self.http.url}/{app}"
        if path == MESSAGES:
            return self._anthropic.with_options(base_url=url, **options).messages
        client = self._openai.with_options(base_url=f"{url}/v1", **options)
        return {CHAT: client.chat.completions, LEGACY: client.completions}.get(
            path, client.responses
        )

    def post(self, app, path, **fields):
        return self.http.post(f"/{app}{path}", json=REQUESTS[path] | fields)

    def play(self, answer, status=200, headers=None):
        """Have the upstream send a body, or a list of events and raw bytes."""

        def script(reply):
            if not isinstance(answer, list):
                return reply.whole(answer, status, headers)
            reply.start()
            for each in answer:
                is_raw = isinstance(each, bytes)
                reply.write(each if is_raw else f"data: {json.dumps(each)}\n\n".encode())
            return reply.end()

        self.upstream.script = script


@pytest.fixture(scope="module")
def proxy():
    with ExitStack() as stack:
        upstream, site = stack.enter_context(scripted(None)), FastAPI()
        for name, action, options in [
            ("flag", "flag", {}),
            ("drop", "drop", {}),
            ("raise", "raise", {}),
            ("alone", "drop", {"use_question": False, "api_key": "theirs"}),
            ("keyed", "drop", {"api_key": "ours", "upstream_key": "up"}),
        ]:
            guard = Guard(Verifier(Backend, "spy"), action)
            app = create_app(guard, upstream=upstream.url, **options)
            site.mount(f"/{name}", app)
            site.router.lifespan_context = _both(site.router.lifespan_context, app)
        yield Proxy(stack.enter_context(running(site)), upstream, stack)


def _both(outer, app):
    @asynccontextmanager
    async def lifespan(site):
        async with outer(site), app.router.lifespan_context(app):
            yield

    return lifespan


def text_in(path, answer):
    if path == CHAT:
        return answer.choices[0].message.content
    if path == LEGACY:
        return answer.choices[0].text
    return answer.output_text if path == RESPONSES else answer.content[0].text


def piece_in(path, event):
    if path in (CHAT, LEGACY):
        return (event.choices[0].delta.content or "") if path == CHAT else event.choices[0].text
    if event.type == "response.output_text.delta":
        return event.delta
    return event.delta.text if event.type == "content_block_delta" else ""


def events_in(response):
    lines = response.text.split("\n")
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def test_every_format_is_served():
    assert [each.format for each in ENDPOINTS.values()] == list(FORMATS.values())


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("action", "kept"), [("flag", TEXT), ("drop", CLEAN)])
def test_answers_are_guarded_and_counted_whole_and_streamed(proxy, path, action, kept):
    api = proxy.api(action, path)
    proxy.play(whole(path, TEXT + CODE), headers={"X-Veraguard-Ok": "true"})
    raw = api.with_raw_response.create(**REQUESTS[path])
    proxy.play(streamed(path, TEXT + CODE))
    answer, events = raw.parse(), list(api.create(**REQUESTS[path], stream=True))
    assert text_in(path, answer) == "".join(piece_in(path, e) for e in events) == kept + CODE
    shown = {"text": "Rocks are cheese.", "start": 13, "end": 30} if action == "flag" else {}
    found = FOUND | {"flagged": [FOUND["flagged"][0] | shown], "unchecked": 1}
    assert answer.veraguard == events[-1].veraguard == found
    headers = [raw.headers[f"x-veraguard-{name}"] for name in ("ok", "checked", "unchecked")]
    assert headers == ["false", "3", "1"]
    assert proxy.upstream.requests[-1].path == path


@pytest.mark.parametrize(
    ("path", "keyword"),
    [(CHAT, "response_format"), (RESPONSES, "text_format"), (MESSAGES, "output_format")],
)
def test_the_parse_and_stream_helpers(proxy, path, keyword):
    api, text = proxy.api("drop", path), json.dumps({"answer": TEXT})
    request = {**REQUESTS[path], keyword: Answer}
    proxy.play(whole(path, text))
    parsed = api.parse(**request)
    proxy.play(streamed(path, text))
    with api.stream(**request) as stream:
        events = list(stream)
        if path == CHAT:
            final, last = stream.get_final_completion(), [e for e in events if e.type == "chunk"]
            objects, ending = [a.choices[0].message.parsed for a in (parsed, final)], last[-1].chunk
        elif path == RESPONSES:
            ending = stream.get_final_response()
            objects = [parsed.output_parsed, ending.output_parsed]
        else:
            objects = [parsed.parsed_output, stream.get_final_message().parsed_output]
            ending = events[-2]
    assert objects == [Answer(answer=CLEAN)] * 2
    assert parsed.veraguard == ending.veraguard
    assert (parsed.veraguard["flagged"], parsed.veraguard["checked"]) == (FOUND["flagged"], 3)
    assert "cheese" not in repr(events)


@pytest.mark.parametrize("path", PATHS)
def test_raise_is_an_error_with_the_counts(proxy, path):
    api, maker = proxy.api("raise", path), anthropic if path == MESSAGES else openai
    proxy.play(whole(path, TEXT))
    with pytest.raises(maker.UnprocessableEntityError, match="implausible") as raised:
        api.create(**REQUESTS[path])
    response = raised.value.response
    assert (response.json()["veraguard"], response.headers["x-veraguard-checked"]) == (FOUND, "3")
    assert response.json().get("type") == ("error" if path == MESSAGES else None)
    proxy.play(streamed(path, TEXT))
    pieces = []
    with pytest.raises(maker.APIError, match="implausible"):
        pieces.extend(piece_in(path, each) for each in api.create(**REQUESTS[path], stream=True))
    assert "".join(pieces) == "Ice is cold."
    stream = proxy.post("raise", path, stream=True)
    assert events_in(stream)[-1]["veraguard"] == FOUND | {"checked": 2}
    assert "chee" not in stream.text + response.text


@pytest.mark.parametrize(
    "message",
    [
        {"content": [{"type": "output_text", "text": TEXT}]},
        {"content": [{"text": TEXT}]},
        {"content": None, "audio": {"data": "UklG", "transcript": TEXT}},
    ],
)
def test_odd_parts_and_transcripts_are_checked(proxy, message):
    for answer in ({"choices": [{"message": message}]}, [chunk(message), chunk({}, "stop")]):
        proxy.play(answer)
        response = proxy.post("drop", CHAT)
        assert (events_in(response) or [response.json()])[-1]["veraguard"] == FOUND
        assert "Fire is hot." in response.text
        assert "cheese" not in response.text and "UklG" not in response.text


def test_speech_without_a_transcript_is_said_to_be_unchecked(proxy):
    proxy.play({"choices": [{"message": {"audio": {"data": "UklG"}}}]})
    found = proxy.post("drop", CHAT).json()["veraguard"]
    assert (found["checked"], found["unchecked"]) == (0, 1)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("action", ["drop", "raise"])
def test_no_other_field_carries_a_copy(proxy, path, action):
    def with_copies(body, text):
        choices = [{"text": text, **each} for each in body.get("choices", [])]
        return {**body, "__verbose": {"content": text}} | ({"choices": choices} if choices else {})

    proxy.play(with_copies(whole(path, TEXT), TEXT), headers={"X-Debug": TEXT})
    response = proxy.post(action, path)
    assert "Rocks" not in response.text + str(response.headers)
    *events, last = streamed(path, TEXT)
    pieces = [next((p for p in wire.pieces(TEXT) if f'"{p}"' in json.dumps(e)), "") for e in events]
    proxy.play([*map(with_copies, events, pieces), {**last, "__verbose": {"content": TEXT}}])
    response = proxy.post(action, path, stream=True)
    assert events_in(response)[-1]["veraguard"]["flagged"] == FOUND["flagged"]
    assert not any(piece in response.text for piece in ("ocks", "chee"))


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("action", ["drop", "raise"])
def test_an_error_does_not_quote_the_sentence(proxy, path, action):
    problem = {"message": 'Bad output: "Rocks are cheese."', "failed_generation": TEXT, "code": 7}
    for status in (400, 200):
        proxy.play({"error": problem, **completion(TEXT)}, status, {"Retry-After": "7"})
        response = proxy.post(action, path)
        assert (response.status_code, response.headers["retry-after"]) == (status, "7")
        assert response.json()["error"]["failed_generation"] == CLEAN
        assert "cheese" not in response.text
    proxy.play(f"<html><p>{TEXT}</p></html>".encode(), 500)
    response = proxy.post(action, path)
    assert (response.status_code, "cheese" in response.text) == (500, False)
    for error in (
        {"error": problem},
        {"error": "Rocks are cheese."},
        {"type": "error", **problem},
        b"event: error\ndata: %s\n\n" % json.dumps(problem).encode(),
        b"error: %s\n\ndata: [DONE]\n\n" % json.dumps(problem).encode(),
    ):
        proxy.play([*unfinished(path, "Ice is cold. Rocks are chee"), error])
        response = proxy.post(action, path, stream=True)
        last = events_in(response)[-1]
        assert last["error"] and last["veraguard"] == {"flagged": [], "checked": 1, "unchecked": 0}
        assert "chee" not in response.text and "[DONE]" not in response.text
        assert ("event: error\n" in response.text) == (path in (RESPONSES, MESSAGES))


def test_a_failed_response_keeps_its_checked_output(proxy):
    error = {"code": "server_error", "message": "Ice is cold. Trees are cheese."}
    failed = {**wire.response(TEXT), "status": "failed", "error": error}
    api = proxy.api("drop", RESPONSES)
    proxy.play(failed)
    first = api.create(**REQUESTS[RESPONSES])
    proxy.play([*unfinished(RESPONSES, TEXT), {"type": "response.failed", "response": failed}])
    *_, last = api.create(**REQUESTS[RESPONSES], stream=True)
    for each in first, last.response:
        assert (each.output_text, each.error.message) == (CLEAN, "Ice is cold.")


def test_an_error_that_cannot_be_checked_keeps_its_status(proxy):
    proxy.play({"error": {"message": "Stones are cheese."}}, 429, {"Retry-After": "7"})
    response = proxy.post("drop", MESSAGES)
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.json()["error"]["type"] == "rate_limit_error"
    assert "cheese" not in response.text
    assert "cheese" in proxy.post("flag", MESSAGES).text


@pytest.mark.parametrize("path", PATHS)
def test_a_stream_in_another_format_or_cut_short_is_an_error(proxy, path):
    native = [{"content": piece} for piece in wire.pieces(TEXT)]
    others = [streamed(other, TEXT) for other in PATHS if other != path]
    for events in [[*native, b"data: [DONE]\n\n"], *others, unfinished(path, "Rocks are cheese.")]:
        proxy.play(events)
        response = proxy.post("drop", path, stream=True)
        assert events_in(response)[-1]["error"]["code"] == "upstream_error"
        assert "chee" not in response.text


def test_events_before_and_after_the_answer_are_kept(proxy):
    sources, usage = {"sources": ["a"]}, {"choices": [], "usage": {"total_tokens": 7}}
    proxy.play([sources, *streamed(CHAT, TEXT), usage])
    first, *_, last = events_in(proxy.post("drop", CHAT, stream=True))
    assert (first, last) == (sources, {**usage, "veraguard": FOUND})


def test_half_an_emoji_harms_neither_a_request_nor_an_answer(proxy):
    proxy.play([chunk({"content": "Fire \ud83d"}), chunk({"content": "\udd25 is hot."}, "stop")])
    body = json.dumps({"messages": [{"role": "user", "content": "Hi \ud83d"}]})
    options = {"content": body, "headers": {"Content-Type": "application/json"}}
    events = events_in(proxy.http.post(f"/drop{CHAT}", **options))
    assert "".join(each["choices"][0]["delta"]["content"] for each in events) == "Fire 🔥 is hot."
    assert proxy.upstream.requests[-1].body == body.encode()
    proxy.play(completion("Fire is hot \ud83d"))
    assert "hot \\ufffd" in proxy.http.post(f"/drop{CHAT}", **options).text


def test_stored_and_background_answers_are_refused(proxy):
    api, asked = proxy.api("drop", RESPONSES), len(proxy.upstream.requests)
    with pytest.raises(openai.BadRequestError, match="background"):
        api.create(**REQUESTS[RESPONSES], background=True)
    for fetch in (api.retrieve, api.input_items.list, proxy.api("drop", CHAT).retrieve):
        with pytest.raises(openai.NotFoundError, match="stored"):
            fetch("r")
    for call in (lambda: api.cancel("r"), proxy.api("drop", CHAT).list):
        with pytest.raises(openai.APIStatusError):
            call()
    assert len(proxy.upstream.requests) == asked


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("app", ["drop", "alone"])
def test_the_whole_conversation_is_the_context_unless_that_is_turned_off(proxy, path, app):
    for make in (whole, streamed):
        CLAIMS.clear()
        proxy.play(make(path, "He eats beans."))
        answer = proxy.api(app, path).create(**REQUESTS[path], stream=make is streamed)
        list(answer)
        [claim] = [each for each in CLAIMS if "beans" in each.text]
        assert ("Tom is a vegan" in (claim.context or "")) == (app == "drop")


def test_anthropics_keys_headers_and_errors(proxy):
    def send(app, **options):
        extra = {"anthropic-beta": "b"}
        proxy.api(app, MESSAGES, **options).create(**REQUESTS[MESSAGES], extra_headers=extra)
        return proxy.upstream.requests[-1].headers

    proxy.play(whole(MESSAGES, TEXT))
    headers = send("drop")
    assert "theirs" in str(headers) and headers["anthropic-version"]
    assert headers["anthropic-beta"] == "b"
    for app, forwarded in [("drop", "theirs"), ("alone", None), ("keyed", "up")]:
        sent = {"x-api-key": "ours" if app == "keyed" else "theirs"}
        response = proxy.http.post(f"/{app}{MESSAGES}", json=REQUESTS[MESSAGES], headers=sent)
        assert response.status_code == 200
        assert proxy.upstream.requests[-1].headers["x-api-key"] == forwarded
    assert "theirs" not in str(send("alone"))
    headers = send("keyed", api_key="ours")
    assert (headers["x-api-key"], headers["authorization"]) == ("up", "Bearer up")
    with pytest.raises(anthropic.AuthenticationError) as raised:
        send("keyed")
    body = raised.value.body
    assert (body["type"], body["error"]["type"]) == ("error", "authentication_error")
    response = proxy.post("drop", MESSAGES, messages="Hello")
    assert (response.status_code, response.json()["type"]) == (400, "error")


@pytest.mark.parametrize("path", PATHS)
def test_large_requests_pass_and_statements_are_counted(proxy, path):
    def flagged():
        lines = proxy.http.get("/drop/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if 'verdict="implausible"' in line)

    before = flagged()
    for make in (whole, streamed):
        proxy.play(make(path, TEXT))
        assert proxy.post("drop", path, image="A" * 2**20).status_code == 200
    assert flagged() == before + 2
