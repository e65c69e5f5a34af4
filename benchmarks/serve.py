#!/usr/bin/env python3
"""Load `adder serve`, and llama-server beside it in turns, with the same clients. Needs no packages.

  load MODEL     total tok/s and the time to the first token, at several numbers of clients
  prefix MODEL   the first token of a long prompt: cold, repeated, and after a restart
  schema MODEL   decode speed with and without a JSON Schema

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
from pathlib import Path

ADDER = Path(__file__).resolve().parent.parent / "adder"
RATIOS = {1: 1.0, 8: 1.3, 32: 1.3}
TEXT = {"type": "string", "minLength": 12, "maxLength": 40}
ITEM = {"type": "object", "properties": {"name": TEXT, "age": {"type": "integer"}}}
SCHEMA = {"type": "array", "minItems": 999, "items": {**ITEM, "required": ["name", "age"]}}


@contextlib.contextmanager
def serving(command: list[object], cache: str | None = None) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(word) for word in [*command, "--port", port]]
    environment = {**os.environ, **({"ADDER_CACHE": cache} if cache else {})}
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(words, stdout=log, stderr=log, env=environment)
        try:
            while not is_ready(port):
                if server.poll() is not None:
                    log.seek(0)
                    sys.exit(log.read())
                time.sleep(0.3)
            yield port
        finally:
            server.terminate()
            server.wait()


def is_ready(port: int) -> bool:
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://127.0.0.1:{port}/health").status == 200
    except OSError:
        return False


async def complete(port: int, prompt: list[int], tokens: int, **more: object) -> list[float]:
    """Returns the seconds to the first token and to the end, and the tokens generated."""
    body = {"prompt": prompt, "max_tokens": tokens, "ignore_eos": True, "stream": True}
    sampling = {"temperature": 0.6, "top_k": 20, "top_p": 0.95, "min_p": 0}
    data = json.dumps({**body, **sampling, "stream_options": {"include_usage": True}, **more})
    head = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
    began = time.perf_counter()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /v1/completions HTTP/1.1\r\n{head}\r\n\r\n{data}".encode())
    first, tail = 0.0, b""
    while b"data: [DONE]" not in tail:
        part = await reader.read(1 << 16)
        tail = tail[-4096:] + part
        if not part or b'{"error"' in tail:
            sys.exit(f"The request failed: {tail[-400:]!r}")
        if not first and b"data: " in tail:
            first = time.perf_counter() - began
    writer.close()
    generated = tail.rsplit(b'"completion_tokens":', 1)[1].split(b",")[0]
    return [first, time.perf_counter() - began, int(generated)]


def prompt_of(length: int) -> list[int]:
    return [random.randrange(300, 1000) for _ in range(length)]


async def crowd(port: int, clients: int, options: argparse.Namespace) -> tuple[float, float]:
    async def client() -> list[list[float]]:
        turns = range(max(options.requests, 4 // clients))
        return [await complete(port, prompt_of(options.prompt), options.tokens) for _ in turns]

    began = time.perf_counter()
    done = [
        one for each in await asyncio.gather(*(client() for _ in range(clients))) for one in each
    ]
    waits = sorted(one[0] for one in done)
    speed = sum(one[2] for one in done) / (time.perf_counter() - began)
    return speed, waits[math.ceil(0.99 * len(waits)) - 1]


def load(options: argparse.Namespace, adder: list[object]) -> bool:
    most = max(options.clients)
    commands = {"Adder": [*adder, "--parallel", most]}
    if options.peer:
        room = ["-np", most, "-c", most * (options.prompt + options.tokens + 64)]
        threads = ["-t", options.threads, "-tb", options.threads] if options.threads else []
        commands["llama-server"] = [options.peer, "-m", options.model, *room, *threads]
    met = True
    with contextlib.ExitStack() as stack:
        ports = {name: stack.enter_context(serving(words)) for name, words in commands.items()}
        for port in ports.values():
            asyncio.run(crowd(port, most if options.target else 2, options))
        for clients in options.clients:
            runs = {name: [] for name in ports}
            for _ in range(options.rounds):
                for name, port in ports.items():
                    runs[name].append(asyncio.run(crowd(port, clients, options)))
            middle = {}
            for name, results in runs.items():
                speeds, waits = zip(*results, strict=True)
                middle[name] = statistics.median(speeds), statistics.median(waits)
                spread = f"({min(speeds):.1f} to {max(speeds):.1f})"
                print(f"{clients} clients, {name}: {middle[name][0]:.1f} tok/s {spread},", end=" ")
                print(f"p99 first token {middle[name][1]:.2f} s", flush=True)
            ours, theirs = middle["Adder"], middle.get("llama-server", (0, math.inf))
            met &= ours[0] >= RATIOS.get(clients, 1) * theirs[0] and ours[1] <= theirs[1]
            met &= clients < most or ours[0] >= options.target
    return met


def prefix(_: argparse.Namespace, adder: list[object]) -> bool:
    shared = prompt_of(4000)

    def wait(port: int) -> float:
        return asyncio.run(complete(port, shared + prompt_of(8), 1))[0]

    with tempfile.TemporaryDirectory() as cache:
        with serving(adder, cache) as port:
            cold, warm = wait(port), wait(port)
        with serving(adder, cache) as port:
            restarted = wait(port)
    print(f"cold {cold:.3f} s, repeated {warm:.3f} s ({cold / warm:.0f}x),", end=" ")
    print(f"after a restart {restarted:.3f} s ({cold / restarted:.0f}x)")
    return cold >= 20 * warm and cold >= 5 * restarted


def schema(options: argparse.Namespace, adder: list[object]) -> bool:
    held = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}

    def speed(port: int, more: dict) -> float:
        first, last, tokens = asyncio.run(complete(port, prompt_of(16), options.tokens, **more))
        return (tokens - 1) / (last - first)

    with serving(adder) as port:
        pairs = [(speed(port, {}), speed(port, held)) for _ in range(options.rounds + 2)][2:]
    ratios = [strict / free for free, strict in pairs]
    free, ratio = statistics.median(pair[0] for pair in pairs), statistics.median(ratios)
    print(f"{free:.1f} tok/s; with a schema {ratio:.3f}x ({min(ratios):.3f} to {max(ratios):.3f})")
    return ratio >= 0.95


def main() -> int:
    parts = {"load": load, "prefix": prefix, "schema": schema}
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
    parser.add_argument("--target", type=float, default=0, help="tok/s with the most clients")
    options = parser.parse_args()
    threads = ["--threads", options.threads] if options.threads else []
    adder = [options.adder, "serve", options.model, *threads]
    return 0 if parts[options.part](options, adder) else 1


if __name__ == "__main__":
    sys.exit(main())
