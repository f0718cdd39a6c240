"""The pages, in headless Chromium."""

import json
import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.integrations.server_helpers import (
    CLEAN,
    TEXT,
    Paused,
    in_flight,
    scripted,
    serving,
    wait_until,
)
from veraguard import Guard, ModelError, Verifier
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Assessment

GRADED = FakeVerifier(lambda text: 0.02 if "cheese" in text else 0.6 if "may" in text else 0.98)
MARKUP = """\
Ice 🧊 is <b>cold</b>. <img src=x onerror="document.title='ran'"> Rocks 🪨 are cheese &amp; ham.

<script>document.title = 'ran'</script>

1. **Moon**: The moon is cheese.
2. *Rain may be dry. Fire is hot.* Is it?

```html
</div><h1>cheese</h1>
```
"""
LONG = "".join(f"Box {i} is red.\n\n" for i in range(100)) + TEXT
PHONE = {"width": 360, "height": 640}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", errors.append)
        yield page
    assert not errors


@pytest.fixture(scope="module")
def url():
    with serving(GRADED) as client:
        yield client.url


def press(page, name):
    page.get_by_role("button", name=name).click()


def check(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    press(page, "Check")


def expect_no_result(page):
    expect(page.locator("#sentences")).to_be_empty()
    expect(page.locator("#preview")).to_have_value("")
    expect(page.get_by_role("button", name="Copy")).to_be_disabled()


def test_the_page_shows_what_the_library_does_at_each_threshold(page):
    requests = []
    page.on("request", lambda request: requests.append(request))
    with serving(GRADED) as client:
        page.goto(client.url)
        page.get_by_label("Context").fill("On <i>Earth</i>?")
        check(page, MARKUP)
        expect(page.locator("#preview")).not_to_have_value("")
        expect(page.locator("#summary")).to_contain_text("2 implausible")
        for threshold in (0.5, 0.61, 0.6, 1, 0):
            page.get_by_label("Threshold").first.fill(str(threshold))
            report = Guard(GRADED, "drop", threshold).check(MARKUP)
            expect(page.locator("#preview")).to_have_attribute("aria-busy", "false")
            assert page.locator("#preview").input_value() == report.text
            shown = page.locator("#sentences > *").evaluate_all(
                "all => all.map(({textContent, className, dataset}) =>"
                " [textContent, className, dataset.note.split(',')[0], dataset.dropped])"
            )
            assert shown == [
                [
                    each.text,
                    each.verdict,
                    each.reason or f"{each.score:.2f}",
                    each.dropped_because or "",
                ]
                for each in report.statements
            ]
    assert page.locator("#sentences").text_content() == MARKUP
    assert page.locator("#sentences span *, #preview *").count() == 0
    assert page.title() == "veraguard"
    assert all(request.url.startswith(client.url) for request in requests)
    (only_check,) = (request for request in requests if request.url.endswith("/stream"))
    assert only_check.post_data_json["context"] == "On <i>Earth</i>?"


def test_a_key_keeps_the_settings_and_a_bad_one_is_explained(page):
    with serving(GRADED, api_key="secret", max_body_bytes=500) as client:
        page.goto(client.url)
        page.get_by_label("Threshold").first.fill("0.7")
        page.get_by_role("checkbox").uncheck()
        for key, text, message in [
            ("", TEXT, "Enter this server's API key"),
            ("ключ", TEXT, "only ASCII"),
            ("sécret", TEXT, "only ASCII"),
            ("wrong", TEXT, "not this server's API key"),
            ("secret", "a" * 600, "over the limit"),
        ]:
            page.get_by_label("API key").fill(key)
            check(page, text)
            expect(page.get_by_role("alert")).to_contain_text(message)
        check(page, f"{TEXT} Rain may be dry.")
        expect(page.locator("#preview")).to_have_value(CLEAN)
        expect(page.get_by_role("alert")).to_be_hidden()
        expect(page.get_by_role("checkbox")).not_to_be_checked()


@pytest.mark.parametrize("has_clipboard", [True, False])
def test_the_cleaned_text_is_copied_by_keyboard(page, url, has_clipboard):
    page.goto(url)
    if not has_clipboard:
        page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    box = page.get_by_label("Text", exact=True)
    more = f" It is {has_clipboard} 🧊."
    box.fill(TEXT + more)
    box.press("Control+Enter")
    expect(page.locator("#preview")).to_have_value(CLEAN + more)
    page.get_by_role("button", name="Copy").press("Enter")
    expect(page.locator("#copied")).to_have_text("Copied")
    box.fill("")
    box.press("Control+v")
    expect(box).to_have_value(CLEAN + more)


def test_a_result_goes_when_its_input_changes_or_the_server_stops(page):
    with serving(GRADED) as client:
        page.goto(client.url)
        for edit in (
            lambda: page.get_by_label("Text", exact=True).press("x"),
            lambda: page.get_by_label("Context").fill("Why?"),
            page.get_by_role("checkbox").uncheck,
            lambda: None,
        ):
            expect_no_result(page)
            check(page, TEXT)
            expect(page.locator("#preview")).to_have_value(CLEAN)
            edit()
    page.get_by_label("Threshold").first.fill("0")
    expect(page.get_by_role("alert")).to_contain_text("Is veraguard serve still running?")
    expect(page.locator("#preview")).to_have_value("")
    press(page, "Check")
    expect(page.locator("#status")).to_contain_text("Nothing was checked")
    expect_no_result(page)


@pytest.mark.parametrize("ending", ["edit", "cancel", "failure"])
def test_a_long_check_shows_progress_and_can_end_early(page, ending):
    verifier = Paused(ModelError("out of memory") if ending == "failure" else None)
    with serving(verifier) as client:
        page.goto(client.url)
        check(page, LONG)
        expect(page.locator("#sentences")).to_contain_text("Box 90 is red.")
        assert 0.5 < page.get_by_label("Progress").evaluate("bar => bar.value") < 1
        if ending == "edit":
            page.get_by_label("Text", exact=True).fill("Other text.")
        elif ending == "cancel":
            press(page, "Cancel")
        verifier.resume.set()
        wait_until(lambda: in_flight(client) == 0)
        expect(page.get_by_label("Progress")).to_be_hidden()
        if ending == "edit":
            expect_no_result(page)
        else:
            expect(page.locator("#status")).to_contain_text("The rest was not checked")
            expect(page.locator("#preview")).to_have_value("")
        expect(page.locator("#error")).to_have_text(
            "The check failed: out of memory" if ending == "failure" else ""
        )


def test_on_a_phone_results_flags_and_errors_are_in_sight(page):
    page.set_viewport_size(PHONE)
    with serving(GRADED, max_body_bytes=5000) as client:
        page.goto(client.url)
        check(page, f"Mud is cheese.\n\n{LONG}")
        expect(page.locator("#status")).to_contain_text("Checked 104 of 104")
        expect(page.locator("#summary")).to_be_in_viewport()
        for button, text in [
            ("Next", "Mud"),
            ("Next", "Rocks"),
            ("Next", "Mud"),
            ("Previous", "Rocks"),
        ]:
            press(page, button)
            expect(page.locator("[aria-current]")).to_contain_text(text)
            expect(page.locator("[aria-current]")).to_be_in_viewport()
        expect(page.locator("#detail")).to_contain_text("Flag 2 of 2")
        expect(page.locator("#detail")).to_be_in_viewport()
        check(page, "a" * 5000)
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_marks_are_explained(page):
    class Judge:
        def assess(self, claims):
            found = {
                "Rocks are cheese.": Assessment(0.02, explanation="Rocks are <b>stone</b>."),
                "Mud is brown.": Assessment(reason="some_new_reason"),
            }
            return [found.get(text, Assessment(0.98)) for text, _ in claims]

    with serving(Verifier(Judge, "judge", calibrated=False)) as client:
        page.goto(client.url)
        check(page, "Rocks are cheese. They are tasty.\n\nMud is brown. Is ice cold?")
        expect(page.locator("#preview")).to_have_value("Mud is brown. Is ice cold?")
        expect(page.locator("#status")).to_have_text("Checked 2 of 4 sentences, 56% of the text.")
        for words in (
            "judge scored it 0.02, which is below the threshold. "
            "Its reason: Rocks are <b>stone</b>.",
            "It leans on a dropped sentence",
            "Unchecked (some new reason)",
            "A question claims nothing",
        ):
            page.locator("#sentences").press("ArrowRight")
            expect(page.locator("#detail")).to_contain_text(words)
        for words in ("not calibrated", "some new reason", "question", "goes too"):
            expect(page.locator("#legend")).to_contain_text(words)
        check(page, "Is ice cold?")
        expect(page.locator("#status")).to_contain_text("Nothing was checked")


def test_the_page_ends_with_the_librarys_verdicts(page, url):
    page.goto(url)
    for text in (
        "Rain is dry. That is false.",
        "Rocks are cheese. That is false.",
        "Rocks are cheese.</think>Ice is cold.",
    ):
        check(page, text)
        expect(page.locator("#preview")).to_have_value(text)
        shown = page.locator("#sentences > *").evaluate_all("all => all.map(e => e.className)")
        assert shown == [each.verdict for each in Guard(GRADED).check(text).statements]


def test_one_click_checks_a_sample_under_its_question(page, url):
    page.goto(url)
    for name in ("A bad step", "A wrong list item", "A mistaken belief", "A story"):
        with page.expect_request("**/stream") as sent:
            press(page, name)
        assert sent.value.post_data_json["context"]
        text = page.get_by_label("Text", exact=True).input_value()
        expect(page.locator("#preview")).to_have_value(text)


def test_the_documentation_shows_every_route_the_key_and_the_errors(page):
    page.set_viewport_size(PHONE)
    with serving(GRADED, api_key="secret") as client:
        page.goto(f"{client.url}/docs")
        paths = client.get("/openapi.json").json()["paths"]
        expect(page.locator("section")).to_have_count(len(paths))
        expect(page.locator("section").first).to_contain_text('"flag" | "drop" | "raise"')
        expect(page.locator("#keys")).to_contain_text("This one does")
        error = json.loads(page.locator("#errors pre").text_content())
        client.headers["X-Veraguard-Key"] = "secret"
        assert client.post("/v1/check", json={}).json() == error
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        for route in ("check", "score", "stream", "drop", "assess", "read", "info"):
            section = page.locator("section", has=page.locator("h2", has_text=f"/v1/{route}"))
            command = section.locator("pre").text_content().replace("\\\n", "")
            _, address, *rest = shlex.split(command.replace("$VERAGUARD_API_KEY", "secret"))
            pairs = list(zip(rest[::2], rest[1::2], strict=True))
            headers = dict(value.split(": ") for option, value in pairs if option == "-H")
            body = dict(pairs).get("-d")
            client.headers.clear()
            answer = client.request(
                "POST" if body else "GET", address, content=body, headers=headers
            )
            assert (answer.status_code, '"error"' in answer.text) == (200, False), command


def test_a_page_from_another_origin_cannot_use_the_server(page, cheese, received):
    def blank(reply):
        reply.start(200, "text/html")
        reply.end()

    with serving(cheese) as client, scripted(blank) as other:
        page.goto(other.url)
        page.evaluate(
            """([url, body]) => Promise.allSettled([
                fetch(url, {method: "POST", body, mode: "no-cors"}),
                fetch(url, {method: "POST", body, headers: {"Content-Type": "application/json"}}),
            ])""",
            [f"{client.url}/v1/check", '{"text": "Rocks are cheese."}'],
        )
        assert 'route="/v1/check",status="403"} 2' in client.get("/metrics").text
    assert "Rocks are cheese." not in received
