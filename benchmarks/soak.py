#!/usr/bin/env python3
"""Send `adder serve` mixed requests over models that do not fit together, and watch its memory.

The models are names in Ollama's store or the hub's cache. Linux only, and needs no packages.
The exit status is 1 after any 5xx, or if the last quarter's memory is 5% above the second's.
"""

import argparse
import collections
import http.client
import json
import random
import re
import statistics
import sys
import threading
import time
from pathlib import Path

from serve import ADDER, started

TOOL = {"name": "clock", "parameters": {"type": "object", "properties": {}}}
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def request_for(model: str, embeds: bool, chance: random.Random) -> tuple[str, dict]:
    text = " ".join(f"word{chance.randrange(99)}" for _ in range(chance.randrange(1, 12)))
    if embeds:
        return chance.choice(["/api/embed", "/v1/embeddings"]), {"model": model, "input": [text]}
    messages = [{"role": "user", "content": text}]
    brief = {"num_predict": 12}
    tools = [{"type": "function", "function": TOOL}]
    path, body = chance.choice(
        [
            ("/api/chat", {"messages": messages, "options": brief, "format": SCHEMA}),
            ("/api/generate", {"prompt": text, "options": brief, "keep_alive": "2s"}),
            ("/v1/chat/completions", {"messages": messages, "max_tokens": 12, "tools": tools}),
            ("/v1/completions", {"prompt": text, "max_tokens": 4, "echo": True, "logprobs": 1}),
            ("/v1/responses", {"input": text, "max_output_tokens": 16}),
            ("/v1/messages", {"messages": messages, "max_tokens": 12}),
            ("/v1/messages", {"messages": text}),
        ]
    )
    return path, {"model": model, "stream": chance.random() < 0.5, **body}


def client(port: int, seed: int, options: argparse.Namespace, outcomes: list[str]) -> None:
    chance = random.Random(seed)
    end = time.monotonic() + 60 * options.minutes
    while time.monotonic() < end:
        model = chance.choice(options.models + options.embedders)
        path, body = request_for(model, model in options.embedders, chance)
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        try:
            connection.request("POST", path, json.dumps(body))
            if chance.random() < 0.1:
                time.sleep(chance.random())
                outcomes.append("left")
            else:
                response = connection.getresponse()
                broke = re.search(rb'\{"error":["{]|event: error', response.read())
                outcomes.append("5xx" if broke and response.status == 200 else str(response.status))
        except (OSError, http.client.HTTPException):
            outcomes.append("5xx")
        connection.close()
        time.sleep(chance.random() * 2 * options.pause)


def own_megabytes(pid: int) -> float:
    """Mapped weights are left out: they come and go with the models."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--embedders", nargs="*", default=[])
    parser.add_argument("--max-memory", type=int, required=True, metavar="MB")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--pause", type=float, default=0, help="mean seconds between requests")
    parser.add_argument("--adder", default=ADDER)
    options = parser.parse_args()
    outcomes: list[str] = []
    memory = []
    with started([options.adder, "serve", "--max-memory", options.max_memory]) as server:
        clients = [
            threading.Thread(target=client, args=(server.port, seed, options, outcomes))
            for seed in range(options.clients)
        ]
        for each in clients:
            each.start()
        while any(each.is_alive() for each in clients):
            memory.append(own_megabytes(server.pid))
            time.sleep(1)
        log = server.log.read_text()
    quarter = len(memory) // 4
    medians = [statistics.median(memory[i * quarter : (i + 1) * quarter]) for i in range(4)]
    print(f"{dict(collections.Counter(outcomes))}, {log.count('Unloaded')} unloadings")
    print("Median MB in each quarter:", *(f"{each:.0f}" for each in medians))
    failures = [line for line in log.splitlines() if "A request failed" in line]
    print(*failures[:10], sep="\n")
    failed = failures or any(outcome.startswith("5") for outcome in outcomes)
    sys.exit(1 if failed or medians[3] > 1.05 * medians[1] else 0)


if __name__ == "__main__":
    main()
