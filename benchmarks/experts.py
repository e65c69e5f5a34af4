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
import shapes
from gpu import ADDER

LAYERS = 36
LIMIT_MB = 4000
PROMPT, TOKENS = 128, 128


def reroute(file: Path, skew: float) -> None:
    for tensor in gguf.GGUFReader(file, "r+").tensors:
        if "ffn_gate_inp" in tensor.name:
            tensor.data[:] = shapes.router(*tensor.data.shape, skew)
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
        shapes.qwen3(LAYERS).write(options.file)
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
