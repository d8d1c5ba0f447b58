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

HERE = Path(__file__).resolve().parent
WORKSPACE = tempfile.TemporaryDirectory(prefix="ullm-measure-")


@functools.cache
def plugin() -> Path:
    """QEMU loads it, so it is built for this machine, whatever the guest is."""
    path = Path(WORKSPACE.name, "plugin.so")
    flags = ["-std=c++20", "-O2", "-shared", "-fPIC"]
    subprocess.run(["c++", *flags, HERE / "plugin.cpp", "-o", path], check=True)
    return path


def count(command: Sequence[str], waiting: bool = True) -> list[int]:
    """The instructions of each thread, the main one first. Spin loops count only if `waiting`."""
    # The variable reaches QEMU through a script too, such as tests/macosx/run.
    variables = {**os.environ, "QEMU_PLUGIN": f"{plugin()}{'' if waiting else ',waiting=off'}"}
    done = subprocess.run(command, env=variables, input=b"", capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace")
    found = re.search(r"^instructions:([ \d]+)$", messages, re.MULTILINE)
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(command)} failed:\n{messages.strip()}")
    if not found:
        raise SystemExit(f"{command[0]} did not start QEMU; put qemu-ppc64 or qemu-ppc before it")
    return [int(number) for number in found[1].split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-waiting", action="store_true", help="leave out spin loops")
    parser.add_argument("emulator", help="such as qemu-ppc64")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    print(*count([options.emulator, *options.arguments], waiting=not options.no_waiting))


if __name__ == "__main__":
    main()
