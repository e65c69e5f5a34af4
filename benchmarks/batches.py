#!/usr/bin/env python3
"""Measure a GPU's total decoding speed against the number of sequences, and draw it.

The Llama-3.1-8B shape, with seeded weights, is written to FOLDER. With --peer, llama.cpp's
llama-batched-bench takes its turn on each file. The exit status is 1 if a target for an H100 is
missed: a figure, 1.5 times the peer on quantised weights, or no fall of over 5% from a count to a
larger one.
"""

import argparse
import json
import sys
from pathlib import Path

from compare import ADDER, output
from llama_shape import Llama

Curve = dict[int, float]
WEIGHTS = ["Q4_K_M", "BF16", "Q4_0", "Q8_0", "Q4_G64"]
# Both sides of each switch between kernels, and of each further tile of rows.
COUNTS = [*range(1, 34), 48, 64, 65, 96, 128, 129, 192, 256, 257, 384, 385, 512]
TARGETS = {
    "Q4_K_M": {8: 2800, 16: 4500, 64: 10000, 256: 18000},
    "BF16": {8: 1350, 16: 2600, 64: 8500, 256: 20000},
}
MOST_OF_PEER = 256


def listed(counts: list[int]) -> str:
    return ",".join(map(str, counts))


def ours(args: argparse.Namespace, model: list[object]) -> tuple[Curve, str]:
    work = ["-p", 0, "-n", args.n, "-r", args.repeat, "--sequences", listed(args.counts)]
    run = json.loads(
        output([args.adder, "bench", *model, *work, "--device", args.device, "--json"])
    )
    return dict(zip(args.counts, run["decode_tok_s_by_sequences"], strict=True)), run["backend"]


def theirs(args: argparse.Namespace, file: Path) -> Curve:
    counts = [count for count in args.counts if count <= MOST_OF_PEER]
    work = ["-npp", 1, "-ntg", args.n, "-npl", listed(counts), "-c", 256 * max(counts)]
    text = output(
        [args.peer, "-m", file, "-ngl", 99, "-fa", "on", *work, "--output-format", "jsonl"]
    )
    runs = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    return {run["pl"]: run["speed_tg"] for run in runs}


def misses(weights: str, adder: Curve, peer: Curve) -> list[str]:
    found, best = [], 0.0
    for count, speed in adder.items():
        bounds = {
            "the target": TARGETS.get(weights, {}).get(count, 0),
            "95% of fewer sequences": 0.95 * best,
            "1.5 times the peer": 1.5 * peer.get(count, 0) * (weights != "BF16"),
        }
        found += [
            f"{count}: {speed:,.0f} is under {name}, {bound:,.0f}"
            for name, bound in bounds.items()
            if speed < bound
        ]
        best = max(best, speed)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", type=Path, help="llama-batched-bench")
    parser.add_argument("--adder", type=Path, default=ADDER, help="the command to run")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--weights", nargs="+", choices=WEIGHTS, default=WEIGHTS)
    parser.add_argument("--counts", type=int, nargs="+", default=COUNTS)
    parser.add_argument("-n", type=int, default=128, help="the tokens of each answer")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="an SVG file to draw; needs matplotlib")
    args = parser.parse_args()
    curves, missed = {}, False
    for weights in args.weights:
        file, peer = args.folder / f"llama8b-{weights}.gguf", {}
        model: list[object] = ["--synthetic", "llama8b", "--weights", weights]
        if args.peer and weights != "Q4_G64":
            if not file.exists():
                Llama(weights, large=True).write(file)
            model, peer = [file], theirs(args, file)
        adder, backend = ours(args, model)
        curves[weights] = {"Adder": adder} | ({"llama.cpp": peer} if peer else {})
        for name, curve in curves[weights].items():
            print(
                f"{weights}, {name}:", *(f"{count}:{speed:.0f}" for count, speed in curve.items())
            )
        for miss in misses(weights, adder, peer):
            print(f"  {miss}", flush=True)
            missed = True
    if args.chart:
        from chart import draw_batches

        draw_batches(curves, f"The Llama-3.1-8B shape on {backend}", args.chart)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
