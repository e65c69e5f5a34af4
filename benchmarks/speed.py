#!/usr/bin/env python3
"""Measure every speed target that this machine can, beside native builds of the peers, in turns.

Seeded models go in FOLDER, with each part's results. It needs the packages gguf and matplotlib.
The exit status is 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from chart import draw
from compare import ADDER, Speeds, Work, adder, output, peer, spread, take_turns
from llama_shape import TYPES, Llama

MAIN = ["Q4_0", "Q4_K_M", "Q8_0", "BF16"]
# A quarter of the layers and of the vocabulary keeps the model's proportions.
QUARTER = 4


@dataclass
class Row:
    case: str
    work: str
    peer: str
    theirs: list[float]
    ours: list[float]
    target: float | None
    # Another row meets the same target in another way.
    excused: bool = False

    def ratios(self) -> list[float]:
        return [a / b for a, b in zip(self.ours, self.theirs, strict=True)]

    def is_missed(self) -> bool:
        return not self.excused and statistics.median(self.ratios()) < (self.target or 0)

    def __str__(self) -> str:
        ratio = spread(self.ratios(), 2)
        speeds = [f"{statistics.median(runs):.1f}" for runs in (self.theirs, self.ours)]
        cells = [self.case, self.work, self.peer, *speeds]
        cells += [f"**{ratio}**" if self.is_missed() else ratio, f"{self.target or ''}"]
        return f"| {' | '.join(cells)} |"


def rows(
    case: str, name: str, theirs: list[Speeds], ours: list[Speeds], *targets: float | None
) -> Iterator[Row]:
    for (kind, work), target in zip(
        {"prefill": "prompt", "decode": "decode"}.items(), targets, strict=True
    ):
        yield Row(
            case, work, name, [run[kind] for run in theirs], [run[kind] for run in ours], target
        )


def ceiling(file: Path, work: Work) -> Speeds:
    """The decode that would use all of the read bandwidth, which is measured just now."""
    plan = output([ADDER, "plan", file, "--json", "-t", work.threads, "--context", work.n // 2])
    return {"decode": json.loads(plan)["ceiling_tok_s"]}


class Parts:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.work = args, Work(args.threads)
        self.short = replace(self.work, p=256, n=64)

    def file(self, name: str, part: int = 1) -> Path:
        file = self.args.folder / f"llama-{name}-{part}.gguf"
        if not file.exists():
            Llama(name, part).write(file)
        return file

    def ours(self, file: Path, work: Work) -> Callable[[], Speeds]:
        return partial(adder, file, work, self.args.device)

    def turns(self, *programs: Callable[[], Speeds]) -> list[list[Speeds]]:
        return take_turns(list(programs), self.args.rounds)

    def main(self) -> Iterator[Row]:
        has_vnni = "avx512" in output([ADDER, "devices"]) and self.args.device != "cpu:avx2"
        for name in MAIN:
            file = self.file(name)
            llama, ik, ours, limit = self.turns(
                partial(peer, self.args.llama, file, self.work),
                partial(peer, self.args.ik, file, self.work, "-rtr", 1),
                self.ours(file, self.work),
                partial(ceiling, file, self.work),
            )
            prompt = 2 if has_vnni and name != "BF16" else 1.5
            prefill, decode = rows(name, "llama.cpp", llama, ours, prompt, 1.15)
            share = replace(
                decode, peer="read bandwidth", theirs=[run["decode"] for run in limit], target=0.9
            )
            decode.excused = share.excused = not (decode.is_missed() and share.is_missed())
            yield from (prefill, decode, share)
            yield from rows(name, "ik_llama.cpp", ik, ours, 1, None)

    def depth(self) -> Iterator[Row]:
        file, work = self.file("Q4_0", QUARTER), replace(self.short, depth=8192)
        runs = self.turns(
            partial(peer, self.args.llama, file, work, "-fa", "0,1"), self.ours(file, work)
        )
        yield from rows("Q4_0 at depth 8,192", "llama.cpp", *runs, 1.5, 1.5)

    def types(self) -> Iterator[Row]:
        for name in (name for name in TYPES if name not in MAIN):
            file = self.file(name, QUARTER)
            runs = self.turns(
                partial(peer, self.args.llama, file, self.short), self.ours(file, self.short)
            )
            yield from rows(name, "llama.cpp", *runs, 1, 1)

    def vector(self) -> Iterator[Row]:
        for name in MAIN:
            file = self.file(name, QUARTER)
            runs = self.turns(
                self.ours(file, self.short), partial(adder, file, self.short, "cpu:vector")
            )
            yield from rows(name, "Adder's C", *runs, None, 0.7)

    def crowd(self) -> Iterator[Row]:
        file, threads = self.file("Q4_0", QUARTER), self.args.threads
        alone, many = (
            self.ours(file, self.short),
            self.ours(file, replace(self.short, threads=4 * threads)),
        )

        def beside_busy_loops() -> Speeds:
            with ExitStack() as stack:
                for _ in range(threads):
                    loop = stack.enter_context(
                        subprocess.Popen([sys.executable, "-c", "while 1: 0"])
                    )
                    stack.callback(loop.kill)
                return alone()

        quiet, crowded, shared = self.turns(alone, many, beside_busy_loops)
        yield from rows("four threads a core", "a thread a core", quiet, crowded, None, None)
        yield from rows("a busy loop on each core", "a quiet machine", quiet, shared, None, None)


def main() -> int:
    names = ["main", "depth", "types", "vector", "crowd", "cuda"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--llama", type=Path, required=True, help="llama.cpp's llama-bench")
    parser.add_argument("--ik", type=Path, required=True, help="ik_llama.cpp's llama-bench")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="cpu:avx2 beside peers built for AVX2")
    parser.add_argument("--parts", nargs="*", choices=names, default=names)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    missed = False
    for name in (name for name in args.parts if name != "cuda"):
        print(
            "\n| Case | Work | Against | Its tok/s | Adder | Ratio | Target |\n" + "|---" * 7 + "|"
        )
        results = []
        for row in getattr(Parts(args), name)():
            print(row, flush=True)
            missed |= row.is_missed()
            results.append({**asdict(row), "ratios": row.ratios()})
        (args.folder / f"{name}.json").write_text(json.dumps(results))
    files = [args.folder / f"{name}.json" for name in names[:3]]
    if measured := [row for file in files if file.exists() for row in json.loads(file.read_text())]:
        draw(measured, args.folder / "speed.svg")
    cards = [line for line in output([ADDER, "devices"]).splitlines() if line.startswith("cuda")]
    if "cuda" in args.parts and any("unusable" not in card for card in cards):
        missed |= (
            subprocess.call([sys.executable, Path(__file__).with_name("gpu.py"), "--deep"]) != 0
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
