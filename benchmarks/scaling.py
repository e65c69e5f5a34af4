#!/usr/bin/env python3
"""Give a server each kind of job at a usual size and at ten times that, on Linux.

Each kind gets a fresh server. The exit status is 1 if time grows by more than the job explains.
"""

import argparse
import json
import os
import random
import re
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serve import ADDER, prompt_of, serving

# Ten times the work, with room for noise. Attention is quadratic, so it gets more.
LINEAR, WITH_ATTENTION = 15, 30


def post(port: int, route: str, **body: object) -> None:
    data, kind = json.dumps(body).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/{route}", data, kind)
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    except urllib.error.HTTPError as refusal:
        sys.exit(refusal.read().decode())


def word() -> str:
    return "".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=8))


def turns(port: int, count: int) -> None:
    roles = ["user", "assistant"]
    messages = [{"role": roles[i % 2], "content": f"{word()} " * 10} for i in range(count + 1)]
    post(port, "messages/count_tokens", model="m", messages=messages)


def prompt(port: int, tokens: int) -> None:
    post(port, "completions", prompt=prompt_of(tokens), max_tokens=1)


def answer(port: int, tokens: int) -> None:
    options = {"ignore_eos": True, "stream": True, "stop": [word()], "presence_penalty": 0.5}
    post(port, "completions", prompt=prompt_of(8), max_tokens=tokens, **options)


def constrained(port: int, schema: dict[str, object]) -> None:
    held = {"type": "json_schema", "json_schema": {"schema": schema}}
    post(port, "completions", prompt=prompt_of(8), max_tokens=24, response_format=held, seed=1)


def properties(port: int, count: int) -> None:
    fields = {word(): {"type": "integer"} for _ in range(count)}
    constrained(port, {"type": "object", "properties": fields, "additionalProperties": False})


def choices(port: int, count: int) -> None:
    words = {"enum": [word() for _ in range(count)]}
    constrained(port, {"type": "array", "minItems": 99, "items": words})


def clients(port: int, count: int) -> None:
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda _: answer(port, 4), range(count)))


JOBS: list[tuple[str, Callable[[int, int], None], int, int]] = [
    ("turns of a conversation", turns, 1000, LINEAR),
    ("tokens of a prompt", prompt, 500, WITH_ATTENTION),
    ("tokens of an answer", answer, 100, LINEAR),
    ("properties in a schema", properties, 100, LINEAR),
    ("choices in a schema", choices, 1000, LINEAR),
    ("clients", clients, 25, LINEAR),
]


def peak_mb() -> int:
    (server,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server}/status").read_text())[0]) >> 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    args = parser.parse_args()
    print("| Job | Seconds | At ten times | Peak, MB | At ten times |\n" + "|---" * 5 + "|")
    missed = False
    for name, job, size, allowed in JOBS:
        seconds, peaks = [], []
        with serving([ADDER, "serve", args.model, "--cache-disk", 0]) as port:
            for count in (size, size, 10 * size):
                began = time.perf_counter()
                job(port, count)
                seconds.append(time.perf_counter() - began)
                peaks.append(peak_mb())
        missed |= seconds[2] > allowed * seconds[1]
        cells = f"{seconds[1]:.2f} | {seconds[2]:.2f} | {peaks[1]} | {peaks[2]}"
        print(f"| {size:,} {name} | {cells} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
