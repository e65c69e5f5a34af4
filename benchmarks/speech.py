#!/usr/bin/env python3
"""Check Whisper against transformers, or time it beside faster-whisper and whisper.cpp.

  accuracy MODEL AUDIO...     greedy tokens, and the times of words; each of up to 30 s
  speed MODEL AUDIO TEXT      seconds and word error rate, in turns, with one beam

This needs transformers, faster-whisper and jiwer. The exit status is 1 on a missed target.
"""

import argparse
import difflib
import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jiwer
import transformers as tf
from compare import ADDER, Speeds, output, spread, take_turns
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel, decode_audio

TARGET = 1.5


def converted(model: str, folder: str) -> str:
    converter = TransformersConverter(model, copy_files=["tokenizer.json"])
    return converter.convert(folder, force=True)


def ours(options: argparse.Namespace, model: object, audio: Path, *more: object) -> dict:
    command = [options.adder, "transcribe", model, audio, "--json", "--threads", options.threads]
    return json.loads(output([*command, "--device", "cpu", *more]))


def accuracy(options: argparse.Namespace, peer: str) -> bool:
    model = tf.WhisperForConditionalGeneration.from_pretrained(options.model)
    processor = tf.WhisperProcessor.from_pretrained(options.model)
    timer = WhisperModel(peer, device="cpu", compute_type="float32")
    same = True
    for audio in options.files:
        samples = decode_audio(str(audio))
        features = processor(samples, sampling_rate=16_000, return_tensors="pt").input_features
        tokens = model.generate(features, return_timestamps=True, force_unique_generate_call=True)
        expected = processor.tokenizer.decode(tokens[0], output_offsets=True)["offsets"]
        own = ours(options, options.model, audio, "--words")["segments"]
        # A segment that ends past the recording is cut to it.
        equal = [(each["start"], each["text"]) for each in own[: len(expected)]] == [
            (round(each["timestamp"][0], 2), each["text"].strip()) for each in expected
        ]
        segments, _ = timer.transcribe(samples, beam_size=1, word_timestamps=True)
        theirs = [word for segment in segments for word in segment.words]
        words = [word for segment in own for word in segment["words"]]
        alike = difflib.SequenceMatcher(
            None, [word["text"] for word in words], [word.word.strip() for word in theirs]
        )
        gaps = [
            abs(words[a + i]["end"] - theirs[b + i].end)
            for a, b, count in alike.get_matching_blocks()
            for i in range(count)
        ]
        print(f"{audio.name}: {'the same' if equal else 'other'} segments;", end=" ")
        print(f"words end a median of {statistics.median(gaps):.2f} s from faster-whisper's")
        same &= equal
    return same


def speed(options: argparse.Namespace, peer: str) -> bool:
    audio, said = options.files

    def plain(text: str) -> str:
        return " ".join(re.findall(r"[a-z0-9']+", text.lower()))

    def timed(transcribe: Callable[[], str]) -> Speeds:
        began = time.monotonic()
        text = transcribe()
        seconds = time.monotonic() - began
        return {"seconds": seconds, "errors": jiwer.wer(plain(said.read_text()), plain(text))}

    def faster_whisper() -> str:
        model = WhisperModel(peer, "cpu", compute_type=options.type, cpu_threads=options.threads)
        return "".join(each.text for each in model.transcribe(str(audio), beam_size=1)[0])

    def whisper_cpp() -> str:
        greedy = ["-bs", 1, "-bo", 1, "-l", "auto", "-t", options.threads]
        text = output([options.whisper_cpp, "-m", options.file, "-f", audio, *greedy])
        return re.sub(r"(?m)^\[.*?\]", "", text)

    def adder() -> str:
        return ours(options, options.file or options.model, audio)["text"]

    programs = {"Adder": adder} | ({"faster-whisper": faster_whisper} if options.type else {})
    programs |= {"whisper.cpp": whisper_cpp} if options.whisper_cpp else {}
    results = take_turns([partial(timed, each) for each in programs.values()], options.rounds)
    met = True
    for name, runs in zip(programs, results, strict=True):
        ratios = [a["seconds"] / b["seconds"] for a, b in zip(runs, results[0], strict=True)]
        seconds = statistics.median(run["seconds"] for run in runs)
        print(f"{name}: {seconds:.1f} s, {runs[0]['errors']:.1%} of words wrong", end="")
        print("" if name == "Adder" else f", ratio {spread(ratios, 2)}")
        met &= name == "Adder" or statistics.median(ratios) >= TARGET
        met &= results[0][0]["errors"] <= runs[0]["errors"]
    return met


def main() -> int:
    parts = {"accuracy": accuracy, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("model")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--adder", type=Path, default=ADDER)
    parser.add_argument("--type", default="float32", help="faster-whisper's; '' leaves it out")
    parser.add_argument("--whisper-cpp", type=Path, help="whisper-cli, which needs --file")
    parser.add_argument("--file", type=Path, help="the model for whisper.cpp, and then for Adder")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return 0 if parts[options.part](options, converted(options.model, folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
