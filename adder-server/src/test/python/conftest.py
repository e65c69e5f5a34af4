"""One `adder serve` with real models, for the official clients and a browser."""

import io
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[4]
MODELS = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "sentence-transformers/all-MiniLM-L6-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
]
SENTENCE = "The weather is warm today, and the children are playing in the garden."


def disc(colour):
    """Returns a PNG."""
    image = pytest.importorskip("PIL.Image").new("RGB", (300, 300), "white")
    pytest.importorskip("PIL.ImageDraw").Draw(image).ellipse((30, 30, 270, 270), colour)
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    file = tmp_path_factory.mktemp("speech") / "a talk.wav"
    speak = ["-filter_complex", f"flite=voice=slt:text='{SENTENCE}'", "-ar", "48000"]
    if (
        not shutil.which("ffmpeg")
        or subprocess.run(["ffmpeg", "-nostdin", *speak, file]).returncode
    ):
        pytest.skip("no ffmpeg with flite is installed")
    return file


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    if os.environ.get("ADDER_TEST_HUB") != "1":
        pytest.skip("set ADDER_TEST_HUB=1 to download 1.2 GB of models")
    folder = tmp_path_factory.mktemp("server")
    log = folder / "log"
    command = [ROOT / "adder", "serve", *MODELS, "--port", "0", "--api-key", "secret"]
    command += ["--context", "8192", "--image-tokens", "64"]
    with log.open("w") as out:
        server = subprocess.Popen(
            command, stderr=out, env={**os.environ, "ADDER_CACHE": str(folder)}
        )
    try:
        while not (found := re.search(r"Listening on (http://[\d.]+:\d+)", log.read_text())):
            if server.poll() is not None and "The hub will not serve" in log.read_text():
                pytest.skip(log.read_text())
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield found[1]
    finally:
        server.terminate()
        status = server.wait()
    assert status == 0, log.read_text()
