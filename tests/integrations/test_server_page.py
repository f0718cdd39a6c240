"""The pages, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.integrations.server_helpers import TEXT, scripted, serving
from veraguard import Guard
from veraguard.testing import FakeVerifier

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


def check(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_role("button", name="Check").click()


def test_the_page_shows_what_the_library_does_at_each_threshold(page):
    requests = []
    page.on("request", lambda request: requests.append(request))
    with serving(GRADED) as client:
        page.goto(client.url)
        page.get_by_label("Context").fill("On <i>Earth</i>?")
        check(page, MARKUP)
        expect(page.locator("#summary")).to_contain_text("2 implausible")
        for threshold in (0.5, 0.61, 0.6, 1, 0):
            page.get_by_label("Threshold").first.fill(str(threshold))
            report = Guard(GRADED, "drop", threshold).check(MARKUP)
            expect(page.locator("#preview")).to_have_attribute("aria-busy", "false")
            assert page.locator("#preview").text_content() == report.text
            shown = page.locator("#sentences > *").evaluate_all(
                "all => all.map(each => [each.textContent, each.className, each.dataset.note])"
            )
            assert shown == [
                [each.text, each.verdict, each.reason or f"{each.score:.2f}"]
                for each in report.statements
            ]
    assert page.locator("#sentences").text_content() == MARKUP
    assert page.locator("#sentences span *, #preview *").count() == 0
    assert page.title() == "veraguard"
    assert all(request.url.startswith(client.url) for request in requests)
    (only_check,) = (request for request in requests if request.url.endswith("/check"))
    assert only_check.post_data_json["context"] == "On <i>Earth</i>?"


def test_the_page_asks_for_the_key_and_shows_errors(page):
    with serving(GRADED, api_key="secret", max_body_bytes=500) as client:
        page.goto(client.url)
        page.get_by_label("API key").fill("secret")
        check(page, "a" * 600)
        expect(page.get_by_role("alert")).to_contain_text("over the limit")
        check(page, TEXT)
        expect(page.locator("#preview")).to_have_text("Ice is cold. Fire is hot.")
        expect(page.get_by_role("alert")).to_be_hidden()


def test_the_documentation_shows_every_route(page):
    with serving(GRADED) as client:
        page.goto(f"{client.url}/docs")
        expect(page.locator("section")).to_have_count(
            len(client.get("/openapi.json").json()["paths"])
        )
    expect(page.locator("section").first).to_contain_text('"flag" | "drop" | "raise"')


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
