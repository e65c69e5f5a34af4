#!/usr/bin/env python3
"""Compare every family with transformers, over 700 tokens, on checkpoints that it writes itself.

The weights are seeded. Every row must be within the bound, except where a router nearly tied.
The exit status is 1 if one is not. This needs torch, transformers, tokenizers and gguf.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from gpu import ADDER
from serve import serving
from torch.overrides import TorchFunctionMode

sys.path.append(str(Path(__file__).resolve().parent.parent / "adder-core/src/test/python"))
import hybrid_fixtures as hybrids  # noqa: E402
import model_fixtures as fixtures  # noqa: E402

IDS = np.random.default_rng(1).integers(3, fixtures.SIZES["vocab_size"], 700).tolist()
LONG = {"max_position_embeddings": 1024}
# GPUs keep keys and values in F16.
CPU_BOUND, GPU_BOUND = 1e-3, 0.03


class Margins(TorchFunctionMode):
    """Finds how close each position's routers come to a tie, over the spread of their scores."""

    def __init__(self) -> None:
        super().__init__()
        self.least = np.full(len(IDS), np.inf)

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in (torch.topk, torch.Tensor.topk):
            scores, used = args[0].reshape(len(IDS), -1), result[0].shape[-1]
            ranks = scores.sort(descending=True)[0]
            if used < scores.shape[-1]:
                gaps = (ranks[:, used - 1] - ranks[:, used]) / scores.std(-1)
                self.least = np.minimum(self.least, gaps.numpy())
        return result


def decoders(folder: Path) -> Iterator[tuple[str, Any]]:
    for name, (kind, settings) in (fixtures.MODELS | hybrids.MODELS).items():
        # Adder stops a Phi at the length that it was trained on.
        longer = {"original_max_position_embeddings": 768} if kind == "phi3" else {}
        model = fixtures.seeded(kind, settings | LONG | longer)
        if name in hybrids.MODELS:
            hybrids.vary(model)
        packed = hybrids.pack_experts(model) if name.endswith("mxfp4") else {}
        model.save_pretrained(folder / name)
        if packed:
            hybrids.rewrite(folder / name, name, packed)
        yield name, model
    yield "nanbeige", fixtures.save_nanbeige(folder / "nanbeige", **LONG)


def expected_logits(model: Any) -> tuple[np.ndarray, np.ndarray]:
    with Margins() as margins:
        logits = model(torch.tensor([IDS]), use_cache=False).logits[0].numpy()
    return logits, margins.least


def own_logits(folder: Path, options: argparse.Namespace) -> np.ndarray:
    ids, out = ",".join(map(str, IDS)), folder / "logits.npy"
    command = [options.adder, "logits", folder, "--ids", ids, "-o", out]
    if subprocess.run([*command, "--device", options.device]).returncode:
        sys.exit(f"Adder could not run {folder.name}")
    return np.load(out)


def compare_embedding(kind: str, folder: Path, options: argparse.Namespace) -> tuple[Any, Any]:
    model = fixtures.encoder(kind, **LONG)
    model.save_pretrained(folder)
    words = {f"w{i}": i for i in range(model.config.vocab_size)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(words, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    expected = model(torch.tensor([IDS])).last_hidden_state.mean(1).numpy()
    with serving([options.adder, "serve", folder, "--device", options.device]) as port:
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/v1/embeddings",
            json.dumps({"input": " ".join(f"w{i}" for i in IDS)}).encode(),
            {"Content-Type": "application/json"},
        )
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        actual = np.array([json.load(reply)["data"][0]["embedding"]])
    unit = [each / np.linalg.norm(each) for each in (actual, expected)]
    return distance(*unit), np.array([np.inf])


def distance(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)


def report(name: str, errors: np.ndarray, margins: np.ndarray, bound: float) -> bool:
    excused = (errors >= bound) & (margins < bound)
    worst = errors[~excused].max()
    passed = bool(worst < bound) and excused.mean() < 0.05
    print(f"| {name} | {worst:.1e} | {excused.sum()} | {'' if passed else 'FAILS'} |", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="as adder takes it, so also several")
    parser.add_argument("--adder", type=Path, default=ADDER, help="the command to run")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    bound = CPU_BOUND if options.device in ("cpu", "reference") else GPU_BOUND
    print("| Family | Worst relative error | Rows excused | |\n" + "|---" * 4 + "|")
    passed = True
    # On a GPU each run is mostly the compiler's time.
    pool = ThreadPoolExecutor(os.cpu_count())
    with tempfile.TemporaryDirectory() as name, torch.no_grad(), pool:
        folder = Path(name)
        runs = [
            (family, pool.submit(own_logits, folder / family, options), *expected_logits(model))
            for family, model in decoders(folder)
        ]
        for family, run, expected, margins in runs:
            # The CPU multiplies quantised weights by inputs that it has rounded to 8 bits.
            own = GPU_BOUND if family.endswith("mxfp4") else bound
            passed &= report(family, distance(run.result(), expected), margins, own)
        for kind in fixtures.ENCODERS:
            passed &= report(kind, *compare_embedding(kind, folder / kind, options), bound)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
