#!/usr/bin/env python3
"""Measure the Vulkan back end on seeded weights, in turns with CUDA, against an H100's targets.

The exit status is 1 if a target is missed, or the fused FFN loses to three dispatches.
"""

import argparse
import sys
from pathlib import Path

from gpu import ADDER, DECODE, PREFILL, bench

SHAPE = "nanbeige3b"
# Work, weights, options, and the target in tokens a second.
CASES = [
    ("decode", "Q4_0", [*DECODE, "512"], 450),
    ("decode", "BF16", [*DECODE, "512"], 160),
    ("prefill", "Q4_0", ["-p", "512", "-n", "0"], 12000),
    ("prefill", "BF16", PREFILL, 8000),
]
COLUMNS = ["Work", "Weights", "tok/s", "Target", "Of the bandwidth", "Of CUDA", "Unfused FFN"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adder", type=Path, default=ADDER, help="the command to run")
    parser.add_argument("--no-cuda", action="store_true", help="for cards that have none")
    args = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n" + "|---" * len(COLUMNS) + "|")
    missed = False
    for work, weights, options, target in CASES:
        run = bench(args.adder, SHAPE, weights, options, device="vulkan")
        speed = run[f"{work}_tok_s"]
        cells = [work, weights, f"{speed:,.0f}", f"{target:,}", "", "", ""]
        missed |= speed < target
        if not args.no_cuda:
            cuda = bench(args.adder, SHAPE, weights, options)[f"{work}_tok_s"]
            cells[5] = f"{speed / cuda:.0%} of {cuda:,.0f}"
        if work == "decode":
            switch = "-Dadder.vulkan.unfusedFfn=true"
            unfused = bench(args.adder, SHAPE, weights, options, switch, "vulkan")["decode_tok_s"]
            cells[4] = f"{run['bandwidth_gb_s'] / run['device_bandwidth_gb_s']:.0%}"
            cells[6] = f"{unfused:,.0f}"
            missed |= speed < unfused
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{run['backend']}, reading {run['device_bandwidth_gb_s']:,.0f} GB/s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
