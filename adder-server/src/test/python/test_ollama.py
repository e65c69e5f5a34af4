"""Ollama's official Python client."""

import json
import math

import pytest
from conftest import MODELS

ollama = pytest.importorskip("ollama")
pydantic = pytest.importorskip("pydantic")

CHAT, EMBEDDER = MODELS[:2]
FRANCE = [{"role": "user", "content": "What is the capital of France?"}]
GREEDY = {"temperature": 0, "num_predict": 40}


@pytest.fixture
def client(url):
    return ollama.Client(url, headers={"Authorization": "Bearer secret"}, trust_env=False)


def test_models_are_listed_and_described(client):
    assert [model.model for model in client.list().models] == MODELS
    assert client.show(CHAT).capabilities == ["completion", "tools"]
    assert client.show(EMBEDDER).details.family == "bert"
    assert all(model.size > 0 for model in client.ps().models)


def test_a_stream_adds_up_to_the_whole_answer(client):
    whole = client.chat(CHAT, FRANCE, options=GREEDY, think=False, keep_alive=-1)
    parts = list(client.chat(CHAT, FRANCE, options=GREEDY, stream=True))
    assert "Paris" in whole.message.content
    assert "".join(part.message.content for part in parts) == whole.message.content
    assert [part.done for part in parts].index(True) == len(parts) - 1
    assert parts[-1].eval_count == whole.eval_count


def test_generate_goes_on_from_its_context(client):
    first = client.generate(CHAT, FRANCE[0]["content"], options=GREEDY)
    second = client.generate(CHAT, "And of Italy?", context=first.context, options=GREEDY)
    assert second.context[: len(first.context)] == first.context
    assert second.prompt_eval_count > len(first.context)
    raw = client.generate(CHAT, "One, two, three,", raw=True, options={**GREEDY, "stop": ["five"]})
    assert (raw.response, raw.done_reason) == (" four, ", "stop")


def test_a_format_is_followed(client):
    class Country(pydantic.BaseModel):
        capital: str = pydantic.Field(pattern=r"^\p{Lu}\p{Ll}+$")
        large: set[bool]

    answer = client.chat(CHAT, FRANCE, format=Country.model_json_schema(), options=GREEDY)
    assert Country.model_validate_json(answer.message.content).capital == "Paris"
    assert json.loads(
        client.chat(CHAT, FRANCE, format="json", options={"temperature": 0}).message.content
    )


def test_a_tools_result_reaches_the_model(client):
    def weather(city: str) -> str:
        """Gives the weather in a city."""
        return f"{city}: 21 degrees"

    call = {"function": {"name": "weather", "arguments": {"city": "Paris"}}}
    messages = [
        {"role": "user", "content": "How many degrees is it in Paris?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_name": "weather", "content": weather("Paris")},
    ]
    assert "21" in client.chat(CHAT, messages, tools=[weather], options=GREEDY).message.content


def test_embeddings_have_unit_length(client):
    vectors = client.embed(EMBEDDER, ["a cat", "a kitten"]).embeddings
    assert [math.hypot(*vector) for vector in vectors] == pytest.approx([1, 1])
    assert client.embeddings(EMBEDDER, "a cat").embedding == pytest.approx(vectors[0], abs=1e-6)


def test_only_truncate_cuts_a_text(client):
    texts = ["cat " * 600 + ending * 600 for ending in ("dog ", "car ")]
    cut = client.embed(EMBEDDER, texts, truncate=True).embeddings
    whole = client.embed(EMBEDDER, texts).embeddings
    assert cut[0] == pytest.approx(cut[1], abs=1e-6)
    assert whole[0] != pytest.approx(whole[1], abs=1e-3)


def test_refusals_reach_the_caller(client):
    with pytest.raises(ollama.ResponseError, match="not found") as absent:
        client.chat("absent", FRANCE)
    assert absent.value.status_code == 404
    with pytest.raises(ollama.ResponseError, match="--allow-pull"):
        client.pull(CHAT)
