#!/usr/bin/env python3
"""Run a seeded mixture of experts in a third of its size, with its file kept out of the page cache.

It writes FILE first: 36 layers of Qwen3-30B-A3B's shape in Q4_0, 13 GB. That needs the gguf
package, and Linux. The exit status is 1 if memory exceeds the limit, or the logits differ.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gpu import ADDER

LAYERS, HIDDEN, INNER, EXPERTS, USED = 36, 2048, 768, 128, 8
HEADS, KEY_HEADS, HEAD, VOCABULARY = 32, 4, 128, 151936
LIMIT_MB = 4000
PROMPT, TOKENS = 128, 128
RANDOM = np.random.default_rng(1)


def blocks(scale: float, count: int) -> np.ndarray:
    codes = RANDOM.integers(1, 16, (2, count, 18), np.uint8)
    pool = codes[0] | codes[1] << 4
    pool[:, :2] = np.frombuffer(np.float16(scale).tobytes(), np.uint8)
    return pool.ravel()


def tensors() -> dict[str, np.ndarray]:
    # Large embeddings keep routing a matter of the token, which seeded layers would wash out.
    small, large = blocks(0.002, 11_000_000), blocks(1, 11_000_000)

    def matrix(*shape: int, pool: np.ndarray = small) -> np.ndarray:
        size = np.prod(shape) // 32 * 18
        start = 18 * RANDOM.integers((len(pool) - size) // 18)
        return pool[start : start + size].reshape(*shape[:-1], -1)

    found = {"token_embd": matrix(VOCABULARY, HIDDEN, pool=large)}
    found |= {"output": matrix(VOCABULARY, HIDDEN), "output_norm": np.ones(HIDDEN, np.float32)}
    for layer in range(LAYERS):
        own = {f"{part}_norm": np.ones(HIDDEN, np.float32) for part in ("attn", "ffn")}
        own |= {f"attn_{part}_norm": np.ones(HEAD, np.float32) for part in "qk"}
        own |= {f"attn_{part}": matrix(KEY_HEADS * HEAD, HIDDEN) for part in "kv"}
        own |= {"attn_q": matrix(HEADS * HEAD, HIDDEN), "attn_output": matrix(HIDDEN, HEADS * HEAD)}
        own |= {f"ffn_{part}_exps": matrix(EXPERTS, INNER, HIDDEN) for part in ("gate", "up")}
        own |= {"ffn_down_exps": matrix(EXPERTS, HIDDEN, INNER), "ffn_gate_inp": router(0)}
        found |= {f"blk.{layer}.{name}": value for name, value in own.items()}
    return found


def router(skew: float) -> np.ndarray:
    """The longer an expert's row is, the more often it is among the best."""
    lengths = RANDOM.permutation(np.arange(1, EXPERTS + 1)) ** -float(skew)
    return (0.02 * RANDOM.standard_normal((EXPERTS, HIDDEN)) * lengths[:, None]).astype(np.float32)


def write(file: Path) -> None:
    writer = gguf.GGUFWriter(temporary := file.with_suffix(".tmp"), "qwen3moe")
    sizes = {"block_count": LAYERS, "context_length": 40960, "embedding_length": HIDDEN}
    sizes |= {"feed_forward_length": 6144, "expert_feed_forward_length": INNER}
    sizes |= {"expert_count": EXPERTS, "expert_used_count": USED, "vocab_size": VOCABULARY}
    sizes |= {"attention.head_count": HEADS, "attention.head_count_kv": KEY_HEADS}
    sizes |= {"attention.key_length": HEAD, "attention.value_length": HEAD}
    for key, value in sizes.items():
        writer.add_uint32(f"qwen3moe.{key}", value)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tokenizer_model("none")
    for name, value in tensors().items():
        kind = gguf.GGMLQuantizationType.Q4_0 if value.dtype == np.uint8 else None
        writer.add_tensor(f"{name}.weight", value, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    temporary.rename(file)


def reroute(file: Path, skew: float) -> None:
    for tensor in gguf.GGUFReader(file, "r+").tensors:
        if "ffn_gate_inp" in tensor.name:
            tensor.data[:] = router(skew)
    os.sync()


def uncached(file: Path, *command: object) -> tuple[Any, int]:
    """Returns a command's figures, and the bytes that it read from the disk."""
    done = threading.Event()

    def evict() -> None:
        with file.open("rb") as opened:
            while not done.wait(0.05):
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    threading.Thread(target=evict, daemon=True).start()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        figures = json.load(process.stdout)
        done.set()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        counts = Path(f"/proc/{process.pid}/io").read_text().split()
    return figures, int(counts[counts.index("read_bytes:") + 1])


def logits(adder: Path, file: Path, *more: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        command = [adder, "logits", file, "--device", "cpu", "--ids", "5,77,901,4,31000,12"]
        subprocess.run([*command, "-o", out := Path(folder, "l.npy"), *more], check=True)
        return out.read_bytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--adder", type=Path, default=ADDER, help="the command to run")
    options = parser.parse_args()
    if not options.file.exists():
        write(options.file)
    limit = ["--max-memory", str(LIMIT_MB)]
    print(
        "| Routing | tok/s | Hit rate | Peak resident, MB | Read in all, MB |\n" + "|---" * 5 + "|"
    )
    within = True
    for name, skew in {"skewed": 1, "uniform": 0}.items():
        reroute(options.file, skew)
        work = ["--depth", PROMPT, "-p", 0, "-n", TOKENS, "--repeat", 1, "--device", "cpu"]
        command = [options.adder, "bench", options.file, *work, *limit, "--json"]
        run, read = uncached(options.file, *command)
        within &= run["peak_rss_mb"] <= LIMIT_MB
        cells = f"{run['decode_tok_s']:.1f} | {run['expert_hit_rate']:.0%} | {run['peak_rss_mb']:,}"
        print(f"| {name} | {cells} | {read >> 20:,} |", flush=True)
    same = logits(options.adder, options.file, *limit) == logits(options.adder, options.file)
    print(f"\nThe logits are {'the same' if same else 'NOT the same'} as when fully loaded.")
    return int(not (within and same))


if __name__ == "__main__":
    sys.exit(main())
