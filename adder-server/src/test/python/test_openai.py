"""OpenAI's own client, made to check every answer against its types."""

import json
import math
from pathlib import Path
from typing import Literal

import pytest

openai = pytest.importorskip("openai")
pydantic = pytest.importorskip("pydantic")

CHAT = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "temperature": 0}
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
# The greedy answer of transformers.
PARIS = "The capital of France is Paris."
CITY = {"city": {"type": "string", "maxLength": 20}}
PARAMETERS = {"type": "object", "properties": CITY, "required": ["city"]}
WEATHER = {"name": "weather", "description": "Get the weather.", "parameters": PARAMETERS}
ASK_WEATHER = [{"role": "user", "content": "What is the temperature in Paris?"}]


class Country(pydantic.BaseModel):
    capital: str = pydantic.Field(pattern="^[A-Z][a-z]{2,9}$")
    continent: Literal["Europe", "Asia"]
    millions: int = pydantic.Field(ge=1, le=200)


@pytest.fixture
def client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="secret", _strict_response_validation=True)


@pytest.fixture
def streamer(url):
    """The client's types do not allow for the null that ends no choice in a stream of completions."""
    return openai.OpenAI(base_url=f"{url}/v1", api_key="secret")


def test_models_are_listed_and_errors_are_the_clients_own(client):
    assert [model.id for model in client.models.list()][:2] == [CHAT["model"], ENCODER]
    assert client.models.retrieve(ENCODER).id == ENCODER
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="owner/other", messages=QUESTION)
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="guess").models.list()
    with pytest.raises(openai.BadRequestError, match="encoder"):
        client.chat.completions.create(model=ENCODER, messages=QUESTION)


def test_a_chat_is_the_same_streamed_or_not(client):
    options = {**CHAT, "messages": QUESTION, "logprobs": True, "top_logprobs": 3}
    whole = client.chat.completions.create(**options)
    with client.chat.completions.stream(
        **options, stream_options={"include_usage": True}
    ) as stream:
        streamed = stream.get_final_completion()
    for answer in whole, streamed:
        choice = answer.choices[0]
        assert (choice.message.content, choice.finish_reason) == (PARIS, "stop")
        assert "".join(token.token for token in choice.logprobs.content) == PARIS
        assert all(
            token.logprob == token.top_logprobs[0].logprob for token in choice.logprobs.content
        )
        assert answer.usage.completion_tokens == 7


def test_sampling_options_take_effect(client):
    def texts(**options):
        answer = client.chat.completions.create(**{**CHAT, "messages": QUESTION, **options})
        return [choice.message.content for choice in answer.choices]

    wild = {"n": 3, "temperature": 2, "seed": 5, "max_completion_tokens": 9}
    assert texts(**wild) == texts(**wild)
    assert len(set(texts(**wild))) == 3
    assert texts(stop=" is") == ["The capital of France"]
    assert texts(logit_bias={"49": 100}, max_tokens=2) == ["AA"]


def test_a_repeated_start_is_cached(client):
    parts = [{"type": "text", "text": "Be brief and polite. " * 40}]
    messages = [{"role": "developer", "content": parts}, *QUESTION]
    first, second = (
        client.chat.completions.create(**CHAT, messages=messages, max_tokens=4) for _ in range(2)
    )
    assert second.usage.prompt_tokens_details.cached_tokens > first.usage.prompt_tokens - 65
    assert second.choices == first.choices


def test_a_chat_calls_a_tool_and_uses_its_result(client):
    options = {**CHAT, "tools": [{"type": "function", "function": WEATHER}], "max_tokens": 80}
    forced = {
        **options,
        "messages": ASK_WEATHER,
        "tool_choice": "required",
        "parallel_tool_calls": False,
    }
    choice = client.chat.completions.create(**forced).choices[0]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "weather")
    assert json.loads(call.function.arguments) == {"city": "Paris"}
    with client.chat.completions.stream(**forced) as stream:
        (streamed,) = stream.get_final_completion().choices[0].message.tool_calls
    assert streamed.function.arguments == call.function.arguments
    result = {"role": "tool", "tool_call_id": call.id, "content": "It is 17 degrees in Paris."}
    history = [*ASK_WEATHER, choice.message, result]
    assert (
        "17"
        in client.chat.completions.create(**options, messages=history).choices[0].message.content
    )


def test_answers_follow_a_schema(client):
    chat = client.chat.completions.parse(**CHAT, messages=QUESTION, response_format=Country)
    response = client.responses.parse(**CHAT, input=QUESTION, text_format=Country)
    assert isinstance(response.output_parsed, Country)
    assert chat.choices[0].message.parsed == response.output_parsed


def test_completions_continue_text(client, streamer):
    options = {**CHAT, "prompt": ["1, 2, 3,", "a b c"], "max_tokens": 3}
    whole = client.completions.create(**options, logprobs=2)
    assert whole.choices[0].text == " 4,"
    assert whole.choices[0].logprobs.tokens == [" ", "4", ","]
    chunks = [
        chunk.choices[0] for chunk in streamer.completions.create(**options, stream=True, echo=True)
    ]
    assert (
        "".join(chunk.text for chunk in chunks if chunk.index == 1)
        == "a b c" + whole.choices[1].text
    )


def test_a_response_is_the_same_streamed_or_not(client):
    whole = client.responses.create(**CHAT, input=QUESTION[0]["content"])
    with client.responses.stream(**CHAT, input=QUESTION) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        assert (
            "".join(deltas) == stream.get_final_response().output_text == whole.output_text == PARIS
        )
    cut = client.responses.create(**CHAT, input=QUESTION, max_output_tokens=2)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_a_response_calls_a_tool_and_uses_its_result(client):
    options = {
        **CHAT,
        "tools": [{"type": "function", **WEATHER, "strict": True}],
        "max_output_tokens": 80,
    }
    forced = {"type": "function", "name": "weather"}
    with client.responses.stream(**options, input=ASK_WEATHER, tool_choice=forced) as stream:
        (call,) = stream.get_final_response().output
    assert json.loads(call.arguments) == {"city": "Paris"}
    result = {
        "type": "function_call_output",
        "call_id": call.call_id,
        "output": "It is 17 degrees in Paris.",
    }
    assert (
        "17" in client.responses.create(**options, input=[*ASK_WEATHER, call, result]).output_text
    )


@pytest.mark.parametrize("encoding", [openai.omit, "float"])
def test_embeddings_are_those_of_sentence_transformers(streamer, encoding):
    expected = json.loads(Path(__file__).with_name("embeddings.json").read_text())
    answer = streamer.embeddings.create(
        model=ENCODER, input=list(expected), encoding_format=encoding, extra_body={"truncate": True}
    )
    for item, vector in zip(answer.data, expected.values(), strict=True):
        cosine = sum(a * b for a, b in zip(item.embedding, vector, strict=True))
        assert cosine / math.hypot(*vector) >= 0.99999
    assert [getattr(item, "truncated", False) for item in answer.data] == [False] * 3 + [True]


def test_a_long_text_is_the_weighted_mean_of_its_windows(streamer):
    words = ["river"] * 254 + ["bank"] * 46
    texts = [" ".join(part) for part in (words, words[:254], words[254:])]
    answer = streamer.embeddings.create(model=ENCODER, input=texts)
    whole, first, last = (item.embedding for item in answer.data)
    mean = [254 * a + 46 * b for a, b in zip(first, last, strict=True)]
    assert whole == pytest.approx([x / math.hypot(*mean) for x in mean], abs=1e-5)
    assert answer.usage.prompt_tokens == 2 * (256 + 48)
    assert streamer.models.retrieve(ENCODER).max_input_tokens == 256


def test_ids_of_another_tokenizer_are_refused(streamer):
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
        streamer.embeddings.create(model=ENCODER, input=[[15339, 1917]])
    ids, text = streamer.embeddings.create(model=ENCODER, input=[[101, 7592, 102], "hello"]).data
    assert ids.embedding == pytest.approx(text.embedding, abs=1e-6)


def test_fewer_dimensions_have_unit_length_and_a_blank_text_gets_a_vector(streamer):
    whole = streamer.embeddings.create(model=ENCODER, input="A cat").data[0].embedding[:64]
    short, blank = streamer.embeddings.create(
        model=ENCODER, input=["A cat", ""], dimensions=64, extra_body={"input_type": "query"}
    ).data
    assert short.embedding == pytest.approx([x / math.hypot(*whole) for x in whole], abs=1e-6)
    assert math.hypot(*blank.embedding) == pytest.approx(1)
    with pytest.raises(openai.BadRequestError, match="is a reranker"):
        streamer.embeddings.create(model="cross-encoder/ms-marco-MiniLM-L6-v2", input="A cat")
