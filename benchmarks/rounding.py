#!/usr/bin/env python3
"""Compare Adder's rounding with llama-quantize's, and `auto` with the uniform formats.

Every file is scored by `adder eval` against the source, on TEXT, which no calibration sees.
llama-imatrix gets Adder's built-in calibration text. The exit status is 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CALIBRATION = ROOT / "adder-core/src/main/resources/dev/adder/quantise/calibration.txt"
GGUF_TYPES = ["Q2_K", "Q3_K_S", "Q3_K_M", "Q4_0", "IQ4_XS", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0"]
UNIFORM_TYPES = ["Q4_G64", "Q5_G64", "Q6_G64"]
MB = 1 << 20


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def adder(*arguments: object) -> dict:
    return json.loads(run(ROOT / "adder", *arguments, "--json"))


def score(options: argparse.Namespace, model: object, *more: object) -> dict:
    text = ["--text", options.text, "--windows", options.windows]
    return adder("eval", model, *text, "--against", options.model, *more)


def cell(options: argparse.Namespace, file: Path) -> tuple[float, str]:
    kl = score(options, file)["kl_mean"]
    return kl, f"{kl:.4f} ({file.stat().st_size / MB:.1f})"


def gguf(options: argparse.Namespace, folder: Path) -> bool:
    source, matrix = folder / "source.gguf", folder / "imatrix.gguf"
    files = [folder / f"{name}.gguf" for name in ("default", "weighted", "ours")]
    adder("convert", "--force", options.model, "-o", source)
    weigh = ["-f", CALIBRATION, "-c", 512, "--process-output"]
    run(options.peer / "llama-imatrix", "-m", source, "-o", matrix, *weigh)
    print("| Type | llama-quantize | with an importance matrix | Adder |")
    met = True
    for kind in GGUF_TYPES:
        run(options.peer / "llama-quantize", source, files[0], kind)
        run(options.peer / "llama-quantize", "--imatrix", matrix, source, files[1], kind)
        adder("convert", "--force", source, "-o", files[2], "--weights", kind, "--quality-lossy")
        (default, weighted, ours), cells = zip(*(cell(options, f) for f in files), strict=True)
        met &= ours <= weighted and (kind == "Q8_0" or ours <= 0.8 * default)
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)
    return met


def auto(options: argparse.Namespace, folder: Path) -> bool:
    uniform, mixed = folder / "uniform.safetensors", folder / "auto.safetensors"
    lossy = ["--quality-lossy", "--context", 512]
    print("| Type | uniform | auto |")
    met = True
    for kind in UNIFORM_TYPES:
        adder("convert", "--force", options.model, "-o", uniform, "--weights", kind, *lossy)
        plan = adder("plan", uniform, "--context", 512)
        # The plan rounds up.
        budget = plan["memory_mb"] - plan["runtime_mb"] - 1
        adder("convert", "--force", options.model, "-o", mixed, "--max-memory", budget, *lossy)
        (plain, best), cells = zip(cell(options, uniform), cell(options, mixed), strict=True)
        met &= best <= 0.8 * plain and mixed.stat().st_size <= uniform.stat().st_size
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)
    return met


def kv(options: argparse.Namespace, _: Path) -> bool:
    print("| Keys and values | perplexity | KL | top-1 |")
    met = True
    for kind in ("q8", "q4"):
        result = score(options, options.model, "--quality-lossy", "--kv", kind)
        rise = result["perplexity"] / result["against_perplexity"] - 1
        met &= kind == "q4" or rise <= 0.005
        figures = f"{rise:+.2%} | {result['kl_mean']:.4f} | {result['top1_agreement']:.1%}"
        print(f"| {kind} | {figures} |", flush=True)
    return met


def main() -> int:
    parts = {"gguf": gguf, "auto": auto, "kv": kv}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--peer", type=Path, default=Path(), help="llama.cpp's programs' folder")
    parser.add_argument("--windows", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return 0 if parts[options.part](options, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
