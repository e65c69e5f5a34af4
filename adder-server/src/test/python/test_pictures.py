"""Pictures in each protocol, through the official clients."""

import base64

import pytest
from conftest import MODELS, disc

anthropic = pytest.importorskip("anthropic")
ollama = pytest.importorskip("ollama")
openai = pytest.importorskip("openai")

EYES = MODELS[4]
QUESTION = "What color is the circle?"
GREEDY = {"model": EYES, "temperature": 0}


def encoded(colour):
    return base64.b64encode(disc(colour)).decode()


def data_url(colour):
    return "data:image/png;base64," + encoded(colour)


@pytest.fixture
def client(url):
    return openai.OpenAI(base_url=url + "/v1", api_key="secret", max_retries=0)


def complete(client, url, **options):
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": QUESTION}]
    messages = [{"role": "user", "content": parts}]
    return client.chat.completions.create(messages=messages, max_tokens=20, **GREEDY | options)


def test_each_picture_gets_its_own_answer_and_its_own_pages(client):
    # No other test sends these colours.
    first, other, again = (complete(client, data_url(each)) for each in ("#f10", "#0a1", "#f10"))
    assert "red" in first.choices[0].message.content.lower()
    assert "green" in other.choices[0].message.content.lower()
    assert other.usage.prompt_tokens_details.cached_tokens == 0
    assert again.usage.prompt_tokens_details.cached_tokens == 64
    assert again.choices[0].message.content == first.choices[0].message.content


def test_responses_show_a_tools_picture_and_remember_it(client):
    call = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
    picture = {"type": "input_image", "image_url": data_url("blue")}
    result = {"type": "function_call_output", "call_id": "1", "output": [picture]}
    items = [{"role": "user", "content": "Look."}, call, result]
    first = client.responses.create(input=items, max_output_tokens=16, **GREEDY)
    second = client.responses.create(
        input=QUESTION, previous_response_id=first.id, max_output_tokens=30, **GREEDY
    )
    assert "blue" in second.output_text.lower()


@pytest.mark.parametrize("in_result", [False, True])
def test_anthropic(url, in_result):
    client = anthropic.Anthropic(base_url=url, api_key="secret")
    source = {"type": "base64", "media_type": "image/png", "data": encoded("yellow")}
    block = {"type": "image", "source": source}
    messages = []
    if in_result:
        call = {"type": "tool_use", "id": "1", "name": "look", "input": {}}
        messages = [{"role": "user", "content": "Look."}, {"role": "assistant", "content": [call]}]
        block = {"type": "tool_result", "tool_use_id": "1", "content": [block]}
    messages.append({"role": "user", "content": [block, {"type": "text", "text": QUESTION}]})
    answer = client.messages.create(
        model=EYES, messages=messages, max_tokens=30, extra_body={"temperature": 0}
    )
    assert "yellow" in answer.content[0].text.lower()
    counted = client.messages.count_tokens(model=EYES, messages=messages).input_tokens
    assert counted == answer.usage.input_tokens + answer.usage.cache_read_input_tokens


def test_ollama(url):
    client = ollama.Client(url, headers={"Authorization": "Bearer secret"}, trust_env=False)
    options = {"temperature": 0, "num_predict": 20}
    assert "vision" in client.show(EYES).capabilities
    message = {"role": "user", "content": QUESTION, "images": [disc("blue")]}
    assert "blue" in client.chat(EYES, [message], options=options).message.content.lower()
    made = client.generate(EYES, QUESTION, images=[disc("red")], options=options)
    assert "red" in made.response.lower()
    with pytest.raises(ollama.ResponseError, match="tokens cannot carry"):
        client.generate(EYES, "And?", context=made.context)
    with pytest.raises(ollama.ResponseError, match="images"):
        client.generate(EYES, QUESTION, images=[disc("red")], raw=True)


@pytest.mark.parametrize("streams", [False, True])
def test_what_cannot_be_shown_is_refused(client, url, tmp_path, streams):
    (tmp_path / "disc.png").write_bytes(disc("red"))
    cut = "data:image/png;base64," + base64.b64encode(disc("red")[:400]).decode()
    for link, model, words in [
        (url + "/health", EYES, "fetches no URL"),
        ((tmp_path / "disc.png").as_uri(), EYES, "opens no file"),
        ("data:image/png;base64,AAAA", EYES, "damaged"),
        (cut, EYES, "damaged"),
        (data_url("red"), MODELS[0], "cannot see"),
    ]:
        with pytest.raises(openai.APIError, match=words):
            list(complete(client, link, model=model, stream=streams))
