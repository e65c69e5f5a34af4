#!/usr/bin/env python3
"""Compare `adder reconstruct` with NVIDIA's own DVLT code, in turns, on generated photos.

  speed      the forward pass, its memory, and the time from launch to files written
  accuracy   the relative L2 distance from the official code in FP32

On a GPU the official code runs in BF16 with SDPA. The exit status is 1 on a missed target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load_file

HERE = Path(__file__).resolve().parent
COMPARED = ["depth", "conf", "rays", "extrinsics_c2w", "intrinsics"]


def photos(folder: Path, count: int, width: int, height: int) -> Path:
    (folder := folder / f"photos{count}").mkdir()
    for i in range(count):
        noise = np.random.default_rng(i).integers(0, 256, (24, 24, 3), np.uint8)
        Image.fromarray(noise).resize((width, height)).save(folder / f"{i:04}.jpg")
    return folder


def timed(*command: object, java: str = "") -> dict:
    began = time.perf_counter()
    words, environment = [str(word) for word in command], {**os.environ, "JAVA_OPTS": java}
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    return {**json.loads(done.stdout.splitlines()[-1]), "total_s": time.perf_counter() - began}


def ours(options: argparse.Namespace, *more: object, warm_ups: int = 0) -> dict:
    common = ["--model", options.model, "--device", options.device, "--size", options.size]
    java = f"-Dadder.warmUps={warm_ups}"
    return timed(options.adder, "reconstruct", *common, *more, "--json", java=java)


def theirs(options: argparse.Namespace, *more: object) -> dict:
    common = ["--model", options.model, "--device", options.device, "--size", options.size]
    script = [sys.executable, HERE / "official_dvlt.py", "--checkout", options.checkout]
    return timed(*script, *common, *more)


def speed(options: argparse.Namespace, folder: Path, views: Path, count: int) -> bool:
    on_gpu = options.device == "cuda"
    runs = []
    for _ in range(options.rounds):
        more = ["--bf16", "--warm-ups", 1] if on_gpu else []
        peer = theirs(options, views, "--raw", folder / "raw", *more)
        own = ours(options, views, "-o", folder / "scene", warm_ups=int(on_gpu))
        for run in own, peer:
            # The run that is not timed is no part of a launch.
            run["total_s"] -= run["forward_s"] * on_gpu
        runs.append((own, peer))
    ratios = {}
    for key in "forward_s", "total_s", "device_mb" if on_gpu else "peak_rss_mb":
        own, peer = (statistics.median(pair[side][key] for pair in runs) for side in (0, 1))
        ratios[key] = peer / own
        print(f"{count} views, {key}: Adder {own:.4g}, PyTorch {peer:.4g} ({peer / own:.2f}x)")
    if not on_gpu:
        return ratios["forward_s"] >= 1
    enough = ratios["forward_s"] >= (2 if count <= 8 else 1.6 if count <= 32 else 1.35)
    return enough and ratios["total_s"] >= 3 and ratios["device_mb"] > 1


def accuracy(options: argparse.Namespace, folder: Path, views: Path, count: int) -> bool:
    exact, other = folder / "exact.safetensors", folder / "other.safetensors"

    def distances(label: str) -> np.ndarray:
        a, b = load_file(exact), load_file(other)
        found = [np.linalg.norm(b[name] - a[name]) / np.linalg.norm(a[name]) for name in COMPARED]
        cells = ", ".join(f"{name} {x:.1e}" for name, x in zip(COMPARED, found, strict=True))
        print(f"{count} views, {label}: {cells}")
        return np.array(found)

    theirs(options, views, "--raw", exact)
    ours(options, views, "--raw", other)
    own = distances("Adder")
    if options.device == "cpu":
        return all(own <= 1e-3)
    theirs(options, views, "--raw", other, "--bf16")
    return all(own <= 2 * distances("PyTorch in BF16"))


def main() -> int:
    parts = {"speed": speed, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("checkout", type=Path, help="of nv-tlabs/dvlt")
    parser.add_argument("model", type=Path)
    parser.add_argument("--adder", type=Path, default=HERE.parent / "adder")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--views", type=int, nargs="+", default=[8, 32, 100])
    parser.add_argument("--photo", type=int, nargs=2, default=[1512, 1512], help="its sides")
    parser.add_argument("--size", type=int, default=504)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    met = True
    for count in options.views:
        with tempfile.TemporaryDirectory() as name:
            views = photos(Path(name), count, *options.photo)
            met &= parts[options.part](options, Path(name), views, count)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
