"""The chat page in Chromium, on a phone's screen and by keyboard alone."""

import base64
import json
import re
import shutil

import pytest
from conftest import MODELS, disc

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
def sound_options(request):
    if "recording" not in request.fixturenames:
        return []
    fakes = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    file = request.getfixturevalue("recording")
    return [*fakes, f"--use-file-for-fake-audio-capture={file}%noloop"]


@pytest.fixture
def page(url, sound_options):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET + sound_options)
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


def answer_with(page, *deltas):
    """Returns a list that fills with the contents of each request's messages."""
    events = "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)
    asked = []

    def fulfil(route):
        asked.append([message["content"] for message in route.request.post_data_json["messages"]])
        route.fulfill(body=events + "data: [DONE]\n\n")

    page.route("**/chat/completions", fulfil)
    return asked


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def set_up(page, label, value, key="Enter"):
    press(page, "Settings")
    page.get_by_label(label).fill(value)
    page.keyboard.press(key)


def expect_turns(page, *texts):
    expect(page.get_by_role("button", name="Send", exact=True)).to_be_visible()
    expect(page.locator(".content")).to_have_text(list(texts))


def test_a_chat_streams_and_remembers(page):
    for question, answer in ("What is the capital of France?", "Paris"), ("And of Italy?", "Rome"):
        say(page, question)
        expect(page.locator(".assistant[aria-busy=false]").last).to_contain_text(answer)
    expect(page.locator(".figures").last).to_contain_text("tokens a second")


def test_escape_stops_an_answer(page):
    say(page, "Write a very long story about a dragon.")
    expect(page.locator(".assistant .content")).not_to_be_empty()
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
    answer_with(page, {"reasoning_content": "<i>Hm.</i>"}, {"content": TRICKS})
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


def test_chats_and_the_draft_are_kept_until_deleted(page):
    answer_with(page, {"content": "Yes"})
    for question in "first", "second":
        press(page, "New chat")
        say(page, question)
        expect_turns(page, question, "Yes")
    page.keyboard.type("unsent")
    page.reload()
    expect_turns(page, "second", "Yes")
    expect(page.locator(".figures")).to_have_text("1 token")
    expect(page.get_by_label("Message", exact=True)).to_have_value("unsent")
    press(page, "Chats")
    press(page, "Delete second")
    press(page, "first")
    page.reload()
    expect_turns(page, "first", "Yes")
    assert '"second"' not in page.evaluate("Object.values(localStorage).join()")


def test_the_chosen_model_is_remembered(page):
    models = [{"id": name, "use": "chat"} for name in "ab"] + [{"id": "c", "use": "reranking"}]
    page.route("**/v1/models", lambda route: route.fulfill(json={"data": models}))
    page.reload()
    page.get_by_label("Model").select_option("b")
    page.reload()
    expect(page.get_by_role("option")).to_have_text(["a", "b"])
    expect(page.get_by_label("Model")).to_have_value("b")


def test_copy_edit_and_retry(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    asked = answer_with(page, {"content": "**a**\nb"})
    say(page, "one")
    expect(page.locator(".content br")).to_have_count(1)
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "**a**\nb"
    press(page, "Retry")
    expect_turns(page, "one", "ab")
    press(page, "Edit")
    page.get_by_label("Edited message").fill("two")
    press(page, "Send again")
    expect_turns(page, "two", "ab")
    assert asked == [["one"], ["one"], ["two"]]
    page.route("**/chat/completions", lambda route: route.fulfill(status=502, body="<h1>Bad</h1>"))
    press(page, "Retry")
    expect(page.get_by_role("alert")).to_contain_text("HTTP 502")
    expect_turns(page, "two", "ab")


def test_problems_are_named(page):
    page.get_by_label("Message", exact=True).fill("word " * 9000)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("start a new chat")
    for key, problem in ("other", "key is wrong"), ("секрет", "not ASCII"):
        set_up(page, "API key", key)
        expect(page.get_by_role("alert")).to_contain_text(problem)


def test_escape_drops_an_invalid_setting(page):
    set_up(page, "Temperature", "7", "Escape")
    press(page, "Settings")
    expect(page.get_by_label("Temperature")).to_have_value("0")


def test_blocked_storage_only_means_that_nothing_is_kept(page):
    page.add_init_script(
        "for (const name of ['localStorage', 'sessionStorage'])"
        " Object.defineProperty(window, name, { get() { throw new DOMException('No'); } })"
    )
    page.reload()
    set_up(page, "API key", "secret")
    expect(page.get_by_role("option")).to_have_count(2)
    answer_with(page, {"content": "Yes"})
    page.get_by_label("Message", exact=True).focus()
    say(page, "one")
    expect_turns(page, "one", "Yes")
    expect(page.get_by_role("alert")).to_contain_text("will end with the page")


def test_a_double_click_acts_once_and_an_early_stop_leaves_no_turn(page):
    page.route("**/chat/completions", lambda _: None)
    page.keyboard.type("first")
    page.get_by_role("button", name="Send").dblclick(delay=50)
    page.keyboard.type("second")
    page.get_by_role("button", name="Stop").dblclick(delay=50)
    expect_turns(page)
    expect(page.get_by_label("Message", exact=True)).to_have_value("first\n\nsecond")


def test_a_growing_answer_keeps_its_selection_and_is_followed(page):
    say(page, "Write a very long story about a dragon.")
    text = page.locator(".assistant .content p").first
    expect(text).to_contain_text(re.compile(".{20}"))
    page.get_by_label("Message", exact=True).fill("line\n" * 8)
    text.evaluate("p => getSelection().setBaseAndExtent(p.firstChild, 0, p.firstChild, 9)")
    expect(page.locator(".assistant .content")).to_contain_text(re.compile(r"[\s\S]{500}"))
    assert len(page.evaluate("getSelection().toString()")) == 9
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Retry")).to_be_in_viewport()
    assert page.get_by_label("Model").bounding_box()["width"] > 300
    sizes = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    assert page.evaluate(sizes) == [360, 640]


def test_dictation_joins_the_draft_and_outlasts_a_failure(page, recording):
    page.keyboard.type("Note:")
    page.route("**/audio/transcriptions", lambda route: route.fulfill(status=502), times=1)
    press(page, "Dictate")
    expect(page.get_by_role("button", name="Finish")).to_be_visible()
    page.wait_for_timeout(5000)
    press(page, "Finish")
    press(page, "Try again")
    expect(page.get_by_label("Message", exact=True)).to_have_value(re.compile("Note: .*garden"))


def test_pictures_are_attached_or_pasted_and_outlast_a_reload(page):
    attach = page.get_by_role("button", name="Attach")
    expect(attach).to_be_hidden()
    page.get_by_label("Model").select_option(MODELS[4])
    with page.expect_file_chooser() as chooser:
        attach.click()
    files = [
        {"name": name, "mimeType": "image/png", "buffer": data}
        for name, data in [("a.png", disc("red")), ("notes.png", b"text")]
    ]
    chooser.value.set_files(files)
    expect(page.get_by_role("alert")).to_contain_text("notes.png is no picture")
    page.get_by_role("button", name="Remove the picture").click()
    page.get_by_label("Message", exact=True).evaluate(
        """(box, bytes) => {
          const clipboardData = new DataTransfer();
          clipboardData.items.add(new File([new Uint8Array(bytes)], "b", { type: "image/png" }));
          box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        list(disc("green")),
    )
    expect(page.get_by_role("button", name="Remove the picture")).to_have_count(1)
    say(page, "What color is the circle?")
    expect(page.get_by_role("log")).to_contain_text(re.compile("green", re.I))
    expect(page.get_by_role("button", name="Send", exact=True)).to_be_visible()
    page.reload()
    expect(page.get_by_role("img", name="Attached picture")).to_have_js_property(
        "naturalWidth", 300
    )
    asked = answer_with(page, {"content": "Round."})
    say(page, "And its shape?")
    expect(page.get_by_role("log")).to_contain_text("Round.")
    assert asked[0][0][0]["image_url"]["url"].endswith(base64.b64encode(disc("green")).decode())
