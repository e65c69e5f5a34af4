#!/usr/bin/env python3
"""Measure the CUDA back end on seeded weights, against the targets for an H100.

The exit status is 1 if a target is missed, or the megakernel loses to separate launches.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ADDER = Path(__file__).resolve().parent.parent / "adder"
DECODE = ["-p", "0", "-n", "128", "--sample", "--depth"]
PREFILL = ["-p", "4096", "-n", "0"]
# Work, shape, weights, options, and the target in tokens a second.
CASES = [
    ("decode", "nanbeige3b", "Q4_G64", [*DECODE, "512"], 600),
    ("decode", "nanbeige3b", "Q4_K_M", [*DECODE, "512"], 480),
    ("decode", "nanbeige3b", "BF16", [*DECODE, "512"], 190),
    ("decode", "llama1b", "BF16", [*DECODE, "512"], 1000),
    ("prefill", "nanbeige3b", "BF16", PREFILL, 30000),
    ("prefill", "nanbeige3b", "Q4_G64", PREFILL, 25000),
]
DEEP = ("decode", "nanbeige3b", "BF16", [*DECODE, "262000", "--repeat", "1"], 38)


def bench(
    adder: Path, shape: str, weights: str, options: list[str], java: str = "", device: str = "cuda"
) -> Any:
    command = [adder, "bench", "--synthetic", shape, "--weights", weights, "--device", device]
    environment = {**os.environ, "JAVA_OPTS": java}
    done = subprocess.run([*command, "--json", *options], capture_output=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr.decode().strip())
    return json.loads(done.stdout)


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
    print(f"\n{run['backend']}, reading {run['device_bandwidth_gb_s']:,.0f} GB/s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
