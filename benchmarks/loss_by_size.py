#!/usr/bin/env python3
"""Draw KL divergence against size, for Adder's rounding and llama-quantize's, and time both.

Both calibrate on one text, and `adder eval` scores every file against the source on another.
Results that are already in FOLDER are kept. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from rounding import CALIBRATION, MB, ROOT, run

TARGET = 0.5
# A type's sizes differ a little between the two.
SAME_SIZE = 1.01
PEER, OURS, AUTO = "llama-quantize with an importance matrix", "Adder", "auto, by Adder"


def seconds(*command: object) -> float:
    """Runs a command, and returns the time that all cores spent on it."""
    before = os.times()
    run(*command)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def kept(file: Path, make: Any) -> Any:
    if not file.exists():
        file.write_text(json.dumps(make()))
    return json.loads(file.read_text())


def as_large_as(options: argparse.Namespace, kind: str) -> list[object]:
    file = options.folder / f"{OURS}-{kind}.gguf"
    plan = json.loads(run(options.adder, "plan", file, "--context", 512, "--json"))
    # The plan rounds up.
    return ["--max-memory", plan["memory_mb"] - plan["runtime_mb"] - 1, "--context", 512]


def measure(options: argparse.Namespace, who: str, kind: str) -> Any:
    source, matrix = options.folder / "source.gguf", options.folder / "imatrix.gguf"
    file = options.folder / f"{who.split()[0].strip(',')}-{kind}.gguf"
    threads = ["--threads", options.threads]

    def weigh() -> float:
        reading = ["-f", options.calibrate, "-c", 512, "--process-output", "--no-ppl", *threads]
        return seconds(options.peer / "llama-imatrix", "-m", source, "-o", matrix, *reading)

    def make() -> Any:
        if who == PEER:
            time = kept(matrix.with_suffix(".json"), weigh)
            quantize = options.peer / "llama-quantize"
            time += seconds(quantize, "--imatrix", matrix, source, file, kind, options.threads)
        else:
            weights = ["--weights", kind] if who == OURS else as_large_as(options, kind)
            lossy = [*weights, "--quality-lossy", "--calibrate", options.calibrate, *threads]
            time = seconds(options.adder, "convert", "--force", source, "-o", file, *lossy)
        scoring = ["--text", options.text, "--windows", options.windows, "--against", source]
        score = json.loads(run(options.adder, "eval", file, *scoring, *threads, "--json"))
        return {**score, "mb": file.stat().st_size / MB, "seconds": time}

    if not source.exists():
        run(options.adder, "convert", options.model, "-o", source)
    return kept(file.with_suffix(".json"), make)


def draw(results: dict[str, dict[str, Any]], title: str, chart: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "adder"}
    figure, axes = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    for who, points in results.items():
        sizes, losses = zip(*((p["mb"], p["kl_mean"]) for p in points.values()), strict=True)
        axes.semilogy(sizes, losses, "o-", label=who)
    for kind, point in results[PEER].items():
        place = (point["mb"], point["kl_mean"])
        axes.annotate(kind, place, xytext=(6, 4), textcoords="offset points")
    axes.set(xlabel="File, MB", ylabel="KL divergence from the source", title=title)
    axes.margins(0.12)
    axes.legend()
    figure.savefig(chart, metadata={"Date": None, "Creator": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", type=Path, default=Path(), help="llama.cpp's programs' folder")
    parser.add_argument("--types", default="IQ2_S,IQ3_S,Q4_K_M")
    parser.add_argument("--auto", nargs="*", default=[], help="types at whose size to try auto")
    parser.add_argument("--calibrate", type=Path, default=CALIBRATION)
    parser.add_argument("--windows", type=int, default=8)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--chart", type=Path, help="an SVG to write, with matplotlib")
    parser.add_argument("--adder", type=Path, default=ROOT / "adder", help="the command to run")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    kinds = options.types.split(",")
    results = {who: {kind: measure(options, who, kind) for kind in kinds} for who in (PEER, OURS)}
    if options.auto:
        results[AUTO] = {kind: measure(options, AUTO, kind) for kind in options.auto}
    print("| Type | By | KL | Ratio | MB | Seconds |")
    met = True
    for kind in kinds:
        theirs, least = results[PEER][kind], 1.0
        for who, point in ((who, each[kind]) for who, each in results.items() if kind in each):
            ratio = point["kl_mean"] / theirs["kl_mean"]
            least = min(least, ratio) if point["mb"] <= SAME_SIZE * theirs["mb"] else least
            costs = f"{point['mb']:.0f} | {point['seconds']:.0f}"
            print(f"| {kind} | {who} | {point['kl_mean']:.4f} | {ratio:.2f} | {costs} |")
        met &= least <= TARGET
    if options.chart:
        draw(results, Path(options.model).name, options.chart)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
