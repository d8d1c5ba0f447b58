#!/usr/bin/env python3
"""Counts each thread's instructions in a command that is, or starts, QEMU's user-mode emulator."""

import argparse
import functools
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORKSPACE = tempfile.TemporaryDirectory(prefix="ullm-measure-")


class G5Cost(NamedTuple):
    """A whole process on the model in g5cost.cpp, which explains the first five."""

    instructions: int
    core_cycles: int
    memory_bytes: int
    cycles: int
    slow_cycles: int
    output: str


@functools.cache
def plugin(name: str) -> Path:
    """QEMU loads it, so it is built for this machine, whatever the guest is."""
    path = Path(WORKSPACE.name, f"{name}.so")
    flags = ["-std=c++20", "-O2", "-shared", "-fPIC"]
    subprocess.run(["c++", *flags, HERE / f"{name}.cpp", "-o", path], check=True)
    return path


def run_under(command: Sequence[str], argument: str, label: str) -> tuple[list[int], str]:
    """The numbers on the plugin's line that starts with `label`, and the standard output."""
    # The variable reaches QEMU through a script too, such as tests/macosx/run.
    # With a static schedule, no thread takes over the share of one that is late.
    variables = {**os.environ, "QEMU_PLUGIN": argument, "ULLM_STATIC_SCHEDULE": "1"}
    variables["ULLM_G5_COSTS"] = (
        "1"  # Under emulation the clock says nothing of what a guess costs.
    )
    done = subprocess.run(command, env=variables, input=b"", capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace")
    found = re.search(rf"^{label}:(.+)$", messages, re.MULTILINE)
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(command)} failed:\n{messages.strip()}")
    if not found:
        raise SystemExit(f"{command[0]} did not start QEMU; put qemu-ppc64 or qemu-ppc before it")
    return list(map(int, re.findall(r"\d+", found[1]))), done.stdout.decode(errors="replace")


def count(command: Sequence[str], waiting: bool = True) -> list[int]:
    """The instructions of each thread, the main one first. Spin loops count only if `waiting`."""
    argument = f"{plugin('count')}{'' if waiting else ',waiting=off'}"
    return run_under(command, argument, "instructions")[0]


def price(command: Sequence[str]) -> G5Cost:
    """The command must be big-endian, and have one thread."""
    figures, text = run_under(command, str(plugin("g5cost")), "g5cost")
    return G5Cost._make([*figures, text])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-waiting", action="store_true", help="leave out spin loops")
    parser.add_argument("--g5", action="store_true", help="price one thread on the G5 model")
    parser.add_argument("emulator", help="such as qemu-ppc64")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    command = [options.emulator, *options.arguments]
    if options.g5:
        cost = price(command)
        print(*(f"{name}={getattr(cost, name)}" for name in cost._fields[:-1]))
    else:
        print(*count(command, waiting=not options.no_waiting))


if __name__ == "__main__":
    main()
