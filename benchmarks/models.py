#!/usr/bin/env python3
"""Measure mixtures and hybrids on a GPU, in real shapes with seeded weights, which go in FOLDER.

The exit status is 1 if logits stray from the CPU's, or if on CUDA a mixture's decoding reads its
active weights at less than half of an H100's rated bandwidth.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from gpu import ADDER
from shapes import SHAPES

TARGET_GB_S = 3350 / 2
# The last few go through the kernels that decode.
IDS = ",".join(str(7919 * i % 32000) for i in range(1, 69))
MOST_ERROR = 0.1


def logits(adder: Path, file: Path, *options: object) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        command = [adder, "logits", file, "--ids", IDS, "-o", out := Path(folder, "l.npy")]
        subprocess.run([*command, "--context", "1024", *options], check=True)
        return np.load(out)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("shapes", nargs="*", default=SHAPES, help=f"of {', '.join(SHAPES)}")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--adder", type=Path, default=ADDER, help="the command to run")
    args = parser.parse_args()
    print("| Shape | Decode, tok/s | GB/s | Prefill, tok/s | Error |\n" + "|---" * 5 + "|")
    missed = False
    for shape in args.shapes:
        file = args.folder / f"{shape}.gguf"
        if not file.exists():
            SHAPES[shape]().write(file)
        ours, cpu = (logits(args.adder, file, "--device", it) for it in (args.device, "cpu"))
        errors = np.linalg.norm(ours - cpu, axis=-1) / np.linalg.norm(cpu, axis=-1)
        # A close choice of experts may fall the other way at a few positions.
        error = np.median(errors)
        work = ["-p", "2048", "-n", "128", "--sample", "--device", args.device, "--json"]
        run = json.loads(subprocess.check_output([args.adder, "bench", file, *work]))
        has_target = args.device == "cuda" and shape != "Gemma-3-4B"
        missed |= not error < MOST_ERROR or (has_target and run["bandwidth_gb_s"] < TARGET_GB_S)
        figures = [
            f"{run[key]:,.0f}" for key in ("decode_tok_s", "bandwidth_gb_s", "prefill_tok_s")
        ]
        print(f"| {shape} | {' | '.join(figures)} | {error:.3f} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
