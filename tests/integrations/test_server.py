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
from veraguard import Guard, InputError, ModelError, Report, Verifier
from veraguard.integrations.server import create_app
from veraguard.integrations.server.responses import summary
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Assessment, Reading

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


def streamed(client, *lines):
    body = "\n".join(map(json.dumps, lines))
    return events(client.post("/v1/stream", content=body, headers={"Content-Type": LINES}))


class Judge:
    """A backend that keeps its claims, and quotes each in its explanation."""

    def __init__(self, low=0.02):
        self.low, self.claims = low, []

    def assess(self, claims):
        self.claims += claims
        return [
            Assessment(self.low if "cheese" in text else 0.98, explanation=f"It says {text}")
            for text, _ in claims
        ]


def read_dragons_as_fiction(sentences):
    return [
        Reading({"fiction": float("dragon" in text), "quotation": 0}, {"request": 1}, [1])
        for text in sentences
    ]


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
    assert end == {"done": True, "ok": False, "flagged": [flag], "checked": 3, "unchecked": 0}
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
        ("check", '{"text": "", "context": [{"content": "Hi."}]}', "role"),
        ("stream", '{"context": [{"content": "Hi."}]}', "role"),
        ("stream", '{"statements": true}', '"report": true'),
        ("stream", "[]", "JSON object"),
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
    def counts():
        name = 'veraguard_statements_total{verdict="%s"}'
        return [metric(client, name % each) for each in ("implausible", "plausible", "unchecked")]

    with serving(cheese) as client:
        client.post("/v1/check", json={"text": f"{TEXT} Is it?"})
        client.get("/v1/cheese")
        assert metric(client, 'veraguard_requests_total{route="/v1/check",status="200"}') == 1
        assert counts() == [1, 2, 1]
        client.post("/v1/stream", json={"text": f"Is it? {TEXT}", "action": "raise"})
        assert counts() == [2, 3, 2]
        client.post("/v1/score", json={"statements": ["Ice is cold."]})
        client.post("/v1/assess", json={"claims": [{"text": "Ice is cheese."}]})
        assert counts() == [3, 4, 2]
        assert "cheese" not in client.get("/metrics").text


def test_every_answer_says_how_much_was_checked(client):
    text = f"# Facts\n\nIs it? {TEXT}"
    for action in ("flag", "drop", "raise"):
        headers = client.post("/v1/check", json={"text": text, "action": action}).headers
        told = [headers[f"x-veraguard-{name}"] for name in ("ok", "checked", "unchecked")]
        assert told == ["false", "3", "2"]
        end = streamed(client, {"text": text, "action": action})[-1]
        checked = 2 if action == "raise" else 3
        assert (end["ok"], end["checked"], end["unchecked"]) == (False, checked, 2)
    broken = streamed(client, {"text": "Ice is cold. It"}, {"text": 3})[-1]
    assert (broken["checked"], "ok" in broken) == (1, False)


def test_a_summary_adds_up_choices():
    reports = Guard(CHEESE, "drop").check_many(["Is it?", TEXT])
    flagged = [{"choice": 1, "score": 0.02}]
    expected = {"ok": False, "flagged": flagged, "checked": 3, "unchecked": 1}
    assert summary(dict(enumerate(reports))) == expected


@pytest.mark.parametrize("action", ["drop", "raise"])
def test_a_stream_shows_withheld_text_only_in_a_report_that_was_asked_for(action):
    with serving(Verifier(Judge, "judge"), action) as client:
        for text in (TEXT, "Rocks are cheese. They are tasty.", "- **Tasty**: Rocks are cheese."):
            shown = json.dumps(streamed(client, {"text": text})).lower()
            assert "cheese" not in shown
            assert "tasty" not in shown
            assert (
                "cheese" in streamed(client, {"text": text, "report": True})[-1]["report"]["source"]
            )


def test_a_stream_can_send_each_statement(client):
    *lines, end = streamed(client, {"text": TEXT, "statements": True, "report": True})
    assert [each["statement"] for each in lines if "statement" in each] == end["report"][
        "statements"
    ]
    assert "".join(each.get("text", "") for each in lines) == CLEAN


def test_a_whole_text_is_read_as_the_library_reads_it(client):
    text = "Rocks are cheese. " * 1000 + "</think>Ice is cold."
    expected = Guard(CHEESE, "drop").check(text)
    assert expected.ok
    assert (
        Report.model_validate_json(client.post("/v1/check", json={"text": text}).text) == expected
    )
    end = events(client.post("/v1/stream", json={"text": text, "report": True}))[-1]
    assert Report.model_validate(end["report"]) == expected


def test_drop_can_say_why_each_statement_went(client):
    text = "- **Rocks**: Rocks are cheese. They are tasty.\n- Ice is cold."
    report = Guard(CHEESE, "drop").check(text)
    body = {"text": text, "starts": [report.flagged[0].start], "explain": True}
    causes = {str(each.start): each.dropped_because for each in report.statements if each.dropped}
    assert len(set(causes.values())) == 3
    assert client.post("/v1/drop", json=body).json() == {
        "text": report.text,
        "dropped_because": causes,
    }


@pytest.mark.parametrize("half", ["\ud83e", "\uddca", "\uddca\ud83e"])
def test_a_lone_surrogate_is_replaced_and_spans_stay_true(client, half):
    def post(route, **body):
        response = client.post(f"/v1/{route}", content=json.dumps(body), headers=JSON)
        return response.raise_for_status().json()

    text = f"Ice {half} is cold 🧊. Rocks are cheese. Fire is hot {half}"
    expected = Guard(CHEESE, "drop").check(text.replace(half, "\ufffd" * len(half)))
    (flag,) = expected.flagged
    assert text[flag.start : flag.end] == "Rocks are cheese."
    for context in (half, [{"role": "user", "content": [{"type": "text", "text": half}]}]):
        assert Report.model_validate(post("check", text=text, context=context)) == expected
    assert post("drop", text=text, starts=[flag.start]) == {"text": expected.text}
    assert post("score", statements=[text], context=[half]) == {"scores": [0.02]}
    assert post("assess", claims=[{"text": text, "context": half}])["assessments"][0]["score"]

    # JavaScript may cut a string between the halves of an emoji.
    units = text.replace("🧊", "\ud83e\uddca")
    end = streamed(client, {"report": True}, *({"text": unit} for unit in units))[-1]
    assert Report.model_validate(end["report"]) == expected


@pytest.mark.parametrize("route", ["check", "stream"])
def test_the_context_may_be_a_conversation(route):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Tom is a vegan."}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "user", "content": "What does Tom eat?"},
    ]
    local, served = Judge(), Judge()
    Guard(Verifier(lambda: local, "judge")).check("Tom eats ham.", messages)
    with serving(Verifier(lambda: served, "judge")) as client:
        client.post(f"/v1/{route}", json={"text": "Tom eats ham.", "context": messages})
    assert served.claims[-1:] == local.claims
    assert "Tom" in served.claims[-1].context


def test_every_setting_of_the_guard_is_kept():
    guard = Guard(
        Verifier(lambda: Judge(low=0.6), "first", calibrated=False),
        "drop",
        second_opinion=Verifier(Judge, "second"),
        reasoning_tags=[("<plan>", "</plan>")],
        starts_in_reasoning=True,
    )
    text = f"Air is cheese.</think>\n<plan>Mud is cheese.</plan>\n{TEXT}"
    with running(create_app(guard)) as client:
        answer = client.post("/v1/check", json={"text": text, "threshold": 0.5})
        assert client.get("/v1/info").json()["calibrated"] is False
    report = Report.model_validate_json(answer.text)
    assert report == guard.check(text)
    assert ([each.decided_by for each in report.flagged], report.calibrated) == (["second"], False)


def test_assess_gives_reasons_when_asked_for_scope():
    judge = Judge()
    claims = [{"text": text} for text in ("The dragon bowed.", "Ice is cold.", "The dragon bowed.")]

    def assess(**more):
        found = client.post("/v1/assess", json={"claims": claims, **more}).json()["assessments"]
        return [each["reason"] or each["score"] for each in found]

    with serving(Verifier(lambda: judge, "judge", reader=read_dragons_as_fiction)) as client:
        assert assess(scope=True) == ["fiction", 0.98, "fiction"]
        assert not any("dragon" in claim.text for claim in judge.claims)
        assert assess() == [0.98] * 3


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
