"""Private memory, from the system calls that QEMU logs: all that is asked for, touched or not."""

import functools
import json
import os
import re

import pytest
from random_models import KINDS
from workloads import random_model

LIMIT = 16_000_000
CALL = re.compile(r"^\d+ (brk|mmap|munmap|mremap)2?\((.*)\) = (\w+)$", re.MULTILINE)


def peak_private_bytes(ullm, path, *options):
    words = ["run", path, "-i", "a", "--max-tokens", 1, "--threads", 1, *options]
    done = ullm.run(*words, env={**os.environ, "QEMU_STRACE": "1"})
    assert done.returncode == 0
    breaks, mappings, peak = [], {}, 0
    for call, arguments, result in CALL.findall(done.stderr.decode(errors="replace")):
        address, *rest = arguments.split(",")
        if call == "brk":
            breaks.append(int(result, 16))
        elif call == "munmap":
            mappings.pop(int(address, 16), None)
        elif call == "mremap":
            mappings.pop(int(address, 0), None)
            mappings[int(result, 0)] = int(rest[1], 0)
        elif "PROT_WRITE" in arguments or "MAP_ANONYMOUS" in arguments:
            mappings[int(result, 16)] = int(rest[0])
        peak = max(peak, breaks[-1] - breaks[0] + sum(mappings.values()))
    return peak


def test_a_large_model_takes_under_16_mb_beyond_its_cache(engine, ullm):
    path = random_model("stories15M", "Q8_0").path
    cache = json.loads(ullm("info", path, "--json"))["memory"]["kv_bytes"]
    assert 0 < peak_private_bytes(ullm, path) - cache < LIMIT
    assert peak_private_bytes(ullm, path, "--no-mmap") - cache > LIMIT


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", KINDS)
def test_no_type_or_order_is_copied(engine, ullm, kind, order):
    """A copy of these small models would fit in 16 MB, so each is held to what F32 takes too."""
    path = random_model("small", kind, order).path
    peak = peak_private_bytes(ullm, path, "--kv", "f32")
    assert peak < LIMIT
    assert abs(peak - baseline(ullm)) < path.stat().st_size / 4


@functools.cache
def baseline(ullm):
    return peak_private_bytes(ullm, random_model("small", "F32", ">").path, "--kv", "f32")
