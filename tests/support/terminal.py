"""Drives a program through a pseudo-terminal, as a person at a keyboard would."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import tempfile
import termios

CTRL_C = "\x03"
CTRL_D = "\x04"
PATIENCE = 120  # Seconds of silence; only a hang comes near it.


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in signal.SIGHUP, signal.SIGINT:  # A background job passes them on as ignored.
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    def __init__(self, command, columns=80, rows=24, cwd=None, **environment):
        self.keyboard, screen = pty.openpty()
        self.resize(columns, rows)
        modes = termios.tcgetattr(screen)
        modes[3] = modes[3] & ~termios.ECHO | termios.NOFLSH  # Ctrl-C would discard unread output.
        termios.tcsetattr(screen, termios.TCSANOW, modes)
        self.first_modes = self.modes()
        self.state = tempfile.TemporaryDirectory()  # Keeps saved chats out of the real home.
        defaults = {"TERM": "vt100", "NO_COLOR": "1", "XDG_STATE_HOME": self.state.name}
        self.process = subprocess.Popen(
            command,
            stdin=screen,
            stdout=screen,
            stderr=screen,
            cwd=cwd,
            env={**os.environ, **defaults, **environment},
            start_new_session=True,
            preexec_fn=_take_terminal,
        )
        os.close(screen)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
        self.state.cleanup()

    def modes(self):
        return termios.tcgetattr(self.keyboard)

    def resize(self, columns, rows):
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        while data:
            data = data[os.write(self.keyboard, data) :]

    def _read_more(self):
        assert select.select([self.keyboard], [], [], PATIENCE)[0], f"silent after {self.unread}"
        try:
            more = os.read(self.keyboard, 4096)
        except OSError:  # How Linux says that the program has gone.
            return False
        self._receive(more)
        return bool(more)

    def _receive(self, output):
        self.unread = (self.unread + output).replace(b"\r\n", b"\n")

    def read_until(self, text):
        """What the program shows before `text`, which is consumed too."""
        while text.encode() not in self.unread:
            assert self._read_more(), f"ended without {text!r} after {self.unread}"
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def finish(self):
        """The exit status, and all that the program showed on its way out."""
        while self._read_more():
            pass
        return self.process.wait(PATIENCE), self.unread.decode()


def visible(output):
    """The lines left on the screen once carriage returns have had their effect."""
    lines = []
    for line in output.split("\n"):
        shown = ""
        for stroke in line.split("\r"):
            shown = stroke + shown[len(stroke) :]
        lines.append(shown.rstrip())
    return "\n".join(lines).strip("\n")
