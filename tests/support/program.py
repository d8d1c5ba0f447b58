"""Runs a built program, natively or under an emulator."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Program:
    def __init__(self, runner, path):
        self.runner = runner
        self.path = path

    def command(self, *arguments):
        return [*self.runner, str(self.path), *map(str, arguments)]

    def is_32_bit(self):
        with self.path.open("rb") as file:
            return file.read(5).startswith((b"\x7fELF\x01", b"\xfe\xed\xfa\xce"))

    def run(self, *arguments, input=b"", timeout=600, **options):
        """The finished process, whatever its status, with its output as bytes."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = self.command(*arguments)
        return subprocess.run(command, input=input, timeout=timeout, check=False, **options)

    def __call__(self, *arguments, **options):
        """The standard output, as text, of a run that must succeed."""
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout.decode()

    def refuses(self, *arguments, saying, status=1, **options):
        """Checks for one message that has all of `saying` in it, and no output."""
        done = self.run(*arguments, **options)
        message = done.stderr.decode(errors="replace")
        assert done.returncode == status, message
        assert done.stdout == b""
        assert len(message.splitlines()) == 1, message
        for words in saying:
            assert str(words) in message, message
