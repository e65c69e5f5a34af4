#!/usr/bin/env python3
"""Load `adder serve`, and llama-server beside it in turns, with the same clients. Needs no packages.

  load MODEL     total tok/s and the waits for tokens, at several numbers of clients
  prefix MODEL   the first token of a long prompt: cold, repeated, and after a restart
  sampling MODEL total tok/s with each way of choosing tokens, against top-k 20

Prompts are random token ids, so that none shares a prefix. The exit status is 1 on a missed target.
"""

import argparse
import asyncio
import contextlib
import json
import math
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ADDER = Path(__file__).resolve().parent.parent / "adder"
RATIOS = {1: 1.0, 8: 1.3, 32: 1.3}
TEXT = {"type": "string", "minLength": 12, "maxLength": 40}
ITEM = {"type": "object", "properties": {"name": TEXT, "age": {"type": "integer"}}}
SCHEMA = {"type": "array", "minItems": 999, "items": {**ITEM, "required": ["name", "age"]}}
TOP_K = {"temperature": 0.6, "top_k": 20, "top_p": 0.95, "min_p": 0}
WHOLE = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}
# Each way of choosing tokens, and the share of top-k 20's speed that it must keep.
SAMPLINGS = {
    "top-k 20": (TOP_K, 1),
    "no top-k": (WHOLE, 0.9),
    "top-p": ({**WHOLE, "top_p": 0.9}, 0.9),
    "min-p": ({**WHOLE, "min_p": 0.05}, 0.9),
    "penalties": ({**TOP_K, "presence_penalty": 0.5, "repeat_penalty": 1.1}, 0.9),
    "bias": ({**TOP_K, "logit_bias": {str(token): -5 for token in range(300, 400)}}, 0.9),
    "logprobs": ({**TOP_K, "logprobs": 5}, 0.9),
    "schema": (
        {**TOP_K, "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
        0.75,
    ),
}
# One process cannot read many more streams than this at a GPU's pace.
CLIENTS_A_PROCESS = 64


class Answer(NamedTuple):
    began: float
    arrivals: list[float]
    tokens: int


class Started(NamedTuple):
    port: int
    pid: int
    log: Path


@contextlib.contextmanager
def started(command: list[object], variables: dict[str, str] | None = None) -> Iterator[Started]:
    """Runs a server on a free port. Ollama is told of it by its variable, and others by --port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    is_ollama = Path(str(command[0])).name == "ollama"
    words = [str(word) for word in (command if is_ollama else [*command, "--port", port])]
    environment = {**os.environ, **(variables or {}), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    with tempfile.NamedTemporaryFile("w") as log:
        server = subprocess.Popen(words, stdout=log, stderr=log, env=environment)
        try:
            while not is_ready(port, "api/version" if is_ollama else "health"):
                if server.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.3)
            yield Started(port, server.pid, Path(log.name))
        finally:
            server.terminate()
            server.wait()


@contextlib.contextmanager
def serving(command: list[object], cache: str | None = None) -> Iterator[int]:
    with started(command, {"ADDER_CACHE": cache} if cache else None) as server:
        yield server.port


def is_ready(port: int, path: str) -> bool:
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://127.0.0.1:{port}/{path}").status == 200
    except OSError:
        return False


async def complete(port: int, prompt: list[int], tokens: int, sampling: dict) -> Answer:
    body = {"prompt": prompt, "max_tokens": tokens, "ignore_eos": True, "stream": True}
    data = json.dumps({**body, **sampling, "stream_options": {"include_usage": True}})
    head = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
    began = time.monotonic()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /v1/completions HTTP/1.1\r\n{head}\r\n\r\n{data}".encode())
    arrivals, tail = [], b""
    while b"data: [DONE]" not in tail:
        part = await reader.read(1 << 16)
        tail = tail[-1024:] + part
        if not part or b'{"error"' in tail:
            sys.exit(f"The request failed: {tail[-400:]!r}")
        arrivals += [time.monotonic()] * part.count(b'"text":')
    writer.close()
    generated = tail.rsplit(b'"completion_tokens":', 1)[1].split(b",")[0]
    return Answer(began, arrivals, int(generated))


def prompt_of(length: int) -> list[int]:
    return [random.randrange(300, 1000) for _ in range(length)]


def share_of_crowd(
    port: int, turns: int, options: argparse.Namespace, sampling: dict, clients: int
) -> list[Answer]:
    async def client() -> list[Answer]:
        return [
            await complete(port, prompt_of(options.prompt), options.tokens, sampling)
            for _ in range(turns)
        ]

    async def everyone() -> list[list[Answer]]:
        return await asyncio.gather(*(client() for _ in range(clients)))

    return [answer for each in asyncio.run(everyone()) for answer in each]


def crowd(port: int, clients: int, options: argparse.Namespace, sampling: dict) -> dict[str, float]:
    """Returns the total tok/s, and the median and 99th percentile of each kind of wait, in ms."""
    count = math.ceil(clients / CLIENTS_A_PROCESS)
    share = partial(share_of_crowd, port, max(options.requests, 4 // clients), options, sampling)
    with ProcessPoolExecutor(count) as pool:
        done = [
            one
            for each in pool.map(share, [(clients + i) // count for i in range(count)])
            for one in each
        ]
    seconds = max(one.arrivals[-1] for one in done) - min(one.began for one in done)
    figures = {"tok/s": sum(one.tokens for one in done) / seconds}
    firsts = sorted(one.arrivals[0] - one.began for one in done)
    gaps = sorted(b - a for one in done for a, b in pairwise(one.arrivals))
    for name, waits in (("first", firsts), ("gap", gaps or [0])):
        figures[name] = 1000 * statistics.median(waits)
        figures[f"{name} p99"] = 1000 * waits[math.ceil(0.99 * len(waits)) - 1]
    return figures


def load(options: argparse.Namespace, adder: list[object]) -> bool:
    most = max(options.clients)
    commands = {"Adder": [*adder, "--parallel", most]}
    if options.peer:
        room = ["-np", most, "-c", most * (options.prompt + options.tokens + 64)]
        threads = ["-t", options.threads, "-tb", options.threads] if options.threads else []
        commands["llama-server"] = [options.peer, "-m", options.model, *room, *threads]
    met, choice = True, SAMPLINGS[options.sampling][0]
    with contextlib.ExitStack() as stack:
        ports = {name: stack.enter_context(serving(words)) for name, words in commands.items()}
        for port in ports.values():
            crowd(port, most if options.target else 2, options, choice)
        for clients in options.clients:
            runs = {name: [] for name in ports}
            for _ in range(options.rounds):
                for name, port in ports.items():
                    runs[name].append(crowd(port, clients, options, choice))
            middle = {}
            for name, results in runs.items():
                median = {key: statistics.median(run[key] for run in results) for key in results[0]}
                speeds = [run["tok/s"] for run in results]
                middle[name] = median["tok/s"], median["first p99"]
                figures = ", ".join(f"{key} {value:.1f}" for key, value in median.items())
                print(
                    f"{clients} clients, {name}: {figures} ({min(speeds):.1f} to {max(speeds):.1f} tok/s)",
                    flush=True,
                )
            ours, theirs = middle["Adder"], middle.get("llama-server", (0, math.inf))
            met &= ours[0] >= RATIOS.get(clients, 1) * theirs[0] and ours[1] <= theirs[1]
            met &= clients < most or ours[0] >= options.target
    return met


def prefix(_: argparse.Namespace, adder: list[object]) -> bool:
    shared = prompt_of(4000)

    def wait(port: int) -> float:
        answer = asyncio.run(complete(port, shared + prompt_of(8), 1, TOP_K))
        return answer.arrivals[0] - answer.began

    with tempfile.TemporaryDirectory() as cache:
        with serving(adder, cache) as port:
            cold, warm = wait(port), wait(port)
        with serving(adder, cache) as port:
            restarted = wait(port)
    print(f"cold {cold:.3f} s, repeated {warm:.3f} s ({cold / warm:.0f}x),", end=" ")
    print(f"after a restart {restarted:.3f} s ({cold / restarted:.0f}x)")
    return cold >= 20 * warm and cold >= 5 * restarted


def sampling(options: argparse.Namespace, adder: list[object]) -> bool:
    met = True
    with serving(adder) as port:
        for choice, _ in SAMPLINGS.values():
            crowd(port, max(options.clients), options, choice)
        for clients in options.clients:
            rounds = [
                {
                    name: crowd(port, clients, options, choice)["tok/s"]
                    for name, (choice, _) in SAMPLINGS.items()
                }
                for _ in range(options.rounds)
            ]
            for name, (_, least) in SAMPLINGS.items():
                speed = statistics.median(each[name] for each in rounds)
                share = statistics.median(each[name] / each["top-k 20"] for each in rounds)
                print(f"{clients} clients, {name}: {speed:.0f} tok/s, {share:.2f}x", flush=True)
                met &= share >= least
    return met


def main() -> int:
    parts = {"load": load, "prefix": prefix, "sampling": sampling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("model")
    parser.add_argument("--adder", type=Path, default=ADDER)
    parser.add_argument("--peer", type=Path, help="llama-server")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 8, 32])
    parser.add_argument("--requests", type=int, default=1, help="in a row, for each client")
    parser.add_argument("--prompt", type=int, default=128)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sampling", choices=SAMPLINGS, default="top-k 20", help="for load")
    parser.add_argument("--target", type=float, default=0, help="tok/s with the most clients")
    options = parser.parse_args()
    threads = ["--threads", options.threads] if options.threads else []
    adder = [options.adder, "serve", options.model, *threads]
    return 0 if parts[options.part](options, adder) else 1


if __name__ == "__main__":
    sys.exit(main())
