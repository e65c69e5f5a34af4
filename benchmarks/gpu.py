#!/usr/bin/env python3
"""Measure the CUDA back end on seeded weights, against the targets for an H100.

The exit status is 1 if a target is missed, or the megakernel loses to separate launches.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from compare import spread, take_turns

ADDER = Path(__file__).resolve().parent.parent / "adder"
DECODE = ["-p", "0", "-n", "128", "--sample", "--depth"]
PREFILL = ["-p", "4096", "-n", "0"]
# Work, shape, weights, options, and the target in tokens a second.
CASES = [
    ("decode", "nanbeige3b", "Q4_G64", [*DECODE, "512"], 650),
    ("decode", "nanbeige3b", "Q4_K_M", [*DECODE, "512"], 480),
    ("decode", "nanbeige3b", "BF16", [*DECODE, "512"], 190),
    ("decode", "llama1b", "BF16", [*DECODE, "512"], 1075),
    ("prefill", "nanbeige3b", "BF16", PREFILL, 30000),
    ("prefill", "nanbeige3b", "Q4_G64", PREFILL, 25000),
]
DEEP = ("decode", "nanbeige3b", "BF16", [*DECODE, "262000", "--repeat", "1"], 38)
TOGETHER = 3


def bench(
    adder: Path, shape: str, weights: str, options: list[str], java: str = "", device: str = "cuda"
) -> Any:
    command = [adder, "bench", "--synthetic", shape, "--weights", weights, "--device", device]
    environment = {**os.environ, "JAVA_OPTS": java}
    done = subprocess.run([*command, "--json", *options], capture_output=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr.decode().strip())
    return json.loads(done.stdout)


def together(adder: Path) -> bool:
    """Prints what four answers at once gain over one, and says whether that misses the target."""
    options = [*DECODE, "512", "--repeat", "8", "--sequences"]
    one, four = take_turns(
        [partial(bench, adder, "nanbeige3b", "Q4_G64", [*options, count]) for count in "14"], 3
    )
    speeds = [[run["decode_tok_s"] for run in runs] for runs in (one, four)]
    ratios = [many / single for single, many in zip(*speeds, strict=True)]
    print(f"\nOne sequence: {spread(speeds[0], 0)} tok/s. Four: {spread(speeds[1], 0)} tok/s.")
    print(f"The ratio is {spread(ratios, 2)}, and its target {TOGETHER}.")
    return statistics.median(ratios) < TOGETHER


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deep", action="store_true", help="add position 262,000: three minutes")
    parser.add_argument("--adder", type=Path, default=ADDER, help="the command to run")
    args = parser.parse_args()
    print(
        "| Work | Shape | Weights | tok/s | Target | A launch for each phase |\n" + "|---" * 6 + "|"
    )
    missed = False
    for case in CASES + [DEEP] * args.deep:
        work, shape, weights, options, target = case
        run = bench(args.adder, shape, weights, options)
        speed, stepwise = run[f"{work}_tok_s"], 0
        if work == "decode" and case is not DEEP:
            stepwise = bench(args.adder, shape, weights, options, "-Dadder.cuda.stepwise=true")[
                "decode_tok_s"
            ]
        missed |= speed < target or speed < stepwise
        name = "decode at 262,000" if case is DEEP else work
        cells = [
            name,
            shape,
            weights,
            f"{speed:,.1f}",
            f"{target:,}",
            f"{stepwise:,.1f}" if stepwise else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    missed |= together(args.adder)
    print(f"\n{run['backend']}, reading {run['device_bandwidth_gb_s']:,.0f} GB/s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
