#!/usr/bin/env python3
"""Time three guesses of a draft head and their check, in plain steps, for Qwen3.5-9B's shape.

Seeded weights miss every guess, so each token takes one whole round.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

from compare import ADDER, output

TARGET = 1.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adder", type=Path, default=ADDER)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--weights", default="Q4_K_M")
    parser.add_argument("-n", type=int, default=128, help="the tokens of an answer")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    bench = [args.adder, "bench", "--synthetic", "qwen9b", "--weights", args.weights, "--json"]
    bench += ["--device", args.device, "-p", 0, "-n", args.n, "-r", 3, "--sequences", 1]

    def milliseconds(guesses: int) -> float:
        run = json.loads(output([*bench, "--guesses", guesses]))
        return 1000 / float(run["decode_tok_s"])

    rounds = [(milliseconds(0), milliseconds(3)) for _ in range(args.rounds)]
    plain, guessing = (statistics.median(times) for times in zip(*rounds, strict=True))
    ratios = [with_guesses / without for without, with_guesses in rounds]
    print(f"a plain step takes {plain:.2f} ms, and a round {guessing:.2f} ms")
    print(f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) plain steps")
    return int(statistics.median(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
