"""The shipped files, as other people's tools read them."""

import re
import subprocess

import pytest

# These use a later CPU's instructions only when told that it is one, and our runtime never does.
ASKS_FIRST = re.compile(r"\.?__(ieee754_sqrt|ceil|floor|round|trunc)f?(_ppc64|_power\w+)?")


@pytest.fixture(params=["ullm", "ullm_eswap"])
def program(request):
    return request.getfixturevalue(request.param).path


@pytest.fixture
def binutils(is_64_bit):
    def run(tool, *arguments):
        command = [f"powerpc{'64' if is_64_bit else ''}-linux-gnu-{tool}", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        return done.stdout

    return run


def instructions(binutils, program, cpu):
    """Each instruction's function and mnemonic. What `cpu` cannot decode comes out as .long."""
    for line in binutils("objdump", "-dz", f"-M{cpu}", f"{program}.elf").splitlines():
        if line.endswith(">:"):
            function = line[line.index("<") + 1 : -2]
        elif line.count("\t") == 2:
            _, code, text = line.split("\t")
            is_jump_table = code.startswith(("00 00", "ff ff"))
            if not is_jump_table:
                yield function, text.split()[0]


def test_the_file_is_the_linked_image(binutils, program, tmp_path):
    binutils("objcopy", "-O", "binary", f"{program}.elf", tmp_path / "flat")
    assert (tmp_path / "flat").read_bytes() == program.read_bytes()


def test_one_stub_makes_every_system_call(binutils, program):
    code = instructions(binutils, program, "power9")
    [caller] = [function for function, mnemonic in code if mnemonic in ("sc", "scv")]
    assert "ullm8platform4Trap" in caller


def test_no_instruction_is_newer_than_the_oldest_mac(binutils, program, is_64_bit):
    """QEMU accepts instructions that real CPUs lack. The runs on its 750 check for AltiVec."""
    oldest = instructions(binutils, program, "power4,altivec" if is_64_bit else "7450")
    newest = instructions(binutils, program, "power9")
    optional = () if is_64_bit else ("fsqrt", "mfocrf", "mtocrf")
    strangers = {
        (function, new)
        for (function, old), (_, new) in zip(oldest, newest, strict=True)
        if (old == ".long" and new != ".long") or old.startswith(optional)
        if not ASKS_FIRST.fullmatch(function)
    }
    assert strangers == set()


def test_an_independent_reader_accepts_the_file(program, is_64_bit):
    macholib = pytest.importorskip("macholib.MachO")
    [image] = macholib.MachO(program).headers
    assert image.filetype == "execute"
    assert image.header.cputype == (0x01000012 if is_64_bit else 18)
    *segments, (thread, _, _) = image.commands
    assert thread.get_cmd_name() == "LC_UNIXTHREAD"
    segments = [segment for _, segment, _ in segments]
    assert [(s.segname.rstrip(b"\0"), s.initprot) for s in segments] == [
        (b"__PAGEZERO", 0),
        (b"__TEXT", 5),
        (b"__CONST", 1),
        (b"__DATA", 3),
    ]
    for this, following in zip(segments, segments[1:], strict=False):
        assert this.vmaddr + this.vmsize == following.vmaddr
        assert this.fileoff + this.filesize == following.fileoff
    assert segments[-1].fileoff + segments[-1].filesize == program.stat().st_size
