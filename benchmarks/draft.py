#!/usr/bin/env python3
"""Measure `adder run` with and without a draft, in turns, on a real chat model.

The exit status is 1 if a target is missed, or a draft changes an answer.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from gpu import ADDER

CODE = """def median(values):
    if not values:
        raise ValueError("there are no values to take the median of")
    ordered = sorted(values)
    middle = len(ordered) // 2
    if len(ordered) % 2 == 1:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2


def spread(values):
    centre = median(values)
    distances = [abs(value - centre) for value in values]
    return median(distances)
"""
PROSE = (
    "The harbour was quiet when the first ferry left. Two gulls argued over a crust on the quay, "
    "and the baker pulled up his shutters an hour late. By noon the wind had turned to the west, "
    "the fishing boats were back, and the whole town smelled of tar and fried onions. Nobody "
    "noticed the small grey ship that anchored beyond the lighthouse, or the man who rowed ashore."
)
# Work, prompt, temperature, and the least ratio of speeds.
CASES = [
    ("quoting", f"Repeat this text word for word:\n\n{PROSE}", 0, 2),
    ("editing", f"Add type hints to this code.\n\n```python\n{CODE}```", 0, 1.8),
    ("free prose", "Write a story about a lighthouse keeper.", 0.8, 0.97),
]


def answer(options: argparse.Namespace, prompt: str, temperature: float, *more: str) -> Any:
    command = [options.adder, "run", options.model, prompt, "--json", "--device", options.device]
    sampling = ["--temperature", str(temperature), "--seed", "1", "--max-tokens", "200"]
    done = subprocess.run([*command, *sampling, *more], capture_output=True, input=b"")
    if done.returncode:
        sys.exit(done.stderr.decode().strip())
    return json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--draft", default="ngram")
    parser.add_argument("--device", default="cpu", help="on a GPU, answers may differ by rounding")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--adder", type=Path, default=ADDER, help="the command to run")
    options = parser.parse_args()
    print("| Work | Tokens | Plain, tok/s | With a draft | Ratio | Target |\n" + "|---" * 6 + "|")
    missed = False
    for work, prompt, temperature, target in CASES:
        speeds = []
        for _ in range(options.rounds):
            plain = answer(options, prompt, temperature)
            drafted = answer(options, prompt, temperature, "--draft", options.draft)
            if plain["ids"] != drafted["ids"] and options.device == "cpu":
                sys.exit(f"The draft changed the answer in {work}.")
            speeds.append((plain["decode_tok_s"], drafted["decode_tok_s"]))
        ratios = [fast / slow for slow, fast in speeds]
        ratio = statistics.median(ratios)
        missed |= ratio < target
        medians = " | ".join(f"{statistics.median(side):.0f}" for side in zip(*speeds, strict=True))
        spread = f"{ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {work} | {len(plain['ids'])} | {medians} | {spread} | {target} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
