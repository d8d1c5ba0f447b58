"""The rules that keep the layers apart, and the code above platform/ fit for Mac OS X."""

import re

import pytest
from support.program import ROOT

# Each may include only itself and those before it.
LAYERS = [
    "platform",
    "ullm/base",
    "ullm/tensor",
    "ullm/kernels",
    "ullm/text",
    "ullm/formats",
    "ullm/model",
    "ullm/generate",
    "ullm/chat",
    "ullm/engine",
    "ullm/quantize",
    "ullm/api",
    "tools/console",
    "tools/server",
    "tools/eswap",
    "tools/ullm",
]

# What the Mac OS X builds can link. Anything else is either the system's or needs its C library.
PORTABLE_HEADERS = re.compile(
    r"""algorithm|any|array|atomic|bit|bitset|charconv|chrono|compare|concepts|deque|exception
    |functional|initializer_list|iterator|limits|list|map|memory|new|numbers|numeric|optional|queue
    |ranges|set|span|stack|stdexcept|string|string_view|system_error|tuple|type_traits
    |unordered_map|unordered_set|utility|variant|vector
    |cfloat|climits|cmath|cstddef|cstdint|cstdlib|cstring|stddef\.h|stdint\.h
    |altivec\.h|xxhash\.h|immintrin\.h|fmt/(core|format)\.h|nlohmann/json(_fwd)?\.hpp|protozero/.*
    |boost/(endian|nowide/utf|beast)/.*""",
    re.VERBOSE,
)
UNPORTABLE_WORDS = re.compile(
    r"\b(_*(APPLE|MACH|linux|unix|GLIBC|FreeBSD)__|_WIN32|_OPENMP|pragma\s+omp"
    r"|random_device|std::sto(i|l|ll|ul|ull|f|d)|atomic<(std::)?u?int64_t)\b"
)
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+?)[>"]', re.MULTILINE)
SUFFIXES = {".h", ".c", ".cpp", ".inc"}


def rank(path):
    return next((i for i, layer in enumerate(LAYERS) if path.startswith(layer + "/")), None)


def faults(path, text):
    """What is wrong with this source file."""
    if rank(path) is None:
        yield "is in no layer"
        return
    above_platform = rank(path) > 0
    for bracket, header in INCLUDE.findall(text):
        if bracket == "<":
            allowed = not above_platform or PORTABLE_HEADERS.fullmatch(header)
        elif rank(header) == 0:
            allowed = not above_platform or header.count("/") == 1
        elif path.startswith("ullm/formats/") and header.startswith("ullm/text/"):
            allowed = header == "ullm/text/vocabulary.h"  # Plain data, and no tokenizer.
        else:
            allowed = rank(header) is not None and rank(header) <= rank(path)
        if not allowed:
            yield f"includes {header}"
    if above_platform:
        code = re.sub(r"//.*", "", text)
        yield from (f"uses {match[0]}" for match in UNPORTABLE_WORDS.finditer(code))


@pytest.mark.parametrize("folder", ["platform", "ullm", "tools"])
def test_sources_keep_the_rules(folder):
    files = [file for file in (ROOT / folder).rglob("*") if file.suffix in SUFFIXES]
    files = [file for file in files if "measure" not in file.parts]  # QEMU's plug-ins.
    assert files
    sources = {file.relative_to(ROOT).as_posix(): file.read_text() for file in files}
    assert [f"{path} {fault}" for path in sources for fault in faults(path, sources[path])] == []


@pytest.mark.parametrize(
    "path, text, fault",
    [
        ("ullm/text/a.h", '#include "ullm/model/model.h"', "includes ullm/model/model.h"),
        ("ullm/formats/a.h", '#include "ullm/text/bpe.h"', "includes ullm/text/bpe.h"),
        ("platform/posix/a.cpp", '#include "ullm/base/file.h"', "includes ullm/base/file.h"),
        ("ullm/base/a.h", '#include "platform/posix/a.h"', "includes platform/posix/a.h"),
        ("ullm/base/a.h", '#include "../model/model.h"', "includes ../model/model.h"),
        ("ullm/base/a.h", "#include <unistd.h>", "includes unistd.h"),
        ("tools/ullm/a.cpp", "#include <iostream>", "includes iostream"),
        ("ullm/base/a.h", "#ifdef __APPLE__", "uses __APPLE__"),
        ("ullm/base/a.h", "int n = std::stoi(text);", "uses std::stoi"),
        ("ullm/misc/a.h", "", "is in no layer"),
    ],
)
def test_a_broken_rule_is_noticed(path, text, fault):
    assert list(faults(path, text)) == [fault]
