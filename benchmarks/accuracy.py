#!/usr/bin/env python3
"""Compare Adder with other programs on real models. Needs numpy, and torch for `logits`.

  logits MODEL TEXT                         against transformers, at every position
  perplexity LLAMA_PERPLEXITY TEXT GGUF...  against llama.cpp, on the same tokens

The exit status is 1 if a result is outside its tolerance.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ADDER = Path(__file__).resolve().parent.parent / "adder"
WINDOW = 512


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr.strip()[-500:]}")
    return done.stdout + done.stderr


def tokens(model: str, text: Path, *options: str) -> list[int]:
    return json.loads(run(ADDER, "tokenize", model, "--file", text, "--json", *options))["ids"]


def logits(model: str, ids: list[int], device: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "logits.npy"
        run(
            ADDER, "logits", model, "--ids", ",".join(map(str, ids)), "-o", file, "--device", device
        )
        return np.load(file).astype(np.float64)


def worst_cosine(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(1, keepdims=True), b - b.mean(1, keepdims=True)
    return float(((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min())


def check_logits(args: argparse.Namespace) -> bool:
    import torch
    from tokenizers import Tokenizer
    from transformers import AutoModelForCausalLM

    ids = Tokenizer.from_pretrained(args.model).encode(args.text.read_text()).ids
    same_tokens = ids == tokens(args.model, args.text)
    ids = ids[:WINDOW]

    def theirs(dtype: object) -> np.ndarray:
        model = AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype)
        with torch.no_grad():
            return model(torch.tensor([ids])).logits[0].double().numpy()

    exact = theirs(torch.float32)
    own_type = worst_cosine(theirs("auto"), exact)
    ours = worst_cosine(logits(args.model, ids, args.device), exact)
    print(f"same tokens: {same_tokens}; worst cosine against FP32 over {len(ids)} positions:")
    print(f"Adder {ours:.7f}, transformers in the checkpoint's type {own_type:.7f}")
    return same_tokens and ours >= min(own_type, 0.9999)


def check_perplexity(args: argparse.Namespace) -> bool:
    print("| File | llama.cpp | Adder | Difference |\n|---|---|---|---|")
    passed = True
    for model in args.models:
        report = run(
            args.program,
            "-m",
            model,
            "-f",
            args.text,
            "-c",
            WINDOW,
            "--chunks",
            args.windows,
            "--no-escape",
        )
        theirs = float(re.findall(r"Final estimate: PPL = ([\d.]+)", report)[0])
        ids, losses = tokens(model, args.text, "--no-special"), []
        bos = json.loads(run(ADDER, "tokenize", model, "", "--json"))["ids"]
        for start in range(0, args.windows * WINDOW, WINDOW):
            window = bos + ids[start + len(bos) : start + WINDOW]
            # llama.cpp scores only the second half of each window.
            rows = logits(model, window, args.device)[WINDOW // 2 : -1]
            chosen = rows[np.arange(len(rows)), window[WINDOW // 2 + 1 :]]
            losses.append(np.logaddexp.reduce(rows, axis=1) - chosen)
        ours = float(np.exp(np.mean(losses)))
        passed &= abs(ours / theirs - 1) <= 0.01
        print(
            f"| {Path(model).stem} | {theirs:.3f} | {ours:.3f} | {ours / theirs - 1:+.2%} |",
            flush=True,
        )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    commands = parser.add_subparsers(required=True)
    first = commands.add_parser("logits")
    first.add_argument("model")
    first.add_argument("text", type=Path)
    first.set_defaults(check=check_logits)
    second = commands.add_parser("perplexity")
    second.add_argument("program")
    second.add_argument("text", type=Path)
    second.add_argument("models", nargs="+")
    second.add_argument("--windows", type=int, default=4)
    second.set_defaults(check=check_perplexity)
    args = parser.parse_args()
    return int(not args.check(args))


if __name__ == "__main__":
    sys.exit(main())
