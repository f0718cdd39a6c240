"""The routes, and who may use them."""

import json
import random

import pytest
from fastapi import FastAPI

from tests.integrations.server_helpers import (
    CLEAN,
    L1,
    TEXT,
    Paused,
    Upload,
    metric,
    running,
    serving,
)
from veraguard import Guard, InputError, ModelError, Report
from veraguard.integrations.server import create_app
from veraguard.testing import FakeVerifier

CHEESE = FakeVerifier(lambda statement: 0.02 if "cheese" in statement else 0.98)
JSON = {"Content-Type": "application/json"}
LINES = "application/x-ndjson"
PARTS = [
    *("Ice is cold 🧊. ", "Rocks are cheese. ", "It is hot.\u2028", "\r\n\r\n", "\n- ", "\n1. "),
    *("**", "> ", "```\ncheese\n```\n", "Is it cheese? ", "<think>cheese</think>", '"'),
]


@pytest.fixture(scope="module")
def client():
    with serving(CHEESE) as client:
        yield client


def events(response):
    return [json.loads(line) for line in response.text.splitlines()]


def test_check_stream_and_drop_agree_with_the_library(client):
    rng = random.Random(0)
    texts = ["", " \n", *("".join(rng.choices(PARTS, k=size)) for size in [12] * 20 + [4000])]
    for text in texts:
        expected = Guard(CHEESE, "drop").check(text)
        checked = client.post("/v1/check", json={"text": text})
        assert Report.model_validate_json(checked.text) == expected

        starts = [statement.start for statement in expected.flagged]
        dropped = client.post("/v1/drop", json={"text": text, "starts": starts})
        assert dropped.json() == {"text": expected.text}

        cut = rng.randint(0, len(text))
        lines = [{"text": text[:cut], "report": True}, {"text": text[cut:]}]
        body = "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
        *pieces, end = events(
            client.post("/v1/stream", content=body, headers={"Content-Type": LINES})
        )
        assert "".join(piece["text"] for piece in pieces) == expected.text
        assert Report.model_validate(end["report"]) == expected


def test_a_request_overrides_the_servers_settings(client):
    flagged = client.post("/v1/check", json={"text": TEXT, "action": "flag"}).json()
    assert (flagged["text"], flagged["ok"]) == (TEXT, False)
    assert client.post("/v1/check", json={"text": TEXT, "threshold": 0}).json()["ok"]
    raised = client.post("/v1/check", json={"text": TEXT, "action": "raise"})
    assert (raised.status_code, raised.json()["error"]["code"]) == (422, "implausible")
    assert raised.json()["report"]["flagged"][0]["text"] == "Rocks are cheese."


def test_scores_keep_their_order(client):
    statements = [f"Box {i} is {'cheese' if i % 3 else 'a very red box'}." for i in range(200)]
    scores = client.post("/v1/score", json={"statements": statements}).json()["scores"]
    assert scores == CHEESE.score(statements)


def test_a_stream_tells_of_flags_and_raises(client):
    end = events(client.post("/v1/stream", json={"text": TEXT, "action": "flag"}))[-1]
    flag = {"text": "Rocks are cheese.", "start": 13, "end": 30, "score": 0.02}
    assert end == {"done": True, "ok": False, "flagged": [flag]}
    first, end = events(client.post("/v1/stream", json={"text": TEXT, "action": "raise"}))
    assert (first, end["error"]["code"]) == ({"text": "Ice is cold."}, "implausible")


@pytest.mark.parametrize("error", [None, ModelError("out of memory"), KeyError("private")])
def test_a_stream_holds_text_until_it_is_checked(error):
    verifier = Paused(error)
    with serving(verifier) as client, Upload(client, "/v1/stream", LINES) as upload:
        assert upload.send({"text": L1[0]}).line() == {"text": "Ice is cold."}
        for text in L1[1:]:
            upload.send({"text": text})
        upload.end()
        assert verifier.reached.wait(30)
        assert client.get("/health").status_code == 200
        verifier.resume.set()
        rest = upload.response.read().decode()
    assert not any(word in rest for word in ("moon", "cheese", "private"))
    *pieces, end = map(json.loads, rest.splitlines())
    assert pieces == ([] if error else [{"text": " Fire is hot."}])
    assert ("error" in end) == bool(error)


def test_a_bad_line_ends_a_stream_with_its_cause(client):
    body = '{"text": "Ice is cold. Rocks are"}\n{"txet": " hard."}\n'
    first, end = events(client.post("/v1/stream", content=body, headers={"Content-Type": LINES}))
    assert first == {"text": "Ice is cold."}
    assert "txet" in end["error"]["message"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("check", "{}", "text: Field required"),
        ("check", '{"text": 3}', "valid string"),
        ("check", '{"text": "", "treshold": 1}', "treshold"),
        ("check", '{"text": "", "threshold": NaN}', "threshold"),
        ("check", '{"text": "", "action": "delete"}', "'flag', 'drop' or 'raise'"),
        ("check", '{"text": "a \\ud800"}', "nicode"),
        ("check", '{"text": ', "not valid JSON"),
        pytest.param("check", "[" * 100_000, "pars", id="nesting"),
        ("score", '{"statements": "Ice is cold."}', "valid list"),
        ("score", '{"statements": ["A b.", " "]}', "statements[1] is empty"),
        ("score", '{"statements": ["A b."], "context": ["a", "b"]}', "2 contexts"),
        ("stream", '{"threshold": 2}', "threshold"),
        ("stream", "{", "not valid JSON"),
        ("drop", '{"text": "Ice is cold.", "starts": [3]}', "index 3"),
        ("chat/completions", "{}", "--upstream"),
    ],
)
def test_a_bad_request_is_told_why(client, path, body, cause):
    response = client.post(f"/v1/{path}", content=body, headers=JSON)
    assert 400 <= response.status_code < 500
    assert cause in response.json()["error"]["message"]


def test_a_score_that_is_not_a_number_is_an_error():
    with serving(FakeVerifier(lambda text: float("nan") if "Ice" in text else 1)) as client:
        response = client.post("/v1/check", json={"text": TEXT})
    assert response.status_code == 500
    assert "precision" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:1", "Host": "localhost:2"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://other.example:2", "Host": "other.example:2"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Origin": "http://localhost:2", "Host": "localhost:2"}, 200),
        ({"Host": "[::1]:2", "Content-Type": "Application/JSON; charset=utf-8"}, 200),
    ],
)
def test_with_no_key_other_web_pages_are_refused(client, headers, status):
    response = client.post("/v1/check", json={"text": TEXT}, headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_the_key_guards_all_but_the_probes_and_pages(cheese):
    with serving(cheese, api_key="secret\n") as client:
        for path, methods in client.get("/openapi.json").json()["paths"].items():
            refused = client.request(next(iter(methods)), path).status_code == 401
            assert refused == (path not in ("/health", "/ready")), path
        for headers, status in [
            ({"Authorization": "Bearer secre"}, 401),
            ({"Authorization": "Bearer sécret".encode()}, 401),
            ({"Authorization": "bearer secret", "Host": "guard.example"}, 200),
            ({"X-Veraguard-Key": "secret"}, 200),
        ]:
            assert client.get("/v1/info", headers=headers).status_code == status


def test_metrics_count_work_and_hold_nothing_from_requests(cheese):
    with serving(cheese) as client:
        client.post("/v1/check", json={"text": TEXT})
        client.get("/v1/cheese")
        assert metric(client, 'veraguard_requests_total{route="/v1/check",status="200"}') == 1
        assert metric(client, 'veraguard_statements_total{verdict="implausible"}') == 1
        assert metric(client, 'veraguard_statements_total{verdict="plausible"}') == 2
        assert "cheese" not in client.get("/metrics").text


def test_it_can_be_mounted_in_another_app(cheese):
    outer = FastAPI()
    outer.mount("/guard", create_app(Guard(cheese, "drop"), api_key="secret"))
    with running(outer) as client:
        assert client.post("/guard/v1/check", json={"text": TEXT}).status_code == 401
        client.headers["Authorization"] = "Bearer secret"
        assert client.post("/guard/v1/check", json={"text": TEXT}).json()["text"] == CLEAN


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"api_key": " "}, "empty"),
        ({"api_key": "a\nb"}, "one line"),
        ({"max_requests": 0}, "max_requests"),
        ({"upstream": "localhost:8000"}, "http://"),
    ],
)
def test_bad_settings_are_refused(cheese, options, cause):
    with pytest.raises(InputError, match=cause):
        create_app(Guard(cheese), **options)
