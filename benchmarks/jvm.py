#!/usr/bin/env python3
"""Time Jlama, jinfer and Adder in turn on one model in 4 bits, and print the ratios.

Jlama reads no GGUF, so it gets a folder that `jlama quantize` wrote, in blocks of 32 as in Q4_0.
Give each peer's class path with its native kernels in it. This needs a JDK 25 in JAVA_HOME.
The exit status is 1 if Adder has under 1.5 times Jlama's speed, or less than jinfer's.
"""

import argparse
import os
import re
import sys
from pathlib import Path

from compare import Speeds, Work, adder, output, report, take_turns

FLAGS = ["--enable-preview", "--add-modules=jdk.incubator.vector"]


def java(class_path: str, *arguments: object) -> Speeds:
    program = Path(os.environ["JAVA_HOME"], "bin/java")
    table = output([program, *FLAGS, "-cp", class_path, *arguments])
    rows = re.findall(r"\| (pp|tg)\d+ *\| *([\d.]+)", table)
    return {"prefill" if work == "pp" else "decode": float(speed) for work, speed in rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("gguf", type=Path, help="the same model in Q4_0")
    parser.add_argument("--jlama", required=True, metavar="CLASSPATH")
    parser.add_argument("--jinfer", required=True, metavar="CLASSPATH")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("-p", type=int, default=512)
    parser.add_argument("-n", type=int, default=128)
    args = parser.parse_args()
    os.environ["JAM_NUM_THREADS"] = str(args.threads)
    jlama = [Path(__file__).with_name("JlamaBench.java"), args.folder, args.threads, args.p, args.n]
    # Its authors advise this flag for HotSpot.
    jinfer = ["-XX:InlineSmallCode=1000000", "com.qxotic.jinfer.bench.JinferBench", "-m", args.gguf]
    jinfer += ["-t", args.threads, "-p", args.p, "-n", args.n, "-r", 1]
    programs = [
        lambda: java(args.jlama, *jlama),
        lambda: java(args.jinfer, *jinfer),
        lambda: adder(args.gguf, Work(args.threads, args.p, args.n)),
    ]
    first, second, ours = take_turns(programs, args.rounds)
    print("| Peer | Work | Peer, tok/s | Adder, tok/s | Ratio |\n|---|---|---|---|---|")
    ratios = report("Jlama", first, ours), report("jinfer", second, ours)
    return int(ratios[0] < 1.5 or ratios[1] <= 1)


if __name__ == "__main__":
    sys.exit(main())
