"""Runs clang-tidy on each file that the given build folders compile, once.

A GoogleTest suite is linted as its one unity file, so that its headers are parsed once.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
GCC_ONLY_FLAGS = ("-fno-tree-", "-fsched", "-fno-sched", "-mvrsave", "--param")


class Job(NamedTuple):
    source: Path
    flags: list[str]


def clang_flags(command: str) -> list[str]:
    """Turns a GCC command line, native or cross, into flags for Clang."""
    compiler, *words = shlex.split(command)
    flags = [word for word in words[: words.index("-o")] if not word.startswith(GCC_ONLY_FLAGS)]
    target = Path(compiler).name.rpartition("-")[0]
    if target.startswith("powerpc"):
        flags.append(f"--target={target}")
    return [*flags, "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]


def find_jobs(builds: list[Path]) -> list[Job]:
    jobs: dict[Path, Job] = {}
    for build in map(Path.resolve, builds):
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"]).resolve()
            if source.is_relative_to(ROOT) and source.suffix in (".c", ".cpp", ".cxx"):
                name = source.relative_to(build if source.is_relative_to(build) else ROOT)
                jobs.setdefault(name, Job(source, clang_flags(entry["command"])))
    # Unity files take longest, so they start first.
    return sorted(jobs.values(), key=lambda job: job.source.suffix != ".cxx")


def is_clean(job: Job) -> bool:
    command = ["clang-tidy-14", "--quiet", str(job.source), "--", *job.flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD")
    parser.add_argument("--only", default="", help="lint only the paths that contain this")
    options = parser.parse_args()

    jobs = [job for job in find_jobs(options.builds) if options.only in str(job.source)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clean = sum(pool.map(is_clean, jobs))
    print(f"{clean} of {len(jobs)} files are clean.")
    return 0 if jobs and clean == len(jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
