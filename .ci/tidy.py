"""Runs clang-tidy on each file that the given build folders compile, once.

Most of clang-tidy's time goes to the standard library's headers, so files that have the same flags
are checked in groups, each as one translation unit. Files whose private names clash with the rest
of their group are checked apart.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
GCC_ONLY_FLAGS = ("-fno-tree-", "-fsched", "-fno-sched", "-mvrsave", "--param", "-Winvalid-pch")
# These change only the code that is generated, and would part files that can be checked together.
CODE_FLAGS = ("-O", "-fPI")


class Group(NamedTuple):
    sources: list[Path]
    flags: tuple[str, ...]


def clang_flags(command: str) -> tuple[str, ...]:
    """Turns a GCC command line, native or cross, into flags for Clang."""
    compiler, *words = shlex.split(re.sub(r" -include \S+/cmake_pch\.hxx", "", command))
    unwanted = GCC_ONLY_FLAGS + CODE_FLAGS
    flags = [word for word in words[: words.index("-o")] if not word.startswith(unwanted)]
    target = Path(compiler).name.rpartition("-")[0]
    if target.startswith("powerpc"):
        flags.append(f"--target={target}")
    return (*flags, "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument")


def find_sources(builds: list[Path]) -> dict[Path, tuple[str, ...]]:
    """Each source's flags, from the first build that compiles it."""
    found: dict[Path, tuple[Path, tuple[str, ...]]] = {}
    for build in map(Path.resolve, builds):
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"]).resolve()
            is_code = source.suffix in (".c", ".cpp", ".cxx") and "cmake_pch" not in source.name
            if source.is_relative_to(ROOT) and is_code:
                name = source.relative_to(build if source.is_relative_to(build) else ROOT)
                found.setdefault(name, (source, clang_flags(entry["command"])))
    return dict(found.values())


def make_groups(sources: dict[Path, tuple[str, ...]], size: int) -> list[Group]:
    alike = defaultdict(list)
    for source, flags in sorted(sources.items()):
        config = next(folder for folder in source.parents if (folder / ".clang-tidy").exists())
        # A GoogleTest suite is one unity file already.
        alike[flags, config, source if source.suffix == ".cxx" else None].append(source)
    return [
        Group(files[start : start + size], flags)
        for (flags, *_), files in alike.items()
        for start in range(0, len(files), size)
    ]


def is_clean(group: Group) -> bool:
    """A group that does not compile as one translation unit is checked in parts."""
    included = [word for source in group.sources[:-1] for word in ("-include", str(source))]
    command = ["clang-tidy-14", "--quiet", str(group.sources[-1]), "--", *group.flags, *included]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    blamed = re.findall(r"^(\S+):\d+:\d+: error.*clang-diagnostic-error", done.stdout, re.MULTILINE)
    if blamed and len(group.sources) > 1:
        apart = [source for source in group.sources if str(source) in blamed]
        if len(apart) in (0, len(group.sources)):
            apart = group.sources[::2]
        rest = [source for source in group.sources if source not in apart]
        verdicts = [is_clean(Group(files, group.flags)) for files in (rest, apart)]
        return all(verdicts)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD")
    parser.add_argument("--only", default="", help="lint only the paths that contain this")
    parser.add_argument("--group-size", type=int, default=45, help="1 checks each file alone")
    options = parser.parse_args()

    sources = find_sources(options.builds)
    sources = {path: flags for path, flags in sources.items() if options.only in str(path)}
    groups = sorted(make_groups(sources, options.group_size), key=lambda group: -len(group.sources))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clean = sum(pool.map(is_clean, groups))
    print(f"{clean} of {len(groups)} groups are clean. They hold {len(sources)} files.")
    return 0 if groups and clean == len(groups) else 1


if __name__ == "__main__":
    sys.exit(main())
