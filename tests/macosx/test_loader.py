"""The loader takes the place of a Mac, so it must refuse what a Mac would."""

import struct

import pytest
from support.program import Program

REFUSED = 125


def patched(program, tmp_path, offset, value):
    image = bytearray(program.path.read_bytes())
    struct.pack_into(">I", image, offset, value)
    return copy_of(program, tmp_path, image)


def copy_of(program, tmp_path, image):
    path = tmp_path / "program"
    path.write_bytes(image)
    path.chmod(0o755)
    return Program(program.runner, path)


@pytest.fixture
def places(runtime, is_64_bit):
    """Where some 32-bit fields lie in the file."""
    image = runtime.path.read_bytes()
    header, word = (32, 8) if is_64_bit else (28, 4)
    data = image.index(b"__DATA") + 16 + word - 4
    return {
        "cpu type": 4,
        "cpu subtype": 8,
        "file type": 12,
        "command count": 16,
        "commands size": 20,
        "first command": header,
        "first command size": header + 4,
        "data address": data,
        "data offset": data + 2 * word,
        "vrsave": header + struct.unpack_from(">I", image, 20)[0] - 4,
    }


@pytest.mark.parametrize(
    "field, value, reason",
    [
        ("cpu type", 7, "not PowerPC"),
        ("cpu subtype", 55, "does not suit"),
        ("file type", 6, "MH_EXECUTE"),
        ("command count", 4, "0 thread commands"),
        ("command count", 6, "bad size"),
        ("commands size", 1 << 30, "run past the file"),
        ("first command", 14, "no place in a static program"),
        ("first command size", 4, "bad size"),
        ("data address", 0x10000, "overlaps"),
        ("data offset", 16, "whole pages"),
        ("data offset", 1 << 30, "runs past the file"),
        ("vrsave", 0, "VRSAVE"),
    ],
)
def test_refuses_a_bad_header(runtime, places, tmp_path, field, value, reason):
    program = patched(runtime, tmp_path, places[field], value)
    program.refuses("strings", saying=[reason], status=REFUSED)


def test_refuses_a_short_file(runtime, tmp_path):
    program = copy_of(runtime, tmp_path, runtime.path.read_bytes()[:-1])
    program.refuses("strings", saying=["runs past the file"], status=REFUSED)


def test_refuses_a_g5_program_on_a_g4(runtime, places, tmp_path):
    path = patched(runtime, tmp_path, places["cpu subtype"], 100).path
    assert Program([*runtime.runner, "-cpu", "970"], path)("strings") == ""
    done = Program([*runtime.runner, "-cpu", "7447a"], path).run("strings")
    assert done.returncode == REFUSED


# fstat64 and bsdthread_create came with 10.5, and mk_timebase_info went with it.
@pytest.mark.parametrize("number", [339, 360, -95])
def test_refuses_a_call_that_either_version_lacks(runtime, number):
    runtime.refuses("system-call", number, saying=[abs(number), "10.4 and 10.5"], status=REFUSED)


def test_notices_a_cleared_vrsave(runtime):
    runtime.refuses("clear-vrsave", saying=["VRSAVE is 0"], status=REFUSED)
