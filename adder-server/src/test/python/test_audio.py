"""OpenAI's audio routes, through the official client."""

import pytest
from conftest import MODELS, SENTENCE

openai = pytest.importorskip("openai")

WHISPER = MODELS[3]


@pytest.fixture
def audio(url):
    return openai.OpenAI(base_url=url + "/v1", api_key="secret", max_retries=0).audio


def test_every_format_has_the_text(audio, recording):
    def get(**options):
        return audio.transcriptions.create(model="whisper-1", file=recording, **options)

    assert get().text == SENTENCE
    assert get(response_format="text", language="en", temperature=0) == SENTENCE + "\n"
    assert get(response_format="srt").startswith("1\n00:00:00,000 --> 00:00:0")
    assert get(response_format="vtt").startswith("WEBVTT\n\n00:00:00.000 --> ")
    whole = get(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    assert [word.word for word in whole.words] == SENTENCE.split()
    assert whole.language == "english"
    assert 0 < whole.words[-1].end <= whole.segments[-1].end <= whole.duration
    *deltas, done = get(stream=True)
    assert "".join(each.delta for each in deltas) == done.text == SENTENCE


def test_a_translation_is_in_english(audio, recording):
    assert "garden" in audio.translations.create(model=WHISPER, file=recording).text


def test_refusals_name_the_cause(audio, recording):
    for options, cause in [
        ({"model": MODELS[0]}, "cannot hear"),
        ({"file": ("a.mp3", b"no sound")}, "no sound that can be read"),
        ({"file": ("a.mp3", b"")}, "is empty"),
        ({"language": "xx"}, "does not know that language"),
        ({"temperature": 2}, "temperature"),
        ({"response_format": "diarized_json"}, "does not support"),
        ({"timestamp_granularities": ["word"]}, "verbose_json"),
        ({"prompt": "x" * 70_000}, "64 KiB"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause) as refusal:
            audio.transcriptions.create(**{"model": WHISPER, "file": recording, **options})
        assert ".spool" not in refusal.value.message
