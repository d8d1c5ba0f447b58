#!/usr/bin/env python3
"""Measures ullm's default threads against --threads 1, alone and beside busy processes.

Run it on a machine with nothing else to do. Exits with 1 if a bar is missed.
"""

import argparse
import contextlib
import os
import re
import shlex
import statistics
import subprocess
import sys
from collections.abc import Iterator

BUSY_BAR = 0.8  # Of the speed of --threads 1 beside the same processes.
IDLE_BAR = 0.95  # Of the speed of --baseline.


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def tokens_per_second(command: list[str]) -> float:
    done = subprocess.run(command, input="", capture_output=True, errors="replace", check=False)
    found = re.search(r"achieved tok/s: ([\d.]+)", done.stderr)
    if done.returncode != 0 or not found:
        raise SystemExit(f"{shlex.join(command)} failed:\n{done.stderr.strip()}")
    return float(found[1])


def median_speeds(commands: list[list[str]], repeats: int) -> list[float]:
    """The commands take turns, so that a change in the machine's load affects them all."""
    rounds = [[tokens_per_second(command) for command in commands] for _ in range(repeats)]
    return [statistics.median(speeds) for speeds in zip(*rounds, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--program", default="build/host/bin/ullm", help="with any emulator")
    parser.add_argument("--baseline", help="another build, to compare with on the idle machine")
    parser.add_argument("--busy", type=int, nargs="+", default=[0, 1, 2, 4], metavar="N")
    parser.add_argument("--cpus", type=int, default=2, help="run everything on this many CPUs")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cpus])

    run = ["run", options.model, "--max-tokens", str(options.tokens), "--ignore-eos", "-s", "1"]
    default = [*shlex.split(options.program), *run]
    passed = True
    print("busy processes   default tok/s   --threads 1   ratio   baseline   ratio")
    for count in options.busy:
        commands = [default, [*default, "--threads", "1"]]
        if options.baseline:
            commands.append([*shlex.split(options.baseline), *run])
        with busy_processes(count):
            ours, single, *baseline = median_speeds(commands, options.repeats)
        row = f"{count:14} {ours:15.1f} {single:13.1f} {ours / single:7.2f}"
        print(row, *(f"{speed:10.1f} {ours / speed:7.2f}" for speed in baseline), flush=True)
        passed &= ours >= BUSY_BAR * single
        passed &= count > 0 or all(ours >= IDLE_BAR * speed for speed in baseline)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
