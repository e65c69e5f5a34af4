#!/usr/bin/env python3
"""Time a seeded shape with and without a seeded LoRA adapter on all seven projections, in turns.

This needs numpy and safetensors. The exit status is 1 if decoding keeps under 85% of its speed.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from compare import ADDER, output
from safetensors.numpy import save_file

# The layers, and the widths of the stream, the queries, the keys and the feed-forward block.
SHAPES = {"llama1b": (16, 2048, 2048, 512, 8192), "llama8b": (32, 4096, 4096, 1024, 14336)}
TARGET = 0.85


def write(folder: Path, shape: str, rank: int) -> None:
    layers, hidden, queries, keys, inner = SHAPES[shape]
    projections = {
        "self_attn.q": (queries, hidden),
        "self_attn.k": (keys, hidden),
        "self_attn.v": (keys, hidden),
        "self_attn.o": (hidden, queries),
        "mlp.gate": (inner, hidden),
        "mlp.up": (inner, hidden),
        "mlp.down": (hidden, inner),
    }
    random = np.random.default_rng(1)
    tensors = {
        f"base_model.model.model.layers.{layer}.{name}_proj.lora_{half}.weight": 0.01
        * random.standard_normal(size, np.float32)
        for layer in range(layers)
        for name, (rows, columns) in projections.items()
        for half, size in (("A", (rank, columns)), ("B", (rows, rank)))
    }
    save_file(tensors, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank}
    (folder / "adapter_config.json").write_text(json.dumps(config))


def main(folder: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--adder", type=Path, default=ADDER)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--weights", default="Q4_K_M")
    parser.add_argument("--rank", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    write(folder, args.shape, args.rank)
    bench = [args.adder, "bench", "--synthetic", args.shape, "--weights", args.weights, "--json"]
    bench += ["--device", args.device, "-n", 64, "--sequences", "1,16"]

    def speeds(*options: object) -> list[float]:
        run = json.loads(output([*bench, *options]))
        return [*run["decode_tok_s_by_sequences"], run["prefill_tok_s"]]

    rounds = np.array([[speeds(), speeds("--adapter", folder)] for _ in range(args.rounds)])
    shares = rounds[:, 1] / rounds[:, 0]
    for at, work in enumerate(["one answer", "16 answers", "a prompt of 512"]):
        plain, adapted = np.median(rounds[:, :, at], axis=0)
        share = shares[:, at]
        spread = f"{statistics.median(share):.2f} ({share.min():.2f} to {share.max():.2f})"
        print(f"{work}: {plain:,.1f} tok/s, {adapted:,.1f} adapted, {spread}")
    return int(statistics.median(shares[:, 0]) < TARGET)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
