#!/usr/bin/env python3
"""Check a model that sees against transformers, or time it beside that and llama.cpp.

  accuracy MODEL PICTURE...   the prompt's length, and the greedy answer
  speed MODEL PICTURE         seconds from a picture's bytes to the first token, warm and in turns

This needs transformers and torchvision. The exit status is 1 on a missed target.
"""

import argparse
import base64
import contextlib
import io
import itertools
import json
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers as tf
from compare import ADDER, Speeds, spread, take_turns
from PIL import Image, ImageOps

QUESTION = "Describe this picture."
TARGETS = {"llama.cpp": 1.5, "transformers": 2.0}
Ask = Callable[[bytes, int], tuple[int, str]]


def of_transformers(name: str, dtype: str) -> Ask:
    model = tf.AutoModelForImageTextToText.from_pretrained(name, dtype=dtype)
    processor = tf.AutoProcessor.from_pretrained(name)

    def ask(picture: bytes, tokens: int) -> tuple[int, str]:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(picture)))
        parts = [{"type": "image", "image": image}, {"type": "text", "text": QUESTION}]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": parts}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        length = inputs["input_ids"].shape[1]
        made = model.generate(**inputs, max_new_tokens=tokens, do_sample=False)[0, length:]
        return length, processor.decode(made, skip_special_tokens=True).strip()

    return ask


@contextlib.contextmanager
def served(command: list[Any], port: int) -> Iterator[Ask]:
    def ask(picture: bytes, tokens: int) -> tuple[int, str]:
        url = "data:image/jpeg;base64," + base64.b64encode(picture).decode()
        parts = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": QUESTION},
        ]
        body = {
            "messages": [{"role": "user", "content": parts}],
            "max_tokens": tokens,
            "temperature": 0,
        }
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/v1/chat/completions",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        answer = json.load(urllib.request.urlopen(request))
        return answer["usage"]["prompt_tokens"], answer["choices"][0]["message"]["content"].strip()

    server = subprocess.Popen(
        [*map(str, command), "--port", str(port)],
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    try:
        while True:
            if server.poll() is not None:
                sys.exit(f"{command[0]} did not start")
            with contextlib.suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
                break
            time.sleep(0.2)
        yield ask
    finally:
        server.terminate()
        server.wait()


def accuracy(options: argparse.Namespace, programs: dict[str, Ask]) -> bool:
    same = True
    for file in options.files:
        answers = {name: ask(file.read_bytes(), 48) for name, ask in programs.items()}
        for name, (length, text) in answers.items():
            print(f"{file.name}, {name}: {length} tokens, {text!r}")
        same &= answers["Adder"] == answers["transformers"]
    return same


def speed(options: argparse.Namespace, programs: dict[str, Ask]) -> bool:
    image = Image.open(options.files[0]).convert("RGB")
    shifts = itertools.count(1)

    # Every tile differs each time, so that no cache helps.
    def timed(ask: Ask) -> Speeds:
        file = io.BytesIO()
        image.rotate(0, translate=(next(shifts), 0)).save(file, "JPEG", quality=90)
        began = time.monotonic()
        length, _ = ask(file.getvalue(), 1)
        return {"seconds": time.monotonic() - began, "tokens": length}

    turns = take_turns([partial(timed, ask) for ask in programs.values()], options.rounds + 1)
    results = [runs[1:] for runs in turns]
    met = True
    for name, runs in zip(programs, results, strict=True):
        ratios = [a["seconds"] / b["seconds"] for a, b in zip(runs, results[0], strict=True)]
        seconds = statistics.median(run["seconds"] for run in runs)
        print(f"{name}: {runs[0]['tokens']} tokens, {seconds:.2f} s, ratio {spread(ratios, 2)}")
        met &= statistics.median(ratios) >= TARGETS.get(name, 0)
    return met


def main() -> int:
    parts = {"accuracy": accuracy, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("model")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--adder", type=Path, default=ADDER)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--type", default="bfloat16", help="what transformers computes in")
    parser.add_argument("--llama-server", type=Path, help="which needs --gguf and --mmproj")
    parser.add_argument("--gguf", type=Path, help="the model for llama.cpp, and then for Adder")
    parser.add_argument("--mmproj", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    common = ["--threads", options.threads, *(["--mmproj", options.mmproj] if options.gguf else [])]
    with contextlib.ExitStack() as servers:
        ours = [options.adder, "serve", options.gguf or options.model, "--device", options.device]
        programs = {"Adder": servers.enter_context(served([*ours, *common], 18_091))}
        if options.llama_server:
            theirs = [options.llama_server, "-m", options.gguf, *common]
            programs["llama.cpp"] = servers.enter_context(served(theirs, 18_092))
        programs["transformers"] = of_transformers(options.model, options.type)
        return 0 if parts[options.part](options, programs) else 1


if __name__ == "__main__":
    sys.exit(main())
