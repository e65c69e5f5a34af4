#!/usr/bin/env python3
"""Time embedding and reranking beside ONNX Runtime, in turns, on the CPU and with real weights.

Every program tokenises, and is warmed up. ONNX Runtime gets its texts sorted by length, in the
batch size that suits it best. This needs a built Adder, a JDK 25 in JAVA_HOME, and onnxruntime,
onnx, torch and transformers. The exit status is 1 if a target is missed.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

HERE = Path(__file__).resolve().parent
PROSE = HERE.parent / "adder-core/src/main/resources/dev/adder/quantise/calibration.txt"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
EMBEDDER_AS_ONNX = "Xenova/all-MiniLM-L6-v2"
BATCH_SIZES = (4, 8, 16, 32)
Timer = Callable[[], float]


def samples(count: int, fewest: int, most: int) -> list[str]:
    """Runs of words from the built-in text, with lengths that are even on a log scale."""
    words = [word for word in PROSE.read_text().split() if word.isascii() and len(word) < 13]
    draw = random.Random(1)
    lengths = [
        round(math.exp(draw.uniform(math.log(fewest), math.log(most)))) for _ in range(count)
    ]
    starts = [draw.randrange(len(words) - most) for _ in lengths]
    return [" ".join(words[at : at + length]) for at, length in zip(starts, lengths, strict=True)]


class Onnx:
    def __init__(self, file: str | Path, model: str, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(file, options)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model).backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(256 if model == EMBEDDER else 512)

    def run(self, inputs: list[Any], size: int) -> Any:
        tokens = self.tokenizer.encode_batch_fast(inputs)
        order = np.argsort([len(each) for each in tokens])
        results = []
        for at in range(0, len(order), size):
            batch = [tokens[i] for i in order[at : at + size]]
            for each in batch:
                each.pad(len(batch[-1]))
            names = {
                "input_ids": "ids",
                "attention_mask": "attention_mask",
                "token_type_ids": "type_ids",
            }
            feed = {
                name: np.array([getattr(each, own) for each in batch])
                for name, own in names.items()
            }
            output = self.session.run(None, feed)[0]
            if output.ndim == 3:
                output = np.einsum("btd,bt->bd", output, feed["attention_mask"].astype(np.float32))
                output /= np.linalg.norm(output, axis=1, keepdims=True)
            results.append(output)
        return np.concatenate(results)[np.argsort(order)]

    def bulk(self, inputs: list[Any]) -> Timer:
        timers = [timed(lambda size=size: self.run(inputs, size)) for size in BATCH_SIZES]
        return min(timers, key=lambda timer: min(timer(), timer()))


def timed(work: Callable[[], object]) -> Timer:
    def timer() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return timer


def java(class_path: str, source: str, *arguments: object) -> Callable[[str], float]:
    command = [Path(os.environ["JAVA_HOME"], "bin/java"), "--enable-native-access=ALL-UNNAMED"]
    command += ["-cp", class_path, HERE / source, *arguments]
    process = subprocess.Popen(
        map(str, command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def ask(work: str) -> float:
        assert process.stdin and process.stdout
        print(work, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return ask


def export(folder: Path) -> Path:
    load = transformers.AutoModelForSequenceClassification.from_pretrained
    names = ["input_ids", "attention_mask", "token_type_ids"]
    example = torch.tensor([[1, 1, 1], [1, 1, 0]])
    torch.onnx.export(
        load(RERANKER, attn_implementation="eager"),
        (example,) * 3,
        folder / "reranker.onnx",
        input_names=names,
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names},
        dynamo=False,
    )
    return folder / "reranker.onnx"


def compare(work: str, count: int, peer: Timer, ours: Timer, target: float, rounds: int) -> bool:
    for timer in (peer, ours, ours):
        timer()
    # Both sides' threads spin for a while after their work.
    times = [[time.sleep(0.3) or timer() for timer in (peer, ours)] for _ in range(rounds)]
    speeds = [count / statistics.median(side) for side in zip(*times, strict=True)]
    ratios = [theirs / own for theirs, own in times]
    ratio = statistics.median(ratios)
    spread = f"{ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"| {work} | {speeds[0]:.1f} | {speeds[1]:.1f} | {spread} | {target or ''} |", flush=True)
    return ratio >= target


def main(folder: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--texts", type=int, default=300)
    parser.add_argument("--langchain4j", metavar="CLASSPATH", help="of its all-minilm-l6-v2")
    parser.add_argument(
        "--adder", metavar="CLASSPATH", default=HERE.parent / "adder-cli/target/adder.jar"
    )
    args = parser.parse_args()
    texts, queries = samples(args.texts, 8, 160), samples(args.texts, 3, 9)
    files = [folder / name for name in ("texts", "queries", "vectors")]
    for file, lines in zip(files, (texts, queries), strict=False):
        file.write_text("\n".join(lines))

    def adder(model: str, weights: str) -> Callable[[str], float]:
        return java(args.adder, "RetrievalBench.java", model, "cpu", args.threads, weights, *files)

    full, rounded = (
        Onnx(hf_hub_download(EMBEDDER_AS_ONNX, f"onnx/{name}.onnx"), EMBEDDER, args.threads)
        for name in ("model", "model_quantized")
    )
    scorer = Onnx(export(folder), RERANKER, args.threads)
    embedder, reranker = adder(EMBEDDER, "-"), adder(RERANKER, "-")
    lossy = {weights: adder(EMBEDDER, weights) for weights in ("Q8_0", "Q6_G64")}
    int8 = rounded.bulk(texts)
    one_by_one = timed(lambda: [full.run([query], 1) for query in queries])
    cases = [
        ("embedding, FP32", full.bulk(texts), lambda: embedder("bulk"), 1.6),
        (
            "reranking, FP32",
            scorer.bulk([(queries[0], text) for text in texts]),
            lambda: reranker("rerank"),
            1.6,
        ),
        ("one short query, FP32", one_by_one, lambda: embedder("query"), 1),
        ("embedding, Q8_0 beside int8", int8, lambda: lossy["Q8_0"]("bulk"), 1.3),
        ("embedding, Q6_G64 beside int8", int8, lambda: lossy["Q6_G64"]("bulk"), 0),
    ]
    if args.langchain4j:
        peer = java(args.langchain4j, "LangChain4jBench.java", files[0])
        cases.append(
            ("embedding, beside LangChain4j", lambda: peer("bulk"), lambda: embedder("bulk"), 2)
        )
    print("| Work | Peer, texts/s | Adder | Ratio | Target |\n|---|---|---|---|---|")
    met = [compare(work, args.texts, *sides, args.rounds) for work, *sides in cases]

    vectors = {"int8": rounded.run(texts, 8)}
    for weights, ask in lossy.items():
        ask("save")
        vectors[weights] = np.array(
            [json.loads(line) for line in files[2].read_text().splitlines()]
        )
    exact = full.run(texts, 8)
    cosines = {name: (each[:1000] * exact[:1000]).sum(1).mean() for name, each in vectors.items()}
    print("\nMean cosine with FP32:", *(f"{name} {each:.5f}" for name, each in cosines.items()))
    print(
        f"Mean tokens in a text: {np.mean([len(each) for each in full.tokenizer.encode_batch(texts)]):.0f}"
    )
    return int(not all(met) or cosines["Q8_0"] <= cosines["int8"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
