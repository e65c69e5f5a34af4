#!/usr/bin/env python3
"""Answer the same rows with the library alone and on a standalone Spark cluster, on the same cores.

The cluster has two executor processes. It runs twice: once timed, and once with an executor killed
midway. This needs Linux, pyspark, a JDK 25 in JAVA_HOME, and `mvn package` to have run.
The exit status is 1 if any answer differs, or if the cluster has under 85% of the library's speed.
"""

import argparse
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark
from compare import output
from pyspark.sql import SparkSession

ROOT = Path(__file__).resolve().parent.parent
NATIVE = "--enable-native-access=ALL-UNNAMED"
TARGET = 0.85
EXECUTORS = 2
PARTITIONS = 20
WORDS = "red old quiet river town doctor garden winter letter market horse song bridge".split()


def jars() -> list[str]:
    found = [*ROOT.glob("adder-cli/target/lib/adder-core-*.jar")]
    found += ROOT.glob("adder-cli/target/lib/jackson-core-3*.jar")
    found += ROOT.glob("adder-cli/target/lib/commons-io-*.jar")
    found += ROOT.glob("adder-spark/target/adder-spark-*[0-9].jar")
    return [str(jar) for jar in found]


def library(args: argparse.Namespace, texts: list[str], work: Path) -> tuple[list[str], float]:
    given, answers = work / "texts", work / "answers"
    given.write_text("\n".join(texts))
    java = [Path(os.environ["JAVA_HOME"], "bin/java"), NATIVE, "-cp", os.pathsep.join(jars())]
    program = ROOT / "benchmarks/LibraryRows.java"
    seconds = output([*java, program, args.model, args.cores, args.tokens, given, answers])
    return answers.read_bytes().decode().split("\0"), float(seconds)


@contextmanager
def daemon(kind: str, *arguments: object) -> Iterator[int]:
    launcher = Path(pyspark.__file__).parent / "bin/spark-class"
    command = [launcher, f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1", *arguments]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **quiet) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@contextmanager
def cluster(cores: int, work: Path) -> Iterator[tuple[SparkSession, int]]:
    """Yields a session, and the process id of one of the workers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:
        stack.enter_context(daemon("master.Master", "--port", port))
        for number in range(EXECUTORS):
            room = ["--cores", cores, "--work-dir", work / f"worker{number}"]
            worker = stack.enter_context(daemon("worker.Worker", *room, url))
        options = {
            "spark.jars": ",".join(jars()),
            "spark.executor.cores": cores,
            "spark.executor.extraJavaOptions": NATIVE,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.cores.max": cores * EXECUTORS,
            "spark.ui.showConsoleProgress": False,
            "spark.log.level": "ERROR",
        }
        yield (
            stack.enter_context(SparkSession.builder.master(url).config(map=options).getOrCreate()),
            worker,
        )


def ask(spark: SparkSession, args: argparse.Namespace, work: Path, rows: int) -> list[str]:
    options = f"map('raw', 'true', 'exact', 'true', 'max_tokens', '{args.tokens}')"
    table = spark.read.csv(str(work / "rows"), "id LONG, text STRING").where(f"id < {rows}")
    call = f"adder_generate('{args.model}', text, {options}, id).value"
    answers = sorted(table.repartition(PARTITIONS).selectExpr("id", call).collect())
    if [row.id for row in answers] != list(range(rows)):
        sys.exit("Rows were lost or doubled.")
    return [answer for _, answer in answers]


def kill_executor(worker: int) -> None:
    lists = Path(f"/proc/{worker}/task").glob("*/children")
    (executor,) = (int(pid) for children in lists for pid in children.read_text().split())
    os.kill(executor, signal.SIGKILL)
    print(f"Killed the executor with process id {executor}.", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--cores", type=int, required=True, help="in all, for both executors")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--tokens", type=int, default=4)
    args = parser.parse_args()
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    draw = random.Random(1)
    texts = ["The " + " ".join(draw.choices(WORDS, k=5)) for _ in range(args.rows)]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "rows").write_text("".join(f"{id},{text}\n" for id, text in enumerate(texts)))
        expected, alone = library(args, texts, work)
        print(f"Library: {args.rows / alone:.1f} rows a second", flush=True)
        with cluster(args.cores // EXECUTORS, work) as (spark, worker):
            # The library's time leaves out loading too.
            ask(spark, args, work, min(args.rows, PARTITIONS))
            start = time.monotonic()
            whole = ask(spark, args, work, args.rows)
            seconds = time.monotonic() - start
            print(f"Cluster: {args.rows / seconds:.1f} rows a second, {alone / seconds:.0%}")
            killer = threading.Timer(seconds / 2, kill_executor, [worker])
            killer.start()
            broken = ask(spark, args, work, args.rows)
            if killer.is_alive():
                killer.cancel()
                sys.exit("The job ended before the executor was killed. Give more rows.")
    for name, answers in ("Whole", whole), ("With a kill", broken):
        same = sum(a == b for a, b in zip(answers, expected, strict=True))
        print(f"{name}: {same:,} of {args.rows:,} answers are the library's")
    return int(not whole == broken == expected or alone / seconds < TARGET)


if __name__ == "__main__":
    sys.exit(main())
