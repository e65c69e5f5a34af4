"""Anthropic's own client, made to check every answer against its types."""

import pytest

anthropic = pytest.importorskip("anthropic")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = {"model": MODEL, "max_tokens": 80, "extra_body": {"temperature": 0}}
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
CITY = {"city": {"type": "string", "maxLength": 20}}
SCHEMA = {"type": "object", "properties": CITY, "required": ["city"]}
WEATHER = {"name": "weather", "description": "Get the weather.", "input_schema": SCHEMA}


@pytest.fixture
def client(url):
    return anthropic.Anthropic(base_url=url, api_key="secret", _strict_response_validation=True)


def test_a_message_is_the_same_streamed_or_not(client):
    whole = client.messages.create(**CHAT, messages=QUESTION)
    with client.messages.stream(**CHAT, messages=QUESTION) as stream:
        streamed = stream.get_final_message()
    counted = client.messages.count_tokens(model=MODEL, messages=QUESTION).input_tokens
    for message in whole, streamed:
        assert [block.text for block in message.content] == ["The capital of France is Paris."]
        assert message.stop_reason == "end_turn"
        assert (message.usage.input_tokens, message.usage.output_tokens) == (counted, 7)


def test_a_started_answer_is_carried_on_up_to_a_stop_sequence(client):
    started = [*QUESTION, {"role": "assistant", "content": "The capital of"}]
    message = client.messages.create(**CHAT, messages=started, stop_sequences=["xyz", " Paris"])
    assert message.content[0].text == " France is"
    assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", " Paris")


def test_a_message_calls_a_tool_and_uses_its_result(client):
    history = [{"role": "user", "content": "What is the temperature in Paris?"}]
    forced = {"type": "tool", "name": "weather"}
    with client.messages.stream(
        **CHAT, messages=history, tools=[WEATHER], tool_choice=forced
    ) as stream:
        message = stream.get_final_message()
    (call,) = message.content
    assert (message.stop_reason, call.name, call.input) == (
        "tool_use",
        "weather",
        {"city": "Paris"},
    )
    result = {
        "type": "tool_result",
        "tool_use_id": call.id,
        "content": "It is 17 degrees in Paris.",
    }
    history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    assert "17" in client.messages.create(**CHAT, messages=history, tools=[WEATHER]).content[0].text


def test_models_are_listed_and_errors_are_the_clients_own(client):
    assert next(iter(client.models.list())).id == MODEL
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        client.messages.create(**CHAT, messages=[{"role": "user", "content": "a " * 9000}])
    with pytest.raises(anthropic.AuthenticationError) as refusal:
        client.with_options(api_key="guess").messages.create(**CHAT, messages=QUESTION)
    assert refusal.value.body["error"]["type"] == "authentication_error"
