"""Runs clang-tidy on each file that the given build folders compile, once.

Most of clang-tidy's time goes to the standard library's headers, so files that have the same flags
are checked in groups, each as one translation unit. A group that fails is split until single files
are left, so a report never comes from the grouping.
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


class Group(NamedTuple):
    sources: list[Path]
    flags: tuple[str, ...]

    def run(self, *before_source: str, separator: tuple[str, ...] = ()) -> tuple[bool, str]:
        included = [word for source in self.sources[:-1] for word in ("-include", str(source))]
        command = [*before_source, str(self.sources[-1]), *separator, *self.flags, *included]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode == 0, done.stdout + done.stderr


def clang_flags(command: str) -> tuple[str, ...]:
    """Turns a GCC command line, native or cross, into flags for Clang."""
    compiler, *words = shlex.split(re.sub(r" -include \S+/cmake_pch\.hxx", "", command))
    flags = [word for word in words[: words.index("-o")] if not word.startswith(GCC_ONLY_FLAGS)]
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
    groups = [
        Group(files[start : start + size], flags)
        for (flags, *_), files in alike.items()
        for start in range(0, len(files), size)
    ]
    return sorted(groups, key=lambda group: -len(group.sources))


def count_clean(group: Group) -> int:
    is_single = len(group.sources) == 1
    # Private names may clash between files. The compiler finds that out sooner than clang-tidy.
    if is_single or group.run("clang++-14", "-fsyntax-only", "-w")[0]:
        is_clean, report = group.run("clang-tidy-14", "--quiet", separator=("--",))
        if is_clean:
            return len(group.sources)
        if is_single:
            print(report, flush=True)
            return 0
    # Names clash most often between neighbours.
    return sum(count_clean(Group(group.sources[half::2], group.flags)) for half in (0, 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD")
    parser.add_argument("--only", default="", help="lint only the paths that contain this")
    parser.add_argument("--group-size", type=int, default=12, help="1 checks each file alone")
    options = parser.parse_args()

    sources = find_sources(options.builds)
    sources = {path: flags for path, flags in sources.items() if options.only in str(path)}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        clean = sum(pool.map(count_clean, make_groups(sources, options.group_size)))
    print(f"{clean} of {len(sources)} files are clean.")
    return 0 if sources and clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
