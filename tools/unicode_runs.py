#!/usr/bin/env python3
"""Prints the table of character classes, from the files of Debian's unicode-data package.

usage: tools/unicode_runs.py [FOLDER] > ullm/text/unicode_runs.inc
"""

import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

OTHER, LETTER, NUMBER, SPACE = range(4)  # As in UnicodeClass.
CODES = 0x110000


def properties(path: Path) -> Iterator[tuple[int, str]]:
    """Each code and its value, from lines such as `0041..005A ; Lu # comment`."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if fields := line.partition("#")[0].replace(";", " ").split():
            first, _, last = fields[0].partition("..")
            for code in range(int(first, 16), int(last or first, 16) + 1):
                yield code, fields[1]


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/unicode")
    classes = [OTHER] * CODES
    for code, category in properties(folder / "extracted/DerivedGeneralCategory.txt"):
        classes[code] = {"L": LETTER, "N": NUMBER}.get(category[0], OTHER)
    for code, name in properties(folder / "PropList.txt"):
        if name == "White_Space":
            classes[code] = SPACE

    title = (folder / "PropList.txt").read_text(encoding="utf-8").splitlines()[0]
    version = title.removeprefix("# PropList-").removesuffix(".txt")
    starts = [code for code in range(CODES) if code == 0 or classes[code] != classes[code - 1]]
    print(f"// Made by tools/unicode_runs.py from the Unicode Character Database {version},")
    print("// which is copyright Unicode, Inc. and used under the Unicode licence. Do not edit.")
    print(textwrap.fill(" ".join(f"0x{code:05X}{classes[code]}," for code in starts), 100))


if __name__ == "__main__":
    main()
