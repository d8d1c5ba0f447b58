"""A Terminal whose output is drawn by pyte, a terminal emulator."""

import pyte

from support.terminal import Terminal


class ScreenTerminal(Terminal):
    def __init__(self, command, columns=80, rows=24, **options):
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        super().__init__(command, columns, rows, **options)

    def _receive(self, output):
        super()._receive(output)
        self.stream.feed(output)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        super().resize(columns, rows)

    def rows(self):
        """Down to the last one that has text or the cursor."""
        rows = [row.rstrip() for row in self.screen.display]
        while len(rows) > self.screen.cursor.y + 1 and not rows[-1]:
            rows.pop()
        return rows

    def expect(self, *wanted):
        """Waits until the screen ends with these rows, in which | marks the cursor."""
        y = next(y for y, row in enumerate(wanted) if "|" in row)
        cursor = (len(wanted) - y, sum(map(pyte.screens.wcwidth, wanted[y].split("|")[0])))
        text = [row.replace("|", "").rstrip() for row in wanted]
        while True:
            rows, at = self.rows(), self.screen.cursor
            if rows[-len(text) :] == text and (len(rows) - at.y, at.x) == cursor:
                return
            assert self._read_more(), rows

    def enter(self, keys):
        """Types the keys and Return, and waits for the next empty prompt."""
        self.unread = b""
        self.type(keys + "\r")
        self.read_until("\n\n> ")
