#!/usr/bin/env python3
"""Writes the tables of ullm/text/unicode, from the files of Debian's unicode-data package.

usage: tools/unicode_tables.py /usr/share/unicode ullm/text/unicode
"""

import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

OTHER, LETTER, NUMBER, SPACE = range(4)  # As in UnicodeClass.
CODES = 0x110000
SOFT_HYPHEN = 0xAD


def properties(path: Path) -> Iterator[tuple[int, str]]:
    """Each code and its value, from lines such as `0041..005A ; Lu # comment`."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if fields := line.partition("#")[0].replace(";", " ").split():
            first, _, last = fields[0].partition("..")
            for code in range(int(first, 16), int(last or first, 16) + 1):
                yield code, fields[1]


def having(path: Path, *values: str) -> set[int]:
    return {code for code, value in properties(path) if value in values}


def runs(values: dict[int, int], default: int) -> list[str]:
    """As runs.h describes them."""
    dense = [values.get(code, default) for code in range(CODES)]
    starts = [code for code in range(CODES) if code == 0 or dense[code] != dense[code - 1]]
    return [f"0x{code:05X}{dense[code]:02X}" for code in starts]


def classes(folder: Path, categories: dict[int, str]) -> list[str]:
    kinds = {"L": LETTER, "N": NUMBER}
    values = {code: kinds[name[0]] for code, name in categories.items() if name[0] in kinds}
    values |= dict.fromkeys(having(folder / "PropList.txt", "White_Space"), SPACE)
    return runs(values, OTHER)


def widths(folder: Path, categories: dict[int, str]) -> list[str]:
    empty = {code for code, name in categories.items() if name in {"Cc", "Cf", "Me", "Mn"}}
    empty |= having(folder / "HangulSyllableType.txt", "V", "T")
    values = dict.fromkeys(having(folder / "EastAsianWidth.txt", "W", "F"), 2)
    return runs(values | dict.fromkeys(empty - {SOFT_HYPHEN}, 0), 1)


def normalization(folder: Path) -> dict[str, list[str]]:
    """As nfc.cpp describes them."""
    combining, mappings = {}, []
    for line in (folder / "UnicodeData.txt").read_text(encoding="utf-8").splitlines():
        fields = line.split(";")
        code = int(fields[0], 16)
        combining[code] = int(fields[3])
        if fields[5] and not fields[5].startswith("<"):
            parts = [int(part, 16) for part in fields[5].split()]
            mappings.append((code, parts[0], parts[1] if parts[1:] else 0))
    excluded = having(folder / "DerivedNormalizationProps.txt", "Full_Composition_Exclusion")
    composing = [at for at, mapping in enumerate(mappings) if mapping[0] not in excluded]
    return {
        "combining_classes": runs(combining, 0),
        "decompositions": ["{{0x{:X},0x{:X},0x{:X}}}".format(*mapping) for mapping in mappings],
        "compositions": [str(at) for at in sorted(composing, key=lambda at: mappings[at][1:])],
    }


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, output = map(Path, sys.argv[1:])
    title = (folder / "PropList.txt").read_text(encoding="utf-8").splitlines()[0]
    version = title.removeprefix("# PropList-").removesuffix(".txt")
    notice = (
        f"// Made by tools/unicode_tables.py from the Unicode Character Database {version},\n"
        "// which is copyright Unicode, Inc. and used under the Unicode licence. Do not edit.\n"
    )
    categories = dict(properties(folder / "extracted/DerivedGeneralCategory.txt"))
    tables = {
        "classes": classes(folder, categories),
        "punctuation": runs({code: name[0] == "P" for code, name in categories.items()}, 0),
        "widths": widths(folder, categories),
    }
    for name, items in (tables | normalization(folder)).items():
        text = textwrap.fill(" ".join(f"{item}," for item in items), 100)
        (output / f"{name}.inc").write_text(f"{notice}{text}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
