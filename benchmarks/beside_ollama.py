#!/usr/bin/env python3
"""Time Ollama and Adder in turns, on one model of Ollama's store, through Ollama's protocol.

Each turn starts a new server, so its first request finds the model cold, though its file is in the
page cache. Needs no packages. The exit status is 1 if Adder loses in any median.
"""

import argparse
import http.client
import json
import random
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from compare import ADDER, Speeds, spread, take_turns
from serve import started

CONTEXT = 2048


def generate(port: int, words: int, tokens: int, options: argparse.Namespace) -> tuple[float, int]:
    """Returns the seconds to the first token, and the number of tokens."""
    # Ollama cannot be told to ignore the end of a text, and counting has none.
    noise = " ".join(random.choices(["red", "cat", "sun", "old", "tree", "road"], k=words))
    body = {
        "model": options.model,
        "prompt": f"{noise}\n\nThe numbers to 500: 1, 2, 3, 4, 5,",
        "raw": True,
        "options": {"temperature": 0, "num_predict": tokens, "num_thread": options.threads},
    }
    connection = http.client.HTTPConnection("127.0.0.1", port)
    began = time.monotonic()
    connection.request("POST", "/api/generate", json.dumps(body))
    response = connection.getresponse()
    lines = [response.readline()]
    first = time.monotonic() - began
    last = json.loads((lines + response.read().splitlines())[-1])
    if "eval_count" not in last:
        sys.exit(f"The request failed: {last}")
    return first, last["eval_count"]


def turn(command: list[object], options: argparse.Namespace) -> Speeds:
    variables = {
        "OLLAMA_NUM_PARALLEL": str(max(options.clients)),
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
        "OLLAMA_NO_CLOUD": "1",
    }
    with started(command, variables) as server:
        speeds = {"cold starts a minute": 60 / generate(server.port, 1, 4, options)[0]}
        ask = partial(generate, server.port, options.words, options.tokens, options)
        for clients in options.clients:
            began = time.monotonic()
            with ThreadPoolExecutor(clients) as pool:
                answers = [pool.submit(ask) for _ in range(clients)]
            tokens = sum(answer.result()[1] for answer in answers)
            speeds[f"tok/s, {clients} at once"] = tokens / (time.monotonic() - began)
        log = server.log.read_text()
    if command[0] == options.ollama and not re.search(r"(AVX2|NEON) ?= ?1", log):
        sys.exit("This Ollama uses no vector instructions. Install one that does.")
    return speeds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--ollama", type=Path, default=Path("ollama"))
    parser.add_argument("--adder", type=Path, default=ADDER)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--words", type=int, default=100, help="of each prompt")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    commands = [
        [options.ollama, "serve"],
        [options.adder, "serve", "--threads", options.threads, "--context", CONTEXT],
    ]
    theirs, ours = take_turns([partial(turn, each, options) for each in commands], options.rounds)
    won = True
    for kind in ours[0]:
        ratios = [a[kind] / b[kind] for a, b in zip(ours, theirs, strict=True)]
        peer, own = (statistics.median(run[kind] for run in runs) for runs in (theirs, ours))
        print(f"{kind}: Ollama {peer:.1f}, Adder {own:.1f}, ratio {spread(ratios, 2)}")
        won &= statistics.median(ratios) > 1
    return 0 if won else 1


if __name__ == "__main__":
    sys.exit(main())
