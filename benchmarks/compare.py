#!/usr/bin/env python3
"""Time llama-bench and Adder in turn, on the same files and threads, and print the ratios.

The peer must be a native build (-DGGML_NATIVE=ON): packaged builds may use no SIMD at all.
The exit status is 1 if any median ratio is under --target.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ADDER = Path(__file__).resolve().parent.parent / "adder"
Speeds = dict[str, float]


def output(command: list[object]) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr.strip()[-500:]}")
    return done.stdout


@dataclass(frozen=True)
class Work:
    """A prompt, and then a decode, each after `depth` tokens."""

    threads: int
    p: int = 512
    n: int = 128
    depth: int = 0

    def options(self) -> list[object]:
        deep = ["-d", self.depth] if self.depth else []
        return ["-t", self.threads, "-p", self.p, "-n", self.n, "-r", 1, *deep]


def peer(llama_bench: Path, model: Path, work: Work, *options: object) -> Speeds:
    """Where the options name several settings, the best counts."""
    runs = json.loads(output([llama_bench, "-m", model, "-o", "json", *work.options(), *options]))
    return {
        kind: max(run["avg_ts"] for run in runs if run[tokens])
        for kind, tokens in (("prefill", "n_prompt"), ("decode", "n_gen"))
    }


def adder(model: Path, work: Work, device: str = "cpu") -> Speeds:
    run = json.loads(output([ADDER, "bench", model, "--json", "--device", device, *work.options()]))
    return {"prefill": run["prefill_tok_s"], "decode": run["decode_tok_s"]}


def spread(values: list[float], digits: int) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def take_turns(programs: list[Callable[[], Speeds]], rounds: int) -> list[list[Speeds]]:
    results: list[list[Speeds]] = [[] for _ in programs]
    for turn in range(rounds):
        # The order alternates too, so that a drifting machine favours none.
        for runs, program in list(zip(results, programs, strict=True))[:: 1 if turn % 2 else -1]:
            runs.append(program())
    return results


def report(name: str, theirs: list[Speeds], ours: list[Speeds]) -> float:
    """Prints a row for each kind of work, and returns the worst median ratio."""
    medians = []
    for work in theirs[0]:
        before, after = [run[work] for run in theirs], [run[work] for run in ours]
        ratios = [a / b for a, b in zip(after, before, strict=True)]
        medians.append(statistics.median(ratios))
        cells = [name, work, spread(before, 1), spread(after, 1), spread(ratios, 2)]
        print(f"| {' | '.join(cells)} |", flush=True)
    return min(medians)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--depth", type=int, default=0)
    parser.add_argument("--target", type=float, default=1.0)
    parser.add_argument("-p", type=int, default=512)
    parser.add_argument("-n", type=int, default=128)
    args = parser.parse_args()
    print("| File | Work | llama.cpp, tok/s | Adder, tok/s | Ratio |\n|---|---|---|---|---|")
    missed = False
    for model in args.models:
        work = Work(args.threads, args.p, args.n, args.depth)
        theirs = partial(peer, args.llama_bench, model, work)
        runs = take_turns([theirs, partial(adder, model, work, args.device)], args.rounds)
        missed |= report(model.stem, *runs) < args.target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
