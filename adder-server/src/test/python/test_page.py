"""The chat page in Chromium, on a phone's screen and by keyboard alone."""

import json
import shutil

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
TRICKS = (
    """<script>document.title = 'ran'</script><img src=x onerror="document.title = 'ran'">

**bold** [bad](javascript:document.title='ran') [good](https://example.com) ![pixel](/health)

| a |
|---|
| `<b>` |

```
"""
    + "wide " * 99
    + "\n```"
)


@pytest.fixture
def page(url):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET)
        page = browser.new_page(viewport={"width": 360, "height": 640})
        expect.set_options(timeout=60_000)
        page.goto(url)
        expect(page.get_by_role("alert")).to_contain_text("API key")
        page.get_by_role("button", name="Settings").press("Enter")
        page.get_by_label("API key").fill("secret")
        page.get_by_label("Temperature").fill("0")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Model")).to_have_value("HuggingFaceTB/SmolLM2-135M-Instruct")
        page.get_by_label("Message", exact=True).focus()
        yield page
        browser.close()


def say(page, text):
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_a_chat_streams_and_remembers(page):
    for question, answer in ("What is the capital of France?", "Paris"), ("And of Italy?", "Rome"):
        say(page, question)
        expect(page.locator(".assistant[aria-busy=false]").last).to_contain_text(answer)
    expect(page.locator(".figures").last).to_contain_text("tokens a second")


def test_escape_stops_an_answer(page):
    say(page, "Write a very long story about a dragon.")
    expect(page.locator(".content")).not_to_be_empty()
    page.keyboard.press("Escape")
    expect(page.locator(".figures")).to_contain_text("stopped")
    expect(page.get_by_role("button", name="Send")).to_be_visible()


def test_a_question_that_fails_is_kept_beside_what_was_typed_since(page):
    held = []
    page.route("**/chat/completions", lambda route: held.append(route))
    say(page, "first")
    page.keyboard.type("second")
    while not held:
        page.wait_for_timeout(20)
    held[0].abort()
    expect(page.get_by_label("Message", exact=True)).to_have_value("first\n\nsecond")


def test_a_models_text_stays_text_and_its_reasoning_is_folded(page):
    deltas = [{"reasoning_content": "<i>Hm.</i>"}, {"content": TRICKS}]
    events = "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)
    page.route("**/chat/completions", lambda route: route.fulfill(body=events + "data: [DONE]\n\n"))
    say(page, "<u>Hi</u>")
    expect(page.locator(".content strong")).to_have_text("bold")
    expect(page.locator(".content td code")).to_have_text("<b>")
    expect(page.locator("#log a")).to_have_attribute("href", "https://example.com")
    expect(page.locator("#log :is(script, img, i, u, b)")).to_have_count(0)
    expect(page.get_by_text("<i>Hm.</i>")).to_be_hidden()
    page.get_by_text("Reasoning").press("Enter")
    expect(page.get_by_text("<i>Hm.</i>")).to_be_visible()
    assert page.title() == "Adder"
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 360
