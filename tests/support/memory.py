"""Limits on a program's memory, and ways to see how much it used."""

import os
import re
import resource
import subprocess
from pathlib import Path

CAP = 256 << 20


def is_sanitized(program):
    return b"__asan_init" in program.path.read_bytes()


def capped(program):
    """Options for Program.run that leave it 256 MB of address space, or None if none can."""
    if not program.runner:
        limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))}
        return None if is_sanitized(program) else limit
    if not os.path.basename(program.runner[0]).startswith("qemu"):
        return None
    # QEMU ignores that limit, but can shrink its guest's world. The program lies just above the
    # first 256 MB, and with its stack and heap fills the 40 MB that are added here.
    return {"env": os.environ | {"QEMU_RESERVED_VA": str(CAP + (40 << 20))}}


def peak_of_chat(program, model, lines, *flags):
    """The most bytes that were ever resident, after the reply to each line, an emulator's too.

    getrusage() would not do: it starts from the size of the process that forked.
    """
    command = program.command("chat", model, "--threads", 1, *flags)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    peaks = []
    with subprocess.Popen(command, **pipes, bufsize=0) as chat:
        for line in lines:
            chat.stdin.write(f"{line}\n".encode())
            assert chat.stdout.readline(), "the chat ended early"
            status = Path(f"/proc/{chat.pid}/status").read_text()
            peaks.append(int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10)
    assert chat.returncode == 0
    return peaks
