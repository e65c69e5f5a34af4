#!/usr/bin/env python3
"""Time embedding in bulk on a CUDA card beside sentence-transformers, in turns, both in F16.

Both programs tokenise, are warmed up, and bring their vectors to the host. sentence-transformers
gets the batch size that suits it best. This needs what retrieval.py does, and sentence-transformers.
The exit status is 1 if the target for an H100 is missed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from retrieval import HERE, compare, java, samples, timed
from sentence_transformers import SentenceTransformer

BATCH_SIZES = (128, 512, 1024)
TARGET = 2


def race(model: str, args: argparse.Namespace, folder: Path) -> bool:
    texts = samples(args.texts, 8, 160)
    lines, vectors, halves = folder / "texts", folder / "vectors", folder / "model"
    lines.write_text("\n".join(texts))
    peer = SentenceTransformer(model, device="cuda").half()
    peer.save(str(halves))
    adder = java(args.adder, "RetrievalBench.java", halves, "cuda", 1, "-", lines, lines, vectors)

    def encode(size: int, some: list[str] = texts) -> np.ndarray:
        return peer.encode(some, batch_size=size, normalize_embeddings=True)

    encode(BATCH_SIZES[0])
    best = min(BATCH_SIZES, key=lambda size: timed(lambda: encode(size))())
    name = Path(model).name
    met = compare(
        name, len(texts), timed(lambda: encode(best)), lambda: adder("bulk"), TARGET, args.rounds
    )
    adder("save")
    ours = np.array([json.loads(line) for line in vectors.read_text().splitlines()])
    theirs = encode(best, texts[: len(ours)]).astype(float)
    cosines = (ours * theirs).sum(1) / np.linalg.norm(theirs, axis=1)
    print(f"{name}: batches of {best}; worst cosine {cosines.min():.6f}", file=sys.stderr)
    return met and cosines.min() >= 0.9999


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--texts", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--adder", metavar="CLASSPATH", default=HERE.parent / "adder-cli/target/adder.jar"
    )
    args = parser.parse_args()
    print("| Model | Peer, texts/s | Adder | Ratio | Target |\n|---|---|---|---|---|")
    met = True
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            met &= race(model, args, Path(folder))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
