"""Scripts and files made for release 72a70a0 keep working. Never change what is expected here."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support.gguf_file import Gguf
from support.program import Program

HERE = Path(__file__).parent
# Each case is a "$ command" line, its standard output, and "[status]".
CASES = re.findall(r"^\$ (.*)\n((?:.*\n)*?)\[(\d)\]$", (HERE / "commands.txt").read_text(), re.M)
MEMBERS = json.loads((HERE / "members.json").read_text())


@pytest.fixture(scope="session")
def released_ullm(release, ullm):
    """The released program, built for this machine."""
    if ullm.runner:
        pytest.skip("once, on the host, is enough")
    for step in (["-B", "build"], ["--build", "build", "--parallel", "2"]):
        subprocess.run(["cmake", *step], cwd=release, check=True)
    return Program([], release / "build/bin/ullm")


@pytest.fixture(params=["current", pytest.param("released", marks=pytest.mark.full)])
def shell(request, ullm, release, tmp_path):
    """Runs a command line in a new folder. The released program checks the expectations."""
    program = ullm if request.param == "current" else request.getfixturevalue("released_ullm")
    script = tmp_path / "ullm"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(program.command())} "$@"\n')
    script.chmod(0o755)
    shutil.copy(release / "sample/sample.gguf", tmp_path)
    shutil.copy(HERE / "transcript.json", tmp_path)
    (tmp_path / "text.txt").write_bytes((release / "sample/heldout.txt").read_bytes()[:400])
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    options = {"cwd": tmp_path, "env": environment, "input": "", "capture_output": True}
    return lambda command: subprocess.run(command, shell=True, text=True, **options)


def test_every_case_was_read():
    assert len(CASES) == len(re.findall(r"^\$ ", (HERE / "commands.txt").read_text(), re.M)) > 0


@pytest.mark.parametrize("command, output, status", CASES, ids=[case[0] for case in CASES])
def test_command_line(shell, command, output, status):
    done = shell(command)
    assert (done.stdout, done.returncode) == (output, int(status)), done.stderr


def check_members(found, expected, path=""):
    """New members are allowed. "NUMBER" and "TEXT" stand for values that depend on the machine."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert name in found, f"{path}/{name}"
            check_members(found[name], value, f"{path}/{name}")
    elif isinstance(expected, list):
        check_members(found[0], expected[0], f"{path}/0")
    elif expected in ("NUMBER", "TEXT"):
        assert isinstance(found, str if expected == "TEXT" else int | float), path
    else:
        assert found == (pytest.approx(expected, 1e-3) if type(expected) is float else expected), (
            path
        )


@pytest.mark.slow_emulated
@pytest.mark.parametrize("command", MEMBERS)
def test_json_members(shell, command):
    done = shell(command)
    assert done.returncode == 0, done.stderr
    check_members(json.loads(done.stdout), MEMBERS[command])


def test_a_transcript_loads_whole(shell, tmp_path):
    done = shell(r"printf '/load transcript.json\n/save copy.json\n' | ullm chat sample.gguf")
    assert done.returncode == 0, done.stderr
    copy, original = (tmp_path / name for name in ("copy.json", "transcript.json"))
    assert json.loads(copy.read_text()) == json.loads(original.read_text())


@pytest.mark.full
@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("kind", ["f32", "f16", "q8_0", "q4_0", "q4_1", "q5_0", "q5_1"])
def test_a_gguf_that_the_release_writes_opens(ullm, released_ullm, release, tmp_path, kind, order):
    model = tmp_path / "old.gguf"
    released_ullm(
        "convert", release / "sample/sample.gguf", model, "--type", kind, "--endian", order
    )
    # Widening to f32 gives every weight exactly, whatever the kernels.
    for name, program in (("now", ullm), ("then", released_ullm)):
        program("convert", model, tmp_path / name, "--type", "f32")
    now, then = (Gguf.read(tmp_path / name) for name in ("now", "then"))
    assert now.tensors == then.tensors
    assert ullm("tokenize", model, "-i", "It was") == released_ullm(
        "tokenize", model, "-i", "It was"
    )


@pytest.mark.full
def test_a_transcript_that_the_release_writes_opens(ullm, released_ullm, sample, tmp_path):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    typed = f'It was "é" 🙂\nThe end\n/save {old}\n'.encode()
    released_ullm("chat", sample, "-y", "Be\tbrief.", "--max-tokens", 8, input=typed)
    ullm("chat", sample, input=f"/load {old}\n/save {new}\n".encode())
    assert json.loads(new.read_text()) == json.loads(old.read_text())
