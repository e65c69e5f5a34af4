#!/usr/bin/env python3
"""Install what `./adder package` built as users would, in a path with spaces, and time its start.

This needs git, Maven, and a JDK 25 in JAVA_HOME. The exit status is 1 if a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import ADDER, output, spread

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = ["run", MODEL, "What is the capital of France?", "--temperature", "0"]
EXAMPLE = "examples/src/main/java/dev/adder/examples/Hello.java"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>hello</artifactId><version>1</version>
<repositories><repository><id>dist</id><url>{repository}</url></repository></repositories>
<dependencies><dependency>
<groupId>dev.adder</groupId><artifactId>adder-core</artifactId><version>{version}</version>
</dependency></dependencies></project>"""


def first_output(command: list[object]) -> float:
    start = time.monotonic()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in command], **pipes) as process:
        assert process.stdout and process.stdout.read(1)
        seconds = time.monotonic() - start
        process.communicate()
    return seconds


def expect(text: str, word: str, what: str) -> None:
    if word not in text:
        sys.exit(f"{what} answered without '{word}': {text}")
    print(f"{what} runs the model.", flush=True)


def library_bytes(dist: Path, project: Path) -> int:
    """Runs the README's example in a project of its own, and returns its dependencies' size."""
    (release,) = dist.glob("maven/dev/adder/adder-core/[0-9]*")
    project.mkdir()
    pom = POM.format(repository=(dist / "maven").as_uri(), version=release.name)
    (project / "pom.xml").write_text(pom)
    fresh = f"-Dmaven.repo.local={project / 'repository'}"
    copy = ["dependency:copy-dependencies", f"-DoutputDirectory={project / 'lib'}"]
    output(["mvn", "--file", project, fresh, *copy])
    java = Path(os.environ["JAVA_HOME"], "bin/java")
    answer = output([java, "-cp", project / "lib/*", ADDER.parent / EXAMPLE])
    expect(answer, "light", "A Maven project")
    return sum(jar.stat().st_size for jar in project.glob("lib/*"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path)
    dist = parser.parse_args().dist.resolve()
    (archive,) = dist.glob("adder-*.tar.gz")
    with tempfile.TemporaryDirectory(prefix="my place ") as folder:
        place = Path(folder)
        output(["git", "clone", ADDER.parent.as_uri(), place / "clone"])
        expect(output([place / "clone/adder", *QUESTION]), "Paris", "A clone")
        core = library_bytes(dist, place / "project")
        output(["tar", "-xzf", archive, "-C", place])
        (place / "tools").mkdir()
        for tool in "sh", "readlink", "grep":
            (place / "tools" / tool).symlink_to(output(["which", tool]).strip())
        (launcher,) = place.glob("adder-*/bin/adder")
        bare = ["env", "-u", "JAVA_HOME", f"PATH={place / 'tools'}", launcher]
        expect(output([*bare, *QUESTION]), "Paris", "The archive, with no JDK,")
        figures = {
            "adder-core with its dependencies, MB": ([core / 1e6], 5),
            "the archive, MB": ([archive.stat().st_size / 1e6], 60),
            "--help, s": ([first_output([*bare, "--help"]) for _ in range(11)], 0.3),
            "first token, s": ([first_output([*bare, *QUESTION]) for _ in range(11)], 0.8),
        }
    for name, (values, target) in figures.items():
        print(f"| {name} | {spread(values, 2)} | {target} |")
    return int(any(statistics.median(values) > most for values, most in figures.values()))


if __name__ == "__main__":
    sys.exit(main())
